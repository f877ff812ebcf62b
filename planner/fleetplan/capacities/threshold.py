"""The one search for the highest value that passes: the secant method, and then bisection."""

import math
from collections.abc import Callable

STEP = 1.01  # between the values tried
LEAST_MULTIPLE = 2**-12  # A fleet that carries less of its traffic carries none.
USUAL_SLOPE = 0.2  # of the logarithm of a miss ratio, for each step: it doubles in about 3.5%
MOST_FLATTENING = 3  # of the slope from one guess to the next, since two points are noisy
LONGEST_FIRST_DROP = 6  # steps: a miss ratio leaps at saturation, and overstates how far that is
SECANT_GUESSES = 4


def highest_passing(
    miss_ratio_at: Callable[[int], float], steps: range, start: int, slope: float = USUAL_SLOPE
) -> int | None:
    """The last of the steps with a miss ratio of at most 1, taking the ratio to rise with them.

    `slope` is the first guess at how much its logarithm rises in a step.
    """
    passing, failing = steps.start - 1, steps.stop
    guess: float = start
    last: tuple[int, float] | None = None
    tries, stride = 0, 2
    while failing - passing > 1:
        step = min(max(math.floor(guess), passing + 1), failing - 1)
        ratio, tries = miss_ratio_at(step), tries + 1
        passing, failing = (step, failing) if ratio <= 1 else (passing, step)
        if 0 < ratio < math.inf and tries <= SECANT_GUESSES:
            if last and (rise := (math.log(ratio) - last[1]) / (step - last[0])) > 0:
                slope = max(rise, slope / MOST_FLATTENING)
            drop = min(math.log(ratio) / slope, LONGEST_FIRST_DROP * 2 ** (tries - 1))
            guess, last = step - drop, (step, math.log(ratio))
        elif passing in steps and failing in steps:
            guess = (passing + failing) / 2
        else:
            guess, stride = step + (stride if ratio <= 1 else -stride), 2 * stride
    return passing if passing in steps else None


def last_true(holds: Callable[[int], object], steps: range, start: int) -> int | None:
    """The same, for a test that only says yes or no."""
    return highest_passing(lambda step: 0 if holds(step) else math.inf, steps, start)


def highest_value(
    holds: Callable[[float], object], least: float, most: float, start: float, step: float = STEP
) -> float:
    """The highest of `start` times the powers of `step` that holds, within the ends; or else 0."""
    lowest, highest = (round(math.log(end / start, step), 9) for end in (least, most))
    powers = range(math.ceil(lowest), math.floor(highest) + 1)
    found = last_true(lambda power: holds(start * step**power), powers, 0)
    return 0.0 if found is None else start * step**found
