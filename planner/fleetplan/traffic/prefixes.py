"""Following a log's block hashes or session ids through its reading, to its tree of prefixes."""

from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fleetplan.errors import InputError, Problem
from fleetplan.scenario.limits import MOST_BLOCK_HASHES, MOST_FOLLOWED_REQUESTS
from fleetplan.traffic.block_hashes import block_size, links_of_hashes, read_hashes
from fleetplan.traffic.cells import Cells
from fleetplan.traffic.formats import LINK_COLUMNS
from fleetplan.traffic.log_columns import LogColumns
from fleetplan.traffic.prefix_tree import NO_SOURCE, Links, PrefixTree
from fleetplan.traffic.rows import NO_KEY, Indices, Rows
from fleetplan.traffic.session_ids import (
    fault_of_ids,
    links_of_sessions,
    overlapping,
    previous_turns,
    refuse_rounded_ids,
    session_numbers,
)
from fleetplan.traffic.tree_builder import build_tree

STATE_A_RATE = "state a share as the band's prefix_hit_rate"
SESSION_COLUMN_FIX = (
    "name the column of conversations with --session-column (in a scenario, the trace's "
    f"session_column), or {STATE_A_RATE}"
)


class PrefixError(InputError):
    """The log can be replayed, but its prefixes cannot be followed."""


class Reuse(NamedTuple):
    """What each request reuses, for the rows in the order that they had when it was found."""

    links: Links
    sessions: Indices | None
    origins: NDArray[np.int32]
    notes: list[str]

    def tree(self, rows: Rows) -> PrefixTree:
        """For the rows in their final order."""
        now = _places_of(rows.origins)[self.origins]
        then = np.argsort(now)
        source = self.links.source[then]
        source = np.where(source == NO_SOURCE, NO_SOURCE, now[source]).astype(np.int32)
        sessions = None if self.sessions is None else self.sessions[then]
        return build_tree(Links(source, self.links.reused_tokens[then]), rows.arrival_s, sessions)


class PrefixReader:
    """A row's `origins` is its number in the file, by which what is kept here is found."""

    def __init__(self, columns: LogColumns, file: str) -> None:
        self.columns, self.file = columns, file
        self._kept = {name: array("q") for name in ("lines", "hashes", "counts", *LINK_COLUMNS)}

    def read(self, cells: dict[str, Cells]) -> NDArray[np.int32]:
        """Keeps one block's hashes, and returns its rows' origins."""
        columns, first = self.columns, len(self._kept["lines"])
        self._keep("lines", cells[columns.time].lines)
        with _as_prefix_error():
            if columns.conversation:
                refuse_rounded_ids(cells[columns.conversation])
            if columns.hashes:
                hashes, counts = read_hashes(cells[columns.hashes])
                self._keep("hashes", hashes.view(np.int64))
                self._keep("counts", counts)
            for key in columns.links:
                self._keep(key, cells[key].tokens())
        for name, what, most in (
            ("lines", "requests", MOST_FOLLOWED_REQUESTS),
            ("hashes", "block hashes", MOST_BLOCK_HASHES),
        ):
            if len(self._kept[name]) > most:
                message = f"has over {most:,} {what}, the limit for simulating its prefix cache"
                fix = f"cut it to its busiest hours, or {STATE_A_RATE}"
                raise PrefixError(Problem(message, self.file, fix=fix))
        return np.arange(first, len(self._kept["lines"]), dtype=np.int32)

    def link(self, rows: Rows) -> Reuse:
        """Finds what each request reuses. Ties are still in order of length, as turns are."""
        has_hashes, sessions, notes = bool(self._kept["hashes"]), None, list[str]()
        if self.columns.conversation:
            sessions, notes = self._sessions(rows, not has_hashes and not self.columns.links)
        if self.columns.links:
            links = self._stated_links(rows)
        elif has_hashes:
            links = self._hashed_links(rows)
        elif sessions is not None:
            previous = previous_turns(sessions)
            if not rows.cached.any():
                notes += self._unlink_overlaps(rows, sessions, previous)
            links = links_of_sessions(rows, previous)
        else:
            raise self._error(self.columns.hashes, rows, 0, "is empty in every row", STATE_A_RATE)
        return Reuse(links, sessions, rows.origins.copy(), notes)

    def _sessions(self, rows: Rows, are_needed: bool) -> tuple[Indices | None, list[str]]:
        """Each request's session, if the ids can be believed; and notes on them."""
        key, sessions = self.columns.conversation or "", session_numbers(rows.sessions)
        fault = None if self.columns.links else fault_of_ids(rows, previous_turns(sessions))
        if fault and are_needed:
            raise self._error(key, rows, *fault, SESSION_COLUMN_FIX)
        heading = self.columns.headings[key]
        if fault:
            return None, [f"its sessions are told by its hashes, since {heading} {fault[1]}"]
        if not (blank := np.flatnonzero(rows.sessions == NO_KEY)).size:
            return sessions, []
        return sessions, [
            f"{heading} is blank in {blank.size:,} of {len(rows):,} requests, such as that on line "
            f"{self._line(rows, blank[0])}. Each counts as a session of one turn"
        ]

    def _unlink_overlaps(self, rows: Rows, sessions: Indices, previous: Indices) -> list[str]:
        """In place: `previous` forgets the turns under ids that several conversations share."""
        if not (mixed := np.flatnonzero(overlapping(rows.inputs, sessions, previous))).size:
            return []
        previous[mixed] = NO_SOURCE
        heading = self.columns.headings[self.columns.conversation or ""]
        return [
            f"{mixed.size:,} of {len(rows):,} requests, such as that on line "
            f"{self._line(rows, mixed[0])}, are taken to reuse nothing. Their prompts often "
            f"shrink, so their {heading} seems to be shared by conversations that overlap"
        ]

    def _hashed_links(self, rows: Rows) -> Links:
        all_counts = self._column("counts")
        firsts, counts = (all_counts.cumsum() - all_counts)[rows.origins], all_counts[rows.origins]
        size = self.columns.format.block_tokens
        if not (size := (block_size(rows.inputs, counts) if counts.any() else size)):
            row = int(counts.argmax())
            message = (
                f"has {counts[row]:,} hashes for {rows.inputs[row]:,} tokens, and no one size of "
                "block fits both this and the other rows"
            )
            fix = f"give one hash for each block of the prompt, or {STATE_A_RATE}"
            raise self._error(self.columns.hashes, rows, row, message, fix)
        hashes = self._column("hashes").view(np.uint64)
        return links_of_hashes(hashes, firsts, counts, rows.inputs, size)

    def _stated_links(self, rows: Rows) -> Links:
        """A summary numbers its rows from 1."""
        stated, reused = (self._column(key)[rows.origins] for key in LINK_COLUMNS)
        source = _places_of(rows.origins)[(stated - 1).clip(0, len(rows) - 1)]
        longest = np.minimum(rows.inputs, (rows.inputs + rows.outputs)[source])
        is_sound = (stated > 0) & (stated <= len(rows)) & (reused[source] < reused)
        if (bad := np.flatnonzero((reused > 0) & ~(is_sound & (reused <= longest)))).size:
            message, fix = "names a row that it cannot extend", "run `bands` on the log again"
            raise self._error(LINK_COLUMNS[0], rows, int(bad[0]), message, fix)
        source[reused == 0] = NO_SOURCE
        return Links(source, reused.astype(np.int32))

    def _keep(self, name: str, numbers: Any) -> None:
        self._kept[name].frombytes(np.asarray(numbers, np.int64).tobytes())

    def _column(self, name: str) -> NDArray[np.int64]:
        return np.frombuffer(self._kept[name], np.int64)

    def _line(self, rows: Rows, row: int) -> int:
        return int(self._column("lines")[rows.origins[row]])

    def _error(self, key: str | None, rows: Rows, row: int, message: str, fix: str) -> PrefixError:
        heading = self.columns.headings[key or ""]
        return PrefixError(Problem(message, self.file, self._line(rows, row), heading, fix))


def nothing_to_follow(file: str, has_cached_counts: bool) -> InputError:
    message = "has neither block hashes nor session ids, which prefix_hit_rate: auto needs"
    if has_cached_counts:
        message += ". Its counts of cached tokens do not say whose those were"
    return InputError(Problem(message, file, fix=SESSION_COLUMN_FIX))


def _places_of(origins: NDArray[np.int32]) -> NDArray[np.int32]:
    places = np.zeros(origins.max() + 1, np.int32)
    places[origins] = np.arange(len(origins))
    return places


@contextmanager
def _as_prefix_error() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise PrefixError(*error.problems) from None
