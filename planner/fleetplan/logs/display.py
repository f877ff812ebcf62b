"""A survey on the terminal."""

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean

from rich.console import Console
from rich.text import Text

from fleetplan.errors import printable
from fleetplan.logs.sessions import SessionStatistics
from fleetplan.logs.statistics import BandStatistics
from fleetplan.logs.survey import Survey
from fleetplan.plans.words import duration_words
from fleetplan.scenario.clock import hours_text
from fleetplan.text_tables import RIGHT, rich_table
from fleetplan.traffic.profiles import HourlyProfile

BANDS_ABREAST = 3  # what fits in 80 columns


def show(survey: Survey, console: Console) -> None:
    log = survey.log
    since = f" from {survey.time_words(log.arrival_s[0])}" if log.is_dated else ""
    span = f"{duration_words(log.span_s)}{since}"
    say(console, [f"{len(log.arrival_s):,} requests in {span} ({log.format.name} log)"])
    say(console, _sessions(survey.sessions) if survey.sessions else ())
    show_bands(console, {band.name: _figures(survey, band) for band in survey.bands})
    if survey.profiles:
        say(console, profile_lines(survey.profiles, survey.hours_from))
    if survey.profiles and survey.time_zone != "UTC" and log.is_dated:
        say(console, ["  Times that the log gives with no zone were read as UTC."])
    if survey.windows:
        say(console, _windows(survey))
    say(console, next_steps(survey.written))


def say(console: Console, lines: Iterable[str]) -> None:
    for line in lines:
        console.print(Text(printable(line)), soft_wrap=True)


def show_bands(console: Console, figures: Mapping[str, Mapping[str, str]]) -> None:
    """A column for each band, and a row for each label that one of them has a figure for."""
    for first in range(0, len(figures), BANDS_ABREAST):
        names = list(figures)[first : first + BANDS_ABREAST]
        rows = ([label, *(figures[name][label] for name in names)] for label in figures[names[0]])
        filled = (row for row in rows if any(row[1:]))
        console.line()
        console.print(rich_table(["", *(RIGHT + name for name in names)], filled))
    console.line()


def next_steps(written: Sequence[Path]) -> list[str]:
    if not written:
        return ["Add -o scenario.yaml to write a scenario with these bands."]
    command = f"fleetplan plan {shlex.quote(str(written[-1]))}"
    return [
        f"Wrote {' and '.join(map(str, written))}.",
        f"Replace the lines marked PLACEHOLDER, then run: {command}",
    ]


def _windows(survey: Survey) -> Iterator[str]:
    yield "The search starts from the busiest windows, and then replays the whole log:"
    for start_s, end_s in survey.windows:
        yield f"  {duration_words(end_s - start_s)} from {survey.time_words(start_s)}"


def _sessions(sessions: SessionStatistics) -> list[str]:
    turns, pause_s = sessions.turns, sessions.pause_s
    lines = [
        f"{sessions.count:,} sessions, told by their {'ids' if sessions.has_ids else 'hashes'}. "
        f"Turns: {turns['p50']:,.0f} at the median, {turns['p90']:,.0f} at p90"
    ]
    if pause_s:
        median, high = (duration_words(pause_s[key]) for key in ("p50", "p90"))
        lines.append(f"From one turn to the next: {median} at the median, {high} at p90")
    lines.append(
        f"A cache that forgot nothing would hit {sessions.ideal_reuse:.0%}. "
        "A plan simulates the real ones."
    )
    return lines


def profile_lines(profiles: Mapping[str, HourlyProfile], hours_from: str) -> list[str]:
    lines = [f"Each hour on its busiest day, {hours_from}:"]
    for name, profile in profiles.items():
        hours = len(profile.rates)
        peak = hours_text([profile.rates.index(max(profile.rates))], hours)
        lines.append(
            f"  {name}: {hours} hours, with the peak at {peak}. "
            f"The mean is {fmean(profile.percents):.0f}% of it, the lowest {min(profile.percents)}%"
        )
    return lines


def _figures(survey: Survey, band: BandStatistics) -> dict[str, str]:
    low = (band.edges.min_input_tokens if band.edges else None) or 1
    high = band.edges.max_input_tokens if band.edges else None
    return {
        "Prompt tokens": f"{low:,} to {high:,}" if high else f"{low:,} or more",
        "Requests": f"{band.requests:,}",
        "Share of requests": f"{band.request_share:.1%}",
        "Share of tokens": f"{band.token_share:.1%}",
        "Input p50 / p99": "{p50:,} / {p99:,}".format_map(band.input_tokens),
        "Output p50 / p99": "{p50:,} / {p99:,}".format_map(band.output_tokens),
        "Together p50 / p99": "{p50:,} / {p99:,}".format_map(band.total_tokens),
        "Longest request": f"{band.total_tokens['max']:,}",
        "Length correlation": optional(band.length_correlation, "+.2f"),
        "Mean requests/s": f"{band.mean_rps:,.2f}",
        "Peak, busiest 60 s": f"{band.peak_rps:,.2f}",
        "  which starts": survey.time_words(band.peak_start_s, "%m-%d %H:%M:%S"),
        "Peak / mean": f"{band.peak_rps / band.mean_rps:,.2f}",
        "Gap CV (Poisson: 1)": optional(band.arrival_cv, ".2f"),
        "Prefix reuse": optional(band.prefix_reuse, ".1%"),
    }


def optional(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)
