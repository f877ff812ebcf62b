"""What each request reuses, from the session that it belongs to."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fleetplan.inputs.refusal import quote
from fleetplan.traffic.cells import Cells
from fleetplan.traffic.prefix_tree import NO_SOURCE, Links
from fleetplan.traffic.rows import NO_KEY, Indices, Mask, Rows, Tokens, share
from fleetplan.traffic.turns import LEAST_FALLS_SHARE, LEAST_PAIRS

MOST_TURNS_BACK = 64  # This far back, the turn that a sub-agent broke off is looked for.
LARGEST_EXACT_FLOAT = 2**53
_ROUNDED = r"^\s*-?\d([.,]\d+)?[eE]\+\d+\s*$"


def refuse_rounded_ids(cells: Cells) -> None:
    """A spreadsheet or a data frame rounds long numbers, and so joins unrelated sessions."""
    if pa.types.is_floating(cells.values.type):
        is_rounded = np.abs(np.asarray(cells.values.fill_null(0))) > LARGEST_EXACT_FLOAT
    else:
        is_rounded = np.asarray(pc.match_substring_regex(cells.texts(), _ROUNDED))
    if is_rounded.any():
        row = int(is_rounded.argmax())
        message = f"{quote(cells.texts()[row].as_py())} is an id that was rounded to a number"
        raise cells.error(row, message, "export the log again, with this column as text")


def session_numbers(ids: NDArray[np.uint64]) -> Indices:
    """A request with no id is a session of its own."""
    numbers = np.unique(ids, return_inverse=True)[1]
    return np.where(ids == NO_KEY, len(ids) + np.arange(len(ids)), numbers)


def previous_turns(sessions: NDArray[np.integer]) -> Indices:
    """The row of the request before each in its session. The rows are in order of time."""
    order = np.argsort(sessions, kind="stable")
    follows = np.flatnonzero(np.diff(sessions[order]) == 0)
    previous = np.full(len(sessions), NO_SOURCE)
    previous[order[follows + 1]] = order[follows]
    return previous


def fault_of_ids(rows: Rows, previous: Indices) -> tuple[int, str] | None:
    """Why the ids cannot be conversations', with a row that shows it."""
    named, later = np.flatnonzero(rows.sessions != NO_KEY), np.flatnonzero(previous != NO_SOURCE)
    if not named.size:
        return 0, "is blank in every row"
    if not later.size:
        return int(named[0]), "is different in every row, so no session has a second turn"
    if later.size == named.size - 1:
        return int(named[0]), "is the same in every row, so it tells no sessions apart"
    falls = rows.inputs[later] < rows.inputs[previous[later]]
    if rows.cached.any() or later.size < LEAST_PAIRS or share(falls) < LEAST_FALLS_SHARE:
        return None
    return int(later[falls.argmax()]), (
        f"seems to be shared by conversations that overlap: here and in {share(falls):.0%} of "
        "the later turns, the prompt is shorter than the one before"
    )


def overlapping(inputs: Tokens, sessions: Indices, previous: Indices) -> Mask:
    """The requests under each id whose prompts fall too often to be one conversation's."""
    later = np.flatnonzero(previous != NO_SOURCE)
    steps, falls = (
        np.bincount(sessions[later], weights, sessions.max() + 1)
        for weights in (None, inputs[later] < inputs[previous[later]])
    )
    return np.asarray((steps >= LEAST_PAIRS) & (falls >= LEAST_FALLS_SHARE * steps))[sessions]


def links_of_sessions(rows: Rows, previous: Indices) -> Links:
    """A longer prompt is taken to extend the turn before it, and no other to reuse anything.

    Where the log counts cached tokens, those say how much is reused.
    """
    source, contexts = previous.copy(), rows.inputs + rows.outputs
    # A reply that does not fit into the next prompt was not sent back whole, as with reasoning.
    reused = np.where(rows.inputs >= contexts[source], contexts[source], rows.inputs[source])
    reused[(source == NO_SOURCE) | (rows.inputs <= rows.inputs[source])] = 0
    if rows.cached.any():
        holder = _latest_holding(rows.cached, contexts, previous)
        source = np.where(holder == NO_SOURCE, source, holder)
        reused = np.where(holder == NO_SOURCE, np.minimum(reused, rows.cached), rows.cached)
    source[reused == 0] = NO_SOURCE
    pending = np.flatnonzero(reused)
    while (pending := pending[reused[source[pending]] >= reused[pending]]).size:
        source[pending] = source[source[pending]]
    return Links(source.astype(np.int32), reused.astype(np.int32))


def _latest_holding(
    tokens: NDArray[np.int32], contexts: NDArray[np.int32], previous: Indices
) -> Indices:
    """The latest earlier turn of each session whose context has so many tokens."""
    holder, pending = previous.copy(), np.arange(len(previous))
    for _ in range(MOST_TURNS_BACK):
        pending = pending[
            (holder[pending] != NO_SOURCE) & (contexts[holder[pending]] < tokens[pending])
        ]
        holder[pending] = previous[holder[pending]]
    holder[pending] = NO_SOURCE
    return holder
