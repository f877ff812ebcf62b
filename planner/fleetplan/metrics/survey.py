"""A history of metrics, cut into bands."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fleetplan.errors import InputError, Problem
from fleetplan.logs.split import band_name
from fleetplan.logs.template import first_hour
from fleetplan.metrics.bands import MetricsBand, describe
from fleetplan.metrics.demand import Arrivals
from fleetplan.metrics.history import History
from fleetplan.metrics.measures import LEGEND_LABEL, MODEL_LABEL
from fleetplan.metrics.options import MetricsOptions
from fleetplan.metrics.words import utc_words
from fleetplan.scenario.limits import MOST_BANDS, MOST_RPS
from fleetplan.traffic.profiles import HourlyProfile
from fleetplan.traffic.trace import PEAK_WINDOW_S

UNKNOWNS = (
    "Metrics cannot show these, so the draft assumes them on the safe side:",
    "  Bursts within a minute: arrival_cv is 2, or more where the minutes are uneven.",
    "  A length within its bucket: p95 and p99 are at the top, and the mean is at least the sum's.",
    "  Which reply goes with which prompt: long ones tend to go together.",
    "They miss requests that never reached vLLM, and users who gave up on a full fleet.",
)


@dataclass(frozen=True)
class MetricsSurvey:
    """What `fleetplan.bands` returns for metrics.

    Its public part is `bands`, `notes`, `written` and `as_json`.
    """

    path: Path | None
    """None for a server, whose address is kept nowhere."""
    start_s: float
    end_s: float
    step_s: float
    time_zone: str
    bands: list[MetricsBand]
    notes: list[str]
    written: tuple[Path, ...] = ()

    @property
    def profiles(self) -> dict[str, HourlyProfile]:
        return {band.name: band.profile for band in self.bands if band.profile}

    @property
    def hours_from(self) -> str:
        return f"from {first_hour(self.profiles.values())}, in {self.time_zone}"

    @property
    def missing_lengths(self) -> Problem | None:
        """The problem, if the metrics lack lengths that a scenario needs."""
        sides = {"input_tokens": "prompts", "output_tokens": "replies"}
        keys = [key for key in sides if not all(getattr(band, key) for band in self.bands)]
        if not keys:
            return None
        names = [band.name for band in self.bands if not (band.input_tokens and band.output_tokens)]
        message = (
            f"The metrics do not say how long the {' and '.join(map(sides.__getitem__, keys))} "
            f"of {', '.join(names)} are"
        )
        options = " and ".join(f"--{key.replace('_', '-')} N" for key in keys)
        return Problem(message, fix=f"give the mean in tokens, with {options}")

    def as_json(self) -> dict[str, Any]:
        return {
            "format": "metrics",
            "requests": sum(band.requests for band in self.bands),
            "span_s": self.end_s - self.start_s,
            "peak_window_s": self.step_s,
            "bands": list(map(_band_json, self.bands)),
            "profiles": {name: list(profile.percents) for name, profile in self.profiles.items()},
            "time_zone": self.time_zone,
            "assumptions": [line.strip() for line in UNKNOWNS[1:]],
            "warnings": self.notes,
            "written": [str(path) for path in self.written],
        }


def survey_metrics(history: History, options: MetricsOptions, path: Path | None) -> MetricsSurvey:
    groups, place = history.split(options.band_labels), str(path or "--prometheus")
    if len(groups) > MOST_BANDS:
        message = f"would give {len(groups):,} bands, over the limit of {MOST_BANDS}"
        raise InputError(Problem(message, place, fix="choose fewer series with --match"))
    if options.by and not any(values[-1] for values in groups):
        raise InputError(Problem("no series has this label", field="--by", fix="check its name"))
    busy = {values: group for values, group in groups.items() if Arrivals(group).requests >= 1}
    if not busy:
        message = f"has no request from {utc_words(history.start_s)} to {utc_words(history.end_s)}"
        raise InputError(Problem(message, place, fix="choose a time with traffic"))
    bands = [
        describe(name, dict(zip(options.band_labels, values, strict=True)), busy[values], options)
        for name, values in zip(_names(list(busy)), busy, strict=True)
    ]
    if (peak_rps := max(band.peak_rps for band in bands)) > MOST_RPS:
        message = f"reaches {peak_rps:,.0f} requests a second, over the limit of {MOST_RPS:,}"
        raise InputError(Problem(message, place, fix="check that it counts requests"))
    idle = [" ".join(values).strip() for values in groups if values not in busy]
    notes = [*history.notes, *_notes(history, bands, options, list(filter(None, idle)))]
    start_s, end_s, step_s = history.start_s, history.end_s, history.step_s
    return MetricsSurvey(path, start_s, end_s, step_s, options.time_zone, bands, notes)


def _names(groups: Sequence[tuple[str, ...]]) -> list[str]:
    """A model goes by the end of its id or path."""
    names: list[str] = []
    for model, *others in groups:
        words = [model.rstrip("/").rpartition("/")[2], *others]
        name = "-".join(band_name(word) for word in words if word) or "all"
        while name in names:
            name += "+"
        names.append(name)
    return names


def _notes(
    history: History, bands: Sequence[MetricsBand], options: MetricsOptions, idle: Sequence[str]
) -> Iterator[str]:
    legends = {
        reading.labels[LEGEND_LABEL]
        for reading in history.readings
        if LEGEND_LABEL in reading.labels
    }
    if len(legends) > 1 and not options.by:
        yield f"Its {len(legends)} series are added up. For a band each, add --by {LEGEND_LABEL}"
    if history.step_s > PEAK_WINDOW_S:
        yield (
            f"The metrics show only means over {history.step_s:g} s, so the busiest minute is "
            f"assumed to be {Arrivals(history).peak_allowance - 1:.0%} higher. That covers chat, "
            "but not very bursty traffic"
        )
    if idle:
        yield f"Left out, with no requests: {', '.join(idle)}"
    if len({band.labels[MODEL_LABEL] for band in bands if not band.model}) > 1:
        yield (
            "Several models are not in the catalogue, and have one placeholder. Until you name "
            "each, they may share pools, which makes the fleet too small"
        )
    for band in bands:
        yield from band.notes
        if band.profile and band.profile.note:
            yield f"{band.name}: {band.profile.note}"


def _band_json(band: MetricsBand) -> dict[str, Any]:
    lengths = {"input_tokens": band.input_tokens, "output_tokens": band.output_tokens}
    figures = {key: value for key, value in vars(band).items() if key not in ("profile", "notes")}
    return figures | {
        key: side and side.model_dump(exclude_none=True) for key, side in lengths.items()
    }
