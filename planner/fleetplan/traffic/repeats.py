"""Requests that stand on several rows: streamed chunks, starts and ends, exports that overlap."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fleetplan.traffic.rows import Groups, Mask, Rows, share
from fleetplan.units import SECONDS_PER_HOUR

LONGEST_REQUEST_S = SECONDS_PER_HOUR  # After this, the same id is another request's.
LONGEST_COPY_S = 10  # Under a vague id, a row that comes again later is a prompt sent again.
USUAL_SHARE = 0.5  # What more than this share of the rows do is the log's convention.
MOST_FALLS_SHARE = 0.1  # Counts of the reply so far fall only in rows logged out of order.
MOST_COPIES = 5  # More equal rows than this are pieces of a reply, not copies of it.
LEAST_OVERLAP = 20  # So many requests in a row must each be there twice.


class _IdUse(NamedTuple):
    """How a log uses an id that repeats."""

    is_request_id: bool
    counts_pieces: bool
    """Whether a row counts its own piece of the reply, rather than the reply so far."""


def merge_repeats(rows: Rows, is_id_vague: bool) -> list[str]:
    """Makes one row of each request: at its first time, with its whole lengths.

    A vague id is one whose name does not say that it is a request's.
    """
    if not rows.request_ids.size:
        return []
    is_spare, id_use = np.zeros(len(rows), bool), None
    for groups in rows.groups(rows.request_ids, np.ones(len(rows), bool)):
        prompts_vary = _prompts_vary(rows, groups)
        if is_id_vague and not prompts_vary:
            break
        id_use = id_use or _id_use(rows, groups, prompts_vary, is_id_vague)
        requests = _requests(rows, groups, id_use)
        _merge(rows, requests, id_use)
        is_spare[requests.rows[requests.follows]] = True
    count = len(rows)
    rows.forget("request_ids")
    if not rows.drop(is_spare):
        return []
    return [f"its {count:,} rows are {len(rows):,} requests, since some share an id"]


def drop_overlaps(rows: Rows) -> list[str]:
    """Drop stretches in which every request is there twice, since they were exported twice.

    The rows are sorted, and have no ids. A log that is all doubled may be meant so, and is kept.
    """
    columns: list[NDArray[Any]] = [rows.arrival_s, rows.inputs, rows.outputs, rows.labels]
    is_copy = np.append(False, np.logical_and.reduce([c[1:] == c[:-1] for c in columns if c.size]))
    if np.count_nonzero(is_copy) < LEAST_OVERLAP:
        return []
    originals = np.flatnonzero(~is_copy).astype(np.int32)
    is_doubled = np.append(is_copy, False)[originals + 1]
    if is_doubled.all():
        return []
    is_spare = np.zeros(len(rows), bool)
    bounds = np.flatnonzero(np.diff(is_doubled, prepend=False, append=False)).reshape(-1, 2)
    for first, end in bounds[bounds[:, 1] - bounds[:, 0] >= LEAST_OVERLAP]:
        stretch = originals[first:end]
        # With few distinct lengths, a coarse clock makes such rows by chance.
        if len(np.unique(rows.inputs[stretch])) >= LEAST_OVERLAP:
            is_spare[stretch[0] : stretch[-1] + 2] = is_copy[stretch[0] : stretch[-1] + 2]
    if not (dropped := rows.drop(is_spare)):
        return []
    return [
        f"left out {dropped:,} rows that repeat a stretch of it, as when exports overlap. "
        "If they are requests of their own, set id_column to none"
    ]


def _prompts_vary(rows: Rows, groups: Groups) -> bool:
    """Whether equal prompts are a sign of anything."""
    inputs = rows.inputs[groups.rows[groups.starts]]
    inputs = inputs[inputs > 0]
    return inputs.size == 0 or share(inputs[1:] != inputs[:-1]) > USUAL_SHARE


def _id_use(rows: Rows, groups: Groups, prompts_vary: bool, is_id_vague: bool) -> _IdUse:
    earlier, later = groups.pairs
    gaps_s = rows.arrival_s[later] - rows.arrival_s[earlier]
    is_later = gaps_s > 0
    have_replies = (rows.outputs[earlier] > 0) & (rows.outputs[later] > 0)
    steps = rows.outputs[later] - rows.outputs[earlier]
    timed_steps = steps[have_replies & is_later]
    often_falls = share(timed_steps < 0) > MOST_FALLS_SHARE
    never_moves = not timed_steps.any() and timed_steps.size > MOST_COPIES * len(groups.starts)
    is_slow = share(gaps_s > LONGEST_COPY_S) > USUAL_SHARE
    agrees = rows.inputs[earlier] == rows.inputs[later]
    if not prompts_vary or (is_id_vague and (often_falls or never_moves or is_slow)):
        agrees &= ~is_later | ((steps > 0) & (not often_falls))
    comparable = have_replies & (rows.inputs[earlier] > 0) & (rows.inputs[later] > 0)
    return _IdUse(share(~agrees[comparable]) < USUAL_SHARE, often_falls or never_moves)


def _requests(rows: Rows, groups: Groups, id_use: _IdUse) -> Groups:
    """The groups, cut wherever a row cannot belong to the request before it."""
    if not id_use.is_request_id:
        return Groups(groups.rows, groups.follows & _is_copy(rows, groups))
    inputs, places = rows.inputs[groups.rows], np.arange(len(groups.rows))
    last_stated = np.maximum.accumulate(np.where((inputs > 0) | ~groups.follows, places, 0))
    before = np.roll(inputs[last_stated], 1)
    is_soon = np.diff(rows.arrival_s[groups.rows], prepend=0) <= LONGEST_REQUEST_S
    agrees = (inputs == before) | (inputs == 0) | (before == 0)
    return Groups(groups.rows, groups.follows & is_soon & agrees)


def _is_copy(rows: Rows, groups: Groups) -> Mask:
    columns = (column[groups.rows] for column in (rows.arrival_s, rows.inputs, rows.outputs))
    return np.asarray(np.logical_and.reduce([c == np.roll(c, 1) for c in columns]))


def _merge(rows: Rows, requests: Groups, id_use: _IdUse) -> None:
    """Merge each request's rows into its first."""
    starts, outputs = requests.starts, rows.outputs[requests.rows]
    firsts = requests.rows[starts]
    pieces = np.where(requests.follows & _is_copy(rows, requests), 0, outputs)
    sizes = np.diff(starts, append=len(outputs))
    for column in (rows.inputs, rows.outputs, rows.outcomes, rows.cached):
        if column.size:
            column[firsts] = np.maximum.reduceat(column[requests.rows], starts)
    largest = rows.outputs[firsts]
    if id_use.counts_pieces:
        sums = np.add.reduceat(pieces, starts)
        ends_with_its_sum = (sums == 2 * outputs[starts + sizes - 1]) & (sizes > 2)
        rows.outputs[firsts] = np.where(ends_with_its_sum, largest, sums)
    # The row with the most of the reply is the likeliest to have its other cells filled in.
    places = np.where(outputs == np.repeat(largest, sizes), np.arange(len(outputs)), 0)
    fullest = requests.rows[np.maximum.reduceat(places, starts)]
    for column in (rows.labels, rows.turns, rows.origins):
        if column.size:
            column[firsts] = column[fullest]
