"""The rows of a comparison's table that set each wait against its limit."""

from collections.abc import Iterator, Sequence

from fleetplan.plans.fleet import Check
from fleetplan.plans.words import MOST_MS_SHOWN, WAIT_NAMES, value_words
from fleetplan.questions.comparison import Comparison
from fleetplan.questions.summaries import OptionSummary
from fleetplan.reports.formats import figure
from fleetplan.reports.latency_rows import share_of_limit

MOST_LIMITS_LISTED = 6


def wait_rows(result: Comparison, options: Sequence[OptionSummary]) -> Iterator[list[str]]:
    cells = {option.name: _latency_cells(option) for option in options}
    for label in _limits_to_show(result):
        yield [label, *(cells[option.name].get(label, "") for option in options)]
    streaming = (
        check.band for option in result.options for check in option.checks if check.streaming
    )
    for band in list(dict.fromkeys(streaming))[:MOST_LIMITS_LISTED]:
        yield [f"{band}: tokens a second", *(_speed_words(option, band) for option in options)]


def _speed_words(option: OptionSummary, band: str) -> str:
    """The tokens a second of the typical reply, for a band with no limit on that."""
    speeds = [
        check.streaming.median_tokens_per_s
        for check in option.checks
        if check.streaming and check.band == band
    ]
    return figure(min(speeds)) if speeds else ""


def _limit_label(check: Check) -> str:
    share = "" if check.percentile is None else f", for {check.percentile:g}%"
    return f"{check.band}: {WAIT_NAMES[check.metric]}{share}"


def _latency_cells(option: OptionSummary) -> dict[str, str]:
    checks = (check for check in option.checks if check.value is not None)
    return {_limit_label(check): wait_of_limit_words(check) for check in checks}


def wait_of_limit_words(check: Check) -> str:
    """As in "122 of 300 ms". The first unit is left out only where it is the limit's too."""
    value, limit = (value_words(check.metric, amount) for amount in (check.value, check.limit))
    if max(check.value or 0, check.limit) < MOST_MS_SHOWN:
        value = value.removesuffix(" ms")
    return f"{value} of {limit}"


def _limits_to_show(result: Comparison) -> list[str]:
    """The labels of the few limits that some option comes nearest to."""
    shares: dict[str, float] = {}
    for check in (check for option in result.options for check in option.checks):
        label = _limit_label(check)
        shares[label] = max(shares.get(label, 0), share_of_limit(check))
    nearest = sorted(shares, key=lambda label: -shares[label])[:MOST_LIMITS_LISTED]
    return [label for label in shares if label in nearest]
