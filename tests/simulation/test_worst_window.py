"""The one-pass search for the worst window, against trying every window."""

import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, strategies as st

from fleetplan.simulation.tally import Limit
from fleetplan.simulation.worst_window import Readings, WorstWindow

P90, ERRORS = Limit("ttft_ms", 90, 500), Limit("error_rate", None, 0.1)


def found(limit, rows, length_s, least, cuts_s=()):
    seconds, values, weights = np.array(sorted(rows), float).T.copy()
    finder = WorstWindow(limit, length_s, least)
    for first, stop in pairwise([0, *np.searchsorted(seconds, sorted(cuts_s)), len(rows)]):
        finder.add(Readings(limit, seconds[first:stop], values[first:stop], weights[first:stop]))
    return finder.finish()


def naive_statistic(limit, rows):
    values = sorted(value for _, value, weight in rows for _ in range(weight))
    if limit is ERRORS:
        return sum(values) / len(values)
    return values[len(values) - 1 - len(values) // 10]


def every_window(rows, length_s, least):
    """From each second on; and the last of them again, run on to the end."""
    first_s, last_s, windows = min(rows)[0], max(rows)[0], []
    for start_s in range(first_s, last_s + 1):
        stretches = (
            [row for row in rows if start_s <= row[0] < end_s]
            for end_s in range(start_s + length_s, last_s + 2)
        )
        full = next(
            (stretch for stretch in stretches if sum(row[2] for row in stretch) >= least), None
        )
        windows += [full] if full else []
    tail_s = min(windows[-1])[0] if windows else first_s
    return [*windows, [row for row in rows if row[0] >= tail_s]]


@given(
    limit=st.sampled_from([P90, ERRORS]),
    rows=st.lists(
        st.tuples(st.integers(0, 60), st.integers(0, 999), st.integers(1, 3)),
        min_size=1,
        max_size=80,
    ),
    length_s=st.integers(1, 20),
    least=st.integers(1, 25),
    cuts_s=st.lists(st.integers(0, 60), max_size=6),
)
def test_no_window_is_worse_however_the_readings_come(limit, rows, length_s, least, cuts_s):
    if limit is ERRORS:
        rows = [(second, value % 2, weight) for second, value, weight in rows]
    worst = max(naive_statistic(limit, window) for window in every_window(rows, length_s, least))
    assert found(limit, rows, length_s, least, cuts_s).statistic == pytest.approx(worst)


def test_a_bad_stretch_is_found_wherever_it_starts():
    """31 slow seconds are over a tenth of five minutes, but not if a fixed grid halves them."""
    rows = [(second, 900 if 285 <= second < 316 else 100, 1) for second in range(3000)]
    worst = found(P90, rows, 300, 100)
    assert (worst.statistic, worst.misses, worst.weights.sum()) == (900, 31, 300)
    assert found(P90, rows, math.inf, 100, [290, 1000]).statistic == 100


def test_a_quiet_window_is_lengthened_to_hold_its_allowed_misses():
    """Ten misses in a row are allowed among a hundred requests, and eleven are not."""
    for misses, expected in [(10, 100), (11, 900)]:
        rows = [(n * 60, 900 if 200 <= n < 200 + misses else 100, 1) for n in range(500)]
        assert found(P90, rows, 300, 100).statistic == expected


def test_the_last_requests_are_judged_although_they_fill_no_window():
    rows = [(n, 100, 1) for n in range(1000)] + [(5000, math.inf, 50)]
    assert found(P90, rows, 300, 100).statistic == math.inf
