"""How fast replies stream in the bands that set no limit on that."""

from collections.abc import Iterator, Sequence

from fleetplan.plans.by_level import checks_of
from fleetplan.plans.fleet import Streaming
from fleetplan.plans.plan import PlannedPeriod
from fleetplan.plans.words import is_unnamed
from fleetplan.scenario import Scenario
from fleetplan.scenario.levels import deadlines_of
from fleetplan.scenario.slo import USUAL_TOKENS_PER_SECOND


def unlimited_speeds(scenario: Scenario, periods: Sequence[PlannedPeriod]) -> dict[str, Streaming]:
    """Each band's slowest stream in any quarter, pool or failure. Nobody reads work that waits."""
    waiting = deadlines_of(scenario)
    checks = (check for check in checks_of(periods) if check.band not in waiting)
    speeds = [(check.band, check.streaming) for check in checks if check.streaming]
    return dict(sorted(speeds, key=lambda pair: -pair[1].slow_tokens_per_s))


def streaming_words(speed: Streaming) -> str:
    return (
        f"typically {speed.median_tokens_per_s:.3g} tokens a second, and at least "
        f"{speed.slow_tokens_per_s:.3g} for {speed.percentile:g}% of replies"
    )


def slow_streaming_notes(scenario: Scenario, periods: Sequence[PlannedPeriod]) -> Iterator[str]:
    for band, speed in unlimited_speeds(scenario, periods).items():
        if speed.slow_tokens_per_s < USUAL_TOKENS_PER_SECOND:
            whose = "" if is_unnamed(periods[0].demand_rps) else f" in {band}"
            yield (
                f"streaming{whose} has no limit, and is slow: {streaming_words(speed)}; if people "
                f"read them, add tokens_per_second: {USUAL_TOKENS_PER_SECOND} to the time limits "
                "under `slo:`"
            )
