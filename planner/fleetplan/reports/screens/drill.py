"""A drill in one screen: the verdict, a line of bars for each gauge, and the requests' fates."""

import math
from bisect import bisect
from collections.abc import Iterator, Sequence
from statistics import fmean

from rich.text import Text

from fleetplan.operations.drill_result import Drill, DrilledBand, DrilledPool, LimitTimeline
from fleetplan.plans.fleet import Check
from fleetplan.plans.words import counted, duration_words, limit_words, refusal_words, value_words
from fleetplan.reports.terminal import console, say, show_table
from fleetplan.scenario.clock import hours_text
from fleetplan.units import HOURS_PER_WEEK, SECONDS_PER_MINUTE

BARS = "▁▂▃▄▅▆▇█"
PLAIN_BARS = "_.,-=+*#"
BROKEN = "!"
LABEL_WIDTH = 14  # with the longest timeline, 80 columns
STEPS_PER_TICK = 10
LEAST_CACHE_SCALE = 0.1  # so that the noise of an empty cache does not fill the line


def show_drill(drill: Drill) -> None:
    verdict = "passes" if drill.passed else "FAILS"
    say(f"The fleet {verdict} {drill.title}, in {drill.period}.", "bold")
    peak = "the peak"
    if 0 < len(drill.hours) < HOURS_PER_WEEK:
        peak = "the level's peak"
        say(f"This is level {drill.level}: {hours_text(drill.hours)}.")
    for line in _findings(drill):
        say(line)
    say()
    for moment in drill.moments:
        say(f"{clock_words(moment.time_s):>7}  {moment.what}")
    for pool in drill.pools:
        _show_timeline(drill, pool)
    if drill.pools:
        _show_requests(drill)
        _show_limits(drill)
        say()
        say(
            f"Simulated at {peak}, on seed {drill.seed}; counts are means over the runs.\n"
            "Latencies and recovery go by when requests arrive, not when they are served.\n"
            f"A column is {drill.step_s:g} s. A full latency bar is the limit; {BROKEN} is over.",
            "dim",
        )


def clock_words(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(round(seconds), SECONDS_PER_MINUTE))


def _findings(drill: Drill) -> list[str]:
    lines = [f"- {fault}" for fault in drill.faults]
    lines += [
        f"- {band.band} in {pool.pool} {band.reason}"
        for pool in drill.pools
        for band in pool.bands
        if band.reason
    ]
    lines += refusal_words(check for pool in drill.pools for check in pool.checks)
    if drill.recovered_s == 0 and drill.passed:
        lines.append("No band leaves its SLO.")
    elif drill.recovered_s:
        lines += _recovery_lines(drill, drill.recovered_s)
    lines += _cache_miss_lines(drill)
    if bands := _missed_at_return(drill):
        lines.append(f"As the replacement joins, empty, a limit is briefly broken: {bands}.")
    if drill.passed and not all(check.passed for pool in drill.pools for check in pool.checks):
        lines.append("The SLO is missed until then, which `spare: cold` accepts.")
    if drill.whole_upgrade_s:
        lines.append(f"The whole upgrade takes {duration_words(drill.whole_upgrade_s)}.")
    return lines


def _cache_miss_lines(drill: Drill) -> Iterator[str]:
    """Sessions that move to another replica must be computed again."""
    for pool in drill.pools:
        if pool.uncached_share and pool.fewest_replicas < pool.replicas:
            start = drill.times_s.index(0)
            usual, most = fmean(pool.uncached_share[:start]), max(pool.uncached_share[start:])
            yield (
                f"The prefix cache of {pool.pool} misses {usual:.0%} of prompt tokens before, and "
                f"up to {most:.0%} as sessions move."
            )


def _recovery_lines(drill: Drill, recovered_s: float) -> list[str]:
    """When the SLOs hold again. That is a time of arrival, and may precede the detection."""
    start = clock_words(recovered_s)
    back = f"Every band is back inside its SLO for requests that arrive from {start} on"
    earlier = "Earlier ones may still be waiting then."
    if drill.event.kind != "failure":
        return [f"{back}.", earlier]
    is_early = recovered_s < drill.event_ends_s
    how = "on the surviving replicas" if is_early else "once the replacement serves"
    return [f"{back},", f"{how}. {earlier}"]


def _missed_at_return(drill: Drill) -> str:
    """The bands that had recovered, and break a limit in the step in which the replicas rejoin."""
    step = bisect(drill.times_s, drill.event_ends_s) - 1
    names = {
        band.band: None
        for pool in drill.pools
        for band in pool.bands
        if band.recovered_s is not None and band.recovered_s < drill.times_s[step]
        if drill.event.kind == "failure"
        and any(any(limit.broken[step : step + 2]) for limit in band.limits)
    }
    return ", ".join(names)


def _show_timeline(drill: Drill, pool: DrilledPool) -> None:
    left = f", {pool.fewest_replicas:,} left" if pool.fewest_replicas < pool.replicas else ""
    say()
    size = f"{counted(pool.replicas, 'replica')}{left}"
    say(f"{pool.pool}: {size} ({pool.runs} runs), routed by {pool.routing_policy}", "bold")
    first = drill.times_s.index(0)
    ticks = [clock_words(s).ljust(STEPS_PER_TICK) for s in drill.times_s[first::STEPS_PER_TICK]]
    say((" " * (LABEL_WIDTH + 1 + first) + "".join(ticks)).rstrip(), "dim")
    queue, cache = max(pool.queued_requests), max(pool.cache_share)
    _show_line("replicas", _bars(pool.replicas_serving, pool.simulated_replicas))
    _show_line(f"queue to {queue:,.0f}", _bars(pool.queued_requests, max(queue, 1)))
    _show_line(f"cache to {cache:.0%}", _bars(pool.cache_share, max(cache, LEAST_CACHE_SCALE)))
    if uncached := max(pool.uncached_share, default=0):
        _show_line(f"misses to {uncached:.0%}", _bars(pool.uncached_share, uncached))
    for band in pool.bands:
        say(band.band)
        for limit in band.limits:
            bars = _bars(limit.values, limit.limit or 1, limit.broken)
            _show_line(" " + limit_words(limit.metric, limit.percentile), bars)


def _show_line(label: str, bars: Text) -> None:
    console().print(Text(f"{label:<{LABEL_WIDTH}.{LABEL_WIDTH}} ") + bars, soft_wrap=True)


def _bars(values: Sequence[float | None], full: float, broken: Sequence[bool] = ()) -> Text:
    bars, line = PLAIN_BARS if console().options.ascii_only else BARS, Text()
    for step, value in enumerate(values):
        if broken and broken[step]:
            line.append(BROKEN, "bold red")
        elif value is None:
            line.append(" ")
        else:
            line.append(bars[min(max(math.floor(value / full * len(bars)), 1), len(bars)) - 1])
    return line


def _name(drill: Drill, pool: DrilledPool, band: DrilledBand) -> str:
    pools = sum(served.band == band.band for pool in drill.pools for served in pool.bands)
    return f"{band.band} in {pool.pool}" if pools > 1 else band.band


def _show_requests(drill: Drill) -> None:
    rows = [
        (
            _name(drill, pool, band),
            *(_count_words(count / pool.runs) for _, count in band.requests),
            Text("not yet", "bold red")
            if band.recovered_s is None
            else duration_words(band.recovered_s),
        )
        for pool in drill.pools
        for band in pool.bands
    ]
    counts = [">Sent", ">Served", ">Retried", ">Refused", ">Missed", ">In incident"]
    show_table(["Band", *counts, ">Recovery"], rows)


def _count_words(mean: float) -> str:
    return f"{mean:,.0f}" if mean >= 10 else f"{mean:.2g}"


def _show_limits(drill: Drill) -> None:
    rows = []
    for pool in drill.pools:
        for band in pool.bands:
            for limit in band.limits:
                steady = {
                    check.state: check
                    for check in pool.checks
                    if (check.band, check.metric, check.percentile, check.limit)
                    == (band.band, limit.metric, limit.percentile, limit.limit)
                }
                rows.append(
                    (
                        _name(drill, pool, band),
                        limit_words(limit.metric, limit.percentile),
                        value_words(limit.metric, limit.limit),
                        _check_words(steady["healthy"]),
                        _worst_words(limit),
                        _check_words(steady.get("degraded")),
                    )
                )
    show_table(
        ["Band", "", ">Limit", ">Healthy", ">Worst column", ">Steady on the survivors"], rows
    )


def _check_words(check: Check | None) -> Text:
    if check is None or (check.passed and check.value is None):
        return Text()
    words = "queue grows" if check.queue_grows else value_words(check.metric, check.value)
    return Text(words) if check.passed else Text(f"{words} FAILS", "bold red")


def _worst_words(limit: LimitTimeline) -> str:
    steps = zip(limit.values, limit.miss_shares, strict=True)
    values = [value for value, share in steps if share is not None]
    if not values:
        return "none"
    return value_words(limit.metric, None if None in values else max(v or 0 for v in values))
