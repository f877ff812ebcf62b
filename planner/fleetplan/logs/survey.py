"""A log, read and cut into bands."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from fleetplan.logs.profiles import log_profiles
from fleetplan.logs.sessions import SessionStatistics, describe_sessions
from fleetplan.logs.split import LEAST_REQUESTS, band_edges, check_edges, propose_edges
from fleetplan.logs.statistics import BandStatistics, describe, sample_rows
from fleetplan.logs.template import first_hour
from fleetplan.scenario import LogOptions
from fleetplan.traffic.prefixes import PrefixError
from fleetplan.traffic.profiles import HourlyProfile
from fleetplan.traffic.reader import Log, Progress, read_log
from fleetplan.traffic.trace import PEAK_WINDOW_S
from fleetplan.traffic.traces import trace_of, within
from fleetplan.traffic.windows import Window, busiest_windows, is_searched_whole


@dataclass(frozen=True)
class Survey:
    """What `fleetplan.bands` returns for a log.

    Its public part is `bands`, `windows`, `notes`, `written` and `as_json`.
    """

    path: Path
    options: LogOptions
    column: str | None
    log: Log
    bands: list[BandStatistics]
    windows: list[Window]
    """Where the search starts, in a log too long to search whole."""
    sessions: SessionStatistics | None
    """None unless the log's hashes or ids show reuse."""
    profiles: dict[str, HourlyProfile]
    """By band, from a log of a day or more."""
    time_zone: str
    written: tuple[Path, ...] = ()
    """Any summary, and then the scenario."""

    @property
    def notes(self) -> list[str]:
        notes = list(self.log.notes)
        if self.log.span_s < PEAK_WINDOW_S:
            notes.append(f"The log lasts only {self.log.span_s:.3g} s, and is taken to repeat")
        if few := [band.name for band in self.bands if band.requests < LEAST_REQUESTS]:
            notes.append(f"Under {LEAST_REQUESTS} requests, too few for a p99: {', '.join(few)}")
        if self.profiles and not self.log.is_dated:
            notes.append(f"The log has no dates, so its profiles count hours {self.hours_from}")
        of_profiles = (profile.note for profile in self.profiles.values() if profile.note)
        return [*notes, *dict.fromkeys(of_profiles)]

    @property
    def hours_from(self) -> str:
        midnight = first_hour(self.profiles.values())
        if not self.log.is_dated:
            return f"from its start, which a schedule takes for {midnight}"
        return f"from {midnight}, in {self.time_zone}"

    def time_words(self, seconds: float, form: str = "%Y-%m-%d %H:%M:%S UTC") -> str:
        """A time on the log's clock: a date in this form, or else the seconds since its start."""
        if self.log.is_dated:
            return datetime.fromtimestamp(seconds, UTC).strftime(form)
        return f"{seconds - self.log.arrival_s[0]:,.0f} s in"

    def as_json(self) -> dict[str, Any]:
        return {
            "format": self.log.format.name,
            "requests": len(self.log.arrival_s),
            "span_s": self.log.span_s,
            "peak_window_s": PEAK_WINDOW_S,
            "bands": [
                asdict(band) | {"edges": band.edges and band.edges.model_dump(exclude_none=True)}
                for band in self.bands
            ],
            "profiles": {name: list(profile.percents) for name, profile in self.profiles.items()},
            "time_zone": self.time_zone if self.log.is_dated else None,
            "sessions": self.sessions and asdict(self.sessions),
            "windows": [window._asdict() for window in self.windows],
            "warnings": self.notes,
            "written": [str(path) for path in self.written],
        }


def survey_log(
    path: Path,
    options: LogOptions | None = None,
    cuts: Sequence[int] | None = None,
    column: str | None = None,
    progress: Progress | None = None,
    time_zone: str = "UTC",
) -> Survey:
    """With neither `cuts` in prompt length nor a `column` to split by, cuts are proposed."""
    options = options or LogOptions()
    check_edges(cuts or ())
    log = _read(path, options, column, progress)
    sessions = describe_sessions(log)
    if cuts is None:
        sample = sample_rows(np.ones(len(log.arrival_s), bool))
        stays_whole = column or (sessions and sessions.are_worth_one_band)
        cuts = () if stays_whole else propose_edges(log.input_tokens[sample])
    bands = [
        describe(log, name, edges, mask)
        for name, edges in band_edges(log, cuts, column).items()
        if (mask := within(log, edges)).any()
    ]
    traces = [trace_of(log, within(log, band.edges), str(path)) for band in bands]
    windows = [] if is_searched_whole(traces) else busiest_windows(traces)
    profiles = log_profiles(log, {band.name: band.edges for band in bands}, time_zone)
    return Survey(path, options, column, log, bands, windows, sessions, profiles, time_zone)


def _read(path: Path, options: LogOptions, column: str | None, progress: Progress | None) -> Log:
    """A log whose prefixes cannot be followed still gives bands, with no cache."""
    try:
        return read_log(path, options, column, progress, follows_prefixes=True)
    except PrefixError as error:
        problem = replace(error.problems[0], file=path.name)
    log = read_log(path, options, column, progress)
    note = (
        f"{replace(problem, fix=None)}. So no prefix cache is simulated. To mend it, {problem.fix}"
    )
    return replace(log, notes=(*log.notes, note))
