"""Turning a request log, or vLLM's metrics, into bands."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from fleetplan import scenario
from fleetplan.errors import InputError, Problem
from fleetplan.files import require_writable
from fleetplan.inputs.arguments import as_list, as_path
from fleetplan.inputs.options import option_name, read_options
from fleetplan.inputs.refusal import raise_problems
from fleetplan.logs import Survey, check_target, parse_edges, survey_log, write_scenario
from fleetplan.metrics.draft import write_metrics_scenario
from fleetplan.metrics.files import holds_metrics, read_file
from fleetplan.metrics.options import MetricsOptions
from fleetplan.metrics.queries import read_server
from fleetplan.metrics.survey import MetricsSurvey, survey_metrics
from fleetplan.scenario.profiles import Day
from fleetplan.traffic.reader import Progress

METRICS_KEYS = ("since", "until", "match", "input_tokens", "output_tokens", "rate_per")


class LogOptions(scenario.LogOptions):
    """What the reader cannot tell from the log itself. A bad value raises InputError."""

    def __init__(self, **given: object) -> None:
        checked = read_options(scenario.LogOptions, "the log's options", **given)
        super().__init__(**checked.model_dump(exclude_unset=True))


def bands(
    trace: Path | str | None = None,
    output: Path | str | None = None,
    *,
    edges: Sequence[int] | None = None,
    by: str | None = None,
    summary: bool = False,
    force: bool = False,
    time_zone: str | None = None,
    log_options: scenario.LogOptions | None = None,
    prometheus: str | None = None,
    since: str | timedelta | None = None,
    until: str | datetime | float | None = None,
    match: Mapping[str, str] | Sequence[str] | None = None,
    input_tokens: int | str | None = None,
    output_tokens: int | str | None = None,
    rate_per: str | float | None = None,
    progress: Progress | None = None,
) -> Survey | MetricsSurvey:
    """Cut traffic into bands, and write a scenario that plans them to `output`, if there is one.

    `edges` are the prompt lengths to cut at, `()` for one band, and `by` is a column to split by.
    With neither, edges are proposed. `summary` saves times and lengths beside the scenario, in
    place of the log. `force` replaces an edited scenario. `progress` is told the share read.
    Traffic of a day or more gives each band a profile, in the hours of `time_zone`, or of UTC.

    In place of a log, `trace` may be a saved range query or a Grafana CSV; or `prometheus` is a
    server's URL, read for the time `since` (as `14d`) before `until`. Then `by` is a label, and
    `match` gives labels their values. `input_tokens` and `output_tokens` are mean lengths, and
    `rate_per` is the time in which a file's unnamed figures count their requests.
    """
    metrics = {
        key: value for key, value in locals().items() if key in METRICS_KEYS and value is not None
    }
    zone = read_options(Day, "--time-zone", time_zone=time_zone).time_zone
    path, cuts = _source(trace, prometheus), _cuts(edges)
    if output:
        check_target(as_path(output), path, force)
        require_writable(Path(output).parent)
    if path is None or (not log_options and (rate_per or holds_metrics(path))):
        _refuse("a request log", {"edges": cuts, "summary": summary} | dict(log_options or {}))
        found = _survey_metrics(path, prometheus, metrics | {"by": by, "time_zone": zone}, progress)
        return write_metrics_scenario(found, Path(output), force) if output else found
    _refuse("metrics", metrics)
    survey = survey_log(path, log_options, cuts, by, progress, zone)
    if not output:
        return survey
    return replace(survey, written=tuple(write_scenario(survey, Path(output), summary, force)))


def _survey_metrics(
    path: Path | None, url: str | None, given: Mapping[str, object], progress: Progress | None
) -> MetricsSurvey:
    options = read_options(MetricsOptions, "bands", **given)
    if path:
        _refuse("--prometheus", {key: given.get(key) for key in ("since", "until")})
        return survey_metrics(read_file(path, options), options, path)
    _refuse("a file", {"rate_per": options.rate_per})
    return survey_metrics(read_server(str(url), options, progress), options, None)


def _source(trace: object, prometheus: object) -> Path | None:
    """No message repeats an address, which may hold a password."""
    if (trace is None) == (prometheus is None):
        fix = "name a request log or a file of metrics, or else give --prometheus URL"
        raise InputError(Problem("bands reads one file or one server", fix=fix))
    if re.match(r"https?:[/\\]", str(trace), re.IGNORECASE):
        raise InputError(Problem("an address is not a file", fix="put --prometheus before it"))
    return None if trace is None else as_path(trace)


def _refuse(source: str, options: Mapping[str, object]) -> None:
    """Refuses each of these options that is given, since only `source` would use it."""
    given = [option_name(key) for key, value in options.items() if value]
    raise_problems(
        Problem(f"is only for {source}", field=flag, fix="leave it out") for flag in given
    )


def _cuts(edges: object) -> tuple[int, ...] | None:
    """The edges, checked as `--edges` is."""
    if edges is None:
        return None
    return parse_edges(" ".join(map(str, as_list(edges))) or "none")
