"""Work that can wait: the rate at which each level serves it, by water-filling.

The work waits in a queue of its own, in order of arrival, and is fed to the fleet at the rate of
the level. Rates are in any one unit, and hours are those of a week that repeats.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import accumulate

from fleetplan.scenario.profiles import WEEK
from fleetplan.units import HOURS_PER_WEEK

ENGINE_SHARE = 0.05  # of a deadline is kept for the request itself, and the queue has the rest
HALVINGS = 24  # They find a rate to within a ten-millionth of its range.
ROUNDING = 1e-9

Rates = tuple[float, ...]


def is_served_in_time(arrivals: Rates, service: Sequence[float], wait_hours: float) -> bool:
    """Whether the backlog at every moment is within what the next `wait_hours` can serve."""
    if math.fsum(service) < math.fsum(arrivals) * (1 - ROUNDING):
        return False
    served = list(accumulate([*service] * 3, initial=0.0))

    def served_by(hours: float) -> float:
        whole = int(hours)
        return served[whole] + (hours - whole) * service[whole % HOURS_PER_WEEK]

    backlog = 0.0
    for hour in [*WEEK, *WEEK]:  # By the second week, the backlog repeats.
        growth = arrivals[hour] - service[hour]
        # In between these two moments, the backlog less what can be served is convex.
        for part in (0, -wait_hours % 1):
            room = served_by(hour + part + wait_hours) - served_by(hour + part)
            if backlog + part * growth > room + ROUNDING:
                return False
        backlog = max(backlog + growth, 0)
    return True


@lru_cache(maxsize=4096)
def filling_rates(
    arrivals: Rates, wait_hours: float, level_of_hour: tuple[int, ...], busy: Rates
) -> Rates:
    """The rate at which each level is fed. `busy` is its other work, in this work's requests.

    The lowest water line that keeps the deadline makes the busiest level as light as it can be.
    Each level then gives back what it does not need, from the busiest down.
    """

    def is_enough(rates: Sequence[float]) -> bool:
        return is_served_in_time(arrivals, [rates[level] for level in level_of_hour], wait_hours)

    def up_to(line: float) -> list[float]:
        return [max(line - work, 0.0) for work in busy]

    def does_with(level: int, rate: float) -> bool:
        return is_enough([*rates[:level], rate, *rates[level + 1 :]])

    rates = up_to(least(lambda line: is_enough(up_to(line)), max(busy) + max(arrivals)))
    for level in sorted(range(len(busy)), key=lambda level: -busy[level]):
        rates[level] = least(partial(does_with, level), rates[level])
    return tuple(rates)


def least(is_enough: Callable[[float], bool], enough: float) -> float:
    """The least value that is enough, found by bisection between 0 and one that is."""
    if is_enough(short := 0.0):
        return short
    for _ in range(HALVINGS):
        middle = (short + enough) / 2
        short, enough = (short, middle) if is_enough(middle) else (middle, enough)
    return enough
