"""Lengths that are not one whole request's: running totals, and turns without their history."""

from collections.abc import Iterator

import numpy as np

from fleetplan.errors import InputError, Problem
from fleetplan.scenario.limits import MOST_TOKENS
from fleetplan.traffic.ambiguities import no_sessions, question
from fleetplan.traffic.rows import NEARLY_ALL, Groups, Rows, share

SAMPLED_ROWS = 20_000
LEAST_PAIRS = 10  # By chance, replies rise so many times in a row once in a thousand.
SHORTEST_PROMPT_TOKENS = 8  # A chat template alone takes about as many.
LEAST_FALLS_SHARE = 0.25  # New turns fall half the time, and whole prompts hardly ever.
LONGEST_TYPED_TOKENS = 200  # This median is above what people type as one turn.
BACKLOG_FACTOR = 2  # A first count this far above every step holds requests before the log.


def ask_about_counts(rows: Rows, is_conversation: bool, file: str) -> None:
    """Raises a question if the lengths do not behave like those of whole, single requests."""
    as_they_stand = {"per-request": "if each row is one whole request"}
    sessions = next(_sessions(rows), None)
    counters = filter(None, (_whole_log(rows, SAMPLED_ROWS), sessions))
    if any(_only_rise(rows, groups) and _rise_by_requests(rows, groups) for groups in counters):
        message = "has inputs and outputs that only rise. Are they running totals?"
        answers = {"running": "if each row adds to the one before"} | as_they_stand
        raise question(file, message, "counts", answers)
    if sessions and _lack_history(rows, sessions, is_conversation):
        message = (
            "has turns whose prompts do not grow. Do they leave out the conversation's history?"
        )
        answers = {"new-turn": "if the earlier turns were sent too"} | as_they_stand
        raise question(file, message, "counts", answers)


def undo_running_totals(rows: Rows) -> list[str]:
    """Each row becomes what it adds. One that adds nothing is no request."""
    is_one_counter = not rows.sessions.size or _only_rise(rows, _whole_log(rows, SAMPLED_ROWS))
    is_idle = np.zeros(len(rows), bool)
    for groups in [_whole_log(rows, len(rows))] if is_one_counter else _sessions(rows):
        earlier, later = groups.pairs
        goes_on = (rows.inputs[later] >= rows.inputs[earlier]) & (
            rows.outputs[later] >= rows.outputs[earlier]
        )
        earlier, later = earlier[goes_on], later[goes_on]
        columns = [column for column in (rows.inputs, rows.outputs, rows.cached) if column.size]
        for column in columns:
            column[later] = np.maximum(column[later] - column[earlier], 0)
        is_idle[later] = rows.inputs[later] + rows.outputs[later] == 0
        firsts = groups.rows[groups.starts]
        largest_step = rows.inputs[later].max(initial=0) or MOST_TOKENS
        is_idle[firsts] = rows.inputs[firsts] > BACKLOG_FACTOR * largest_step
    if not (dropped := rows.drop(is_idle)):
        return []
    return [f"left out {dropped:,} rows that add nothing, or that count requests before the log"]


def add_history(rows: Rows, file: str) -> None:
    """Each prompt gains the earlier prompts and replies of its conversation, as cached tokens."""
    if not rows.sessions.size:
        raise no_sessions(file, "counts")
    rows.cached = np.zeros_like(rows.inputs)
    for groups in _sessions(rows):
        turns = _conversations(rows, groups)
        tokens = rows.inputs[turns.rows].astype(np.int64) + rows.outputs[turns.rows]
        before = np.cumsum(tokens) - tokens
        history = before - np.maximum.accumulate(np.where(turns.follows, 0, before))
        if (history + tokens).max() > MOST_TOKENS:
            message = f"has a conversation of over the limit of {MOST_TOKENS:,} tokens"
            raise InputError(Problem(message, file, fix="check --session-column"))
        rows.cached[turns.rows] = history
    rows.inputs += rows.cached


def _sessions(rows: Rows) -> Iterator[Groups]:
    return rows.groups(rows.sessions, rows.is_complete) if rows.sessions.size else iter(())


def _whole_log(rows: Rows, most_rows: int) -> Groups:
    complete = np.flatnonzero((rows.inputs[:most_rows] > 0) & (rows.outputs[:most_rows] > 0))
    complete = complete[np.lexsort((rows.inputs[complete], rows.arrival_s[complete]))]
    return Groups(complete, np.arange(len(complete)) > 0)


def _conversations(rows: Rows, sessions: Groups) -> Groups:
    """A user starts another conversation where the number of the turn does not rise."""
    if not rows.turns.size:
        return sessions
    turns = rows.turns[sessions.rows]
    return Groups(sessions.rows, sessions.follows & (turns > np.roll(turns, 1)))


def _only_rise(rows: Rows, groups: Groups) -> bool:
    """A conversation's prompts rise too, but not its replies."""
    earlier, later = groups.pairs
    inputs, outputs = (tokens[later] - tokens[earlier] for tokens in (rows.inputs, rows.outputs))
    tells = (rows.arrival_s[later] > rows.arrival_s[earlier]) & ((inputs != 0) | (outputs != 0))
    rises = ((inputs > 0) & (outputs > 0))[tells]
    return rises.size >= LEAST_PAIRS and share(rises) >= NEARLY_ALL


def _rise_by_requests(rows: Rows, groups: Groups) -> bool:
    """A benchmark's sweep rises too: by less than a prompt, or by one step that no row holds."""
    earlier, later = groups.pairs
    lengths = np.column_stack((rows.inputs[later], rows.outputs[later]))
    before = np.column_stack((rows.inputs[earlier], rows.outputs[earlier]))
    steps = lengths - before
    steps = steps[(steps > 0).all(axis=1)]
    usual = np.median(steps, axis=0)
    is_even = share((steps == usual).all(axis=1)) >= NEARLY_ALL
    starts_from_zero = (before == usual).all(axis=1).any()
    return bool(usual[0] >= SHORTEST_PROMPT_TOKENS and (starts_from_zero or not is_even))


def _lack_history(rows: Rows, sessions: Groups, is_conversation: bool) -> bool:
    """A user's or a session's requests need not be turns, so it takes a sign that they are."""
    earlier, later = _conversations(rows, sessions).pairs
    falls = rows.inputs[later] < rows.inputs[earlier]
    if later.size < LEAST_PAIRS or share(falls) < LEAST_FALLS_SHARE:
        return False
    longest = min(LONGEST_TYPED_TOKENS, np.median(rows.outputs[earlier]))
    looks_typed = bool(np.median(rows.inputs[later]) <= longest)
    return rows.turns.size > 0 or (is_conversation and looks_typed)
