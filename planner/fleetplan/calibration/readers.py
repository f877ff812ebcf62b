"""Gathers the points and start-up logs in the user's files, leaving out runs of other kinds."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, get_args

from fleetplan.calibration.draft_settings import drafts_of
from fleetplan.calibration.features import (
    Feature,
    Sign,
    server_log_settings,
    signs_in,
    signs_of_run,
)
from fleetplan.calibration.points import PlacedPoint, Point, filled, read_point_table
from fleetplan.calibration.results.console import is_console_summary
from fleetplan.calibration.results.files import TOOLS, result_text, runs_in
from fleetplan.calibration.results.run import BenchmarkRun, Json
from fleetplan.calibration.startup import Startup, read_startup
from fleetplan.calibration.startup_log import is_startup_log
from fleetplan.catalog.speculation import Method, read_method
from fleetplan.errors import InputError, Problem
from fleetplan.inputs.arguments import require_count
from fleetplan.inputs.documents import Document
from fleetplan.inputs.refusal import raise_problems

FLAGS = {"weights": "--precision", "load_kind": "--concurrency or --rate"}
REQUIRED_FIELDS = ("model", "gpu", "weights", "tp", "load_kind")
DRAFT_FIGURES = ("draft_tokens", "acceptance_length")
_REMEDIES = {
    Feature.EXPERT_LAYOUT: "; to use it, give --ep, and as --tp the GPUs of one attention rank",
    Feature.SHARED_PROMPTS: "; if nothing was cached in these runs, give --prefix-hit-rate 0",
    Feature.CHUNKS: "; if a stream interval is the cause, record it as stream_interval",
}


class SkippedRun(NamedTuple):
    file: str
    line: int | None
    reason: str
    kind: str
    """Runs of one file and kind are reported together."""


@dataclass
class Measurements:
    points: list[PlacedPoint] = field(default_factory=list)
    startups: list[Startup] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    skipped: list[SkippedRun] = field(default_factory=list)
    server_logs: dict[str, Json] = field(default_factory=dict)
    """By file, the settings that would make the server's runs other than plain."""

    def skip(self, file: str, line: int | None, sign: Sign, drafts: Json) -> None:
        reason = f"it shows {sign}{_REMEDIES.get(sign.feature, '')}"
        if sign.feature == Feature.SPECULATION:
            reason += _draft_remedy(drafts)
        self.skipped.append(SkippedRun(file, line, reason, sign.feature))


def given_by_flags(
    precision: str | None, concurrency: int | None, rate: float | None, **others: object
) -> dict[str, Any]:
    """By field of a `Point`; the other flags already have those names."""
    counts = {key: others.get(key) for key in ("tp", "pp", "ep", "node_gpus", "replicas")}
    for key, count in {**counts, "concurrency": concurrency}.items():
        if count is not None:
            require_count(flag_for(key), count)
    if concurrency is not None and rate is not None:
        raise InputError(
            Problem("a run has one load", fix="give --concurrency or --rate, not both")
        )
    loads = {"concurrency": concurrency, "rate": rate}
    kind = next((kind for kind, load in loads.items() if load is not None), None)
    return {**others, "weights": precision, "load_kind": kind, "load": kind and loads[kind]}


def read_measurements(paths: list[Path], given: Mapping[str, Any]) -> Measurements:
    """`given` holds fields of a `Point` that the files do not record.

    A given model also replaces the one in a tool's result, which is only the server's alias.
    """
    found, problems = Measurements(), list[Problem]()
    given = {key: value for key, value in given.items() if value is not None}
    for path in dict.fromkeys(paths):
        try:
            _read_file(path, given, found)
        except InputError as error:
            problems += error.problems
    raise_problems(problems)
    _heed_server_logs(found)
    found.warnings += _skipped_warnings(found.skipped)
    return found


def _read_file(path: Path, given: Mapping[str, Any], found: Measurements) -> None:
    text, file = result_text(path), str(path)
    if is_startup_log(text):
        found.startups.append(read_startup(text, file, given))
        found.server_logs[file] = server_log_settings(text)
        if not is_console_summary(text):
            return
    if (runs := runs_in(path, text)) is None:
        _add_table(path, given, found)
    for run in runs or ():
        _add_run(run, file, given, found)


def _add_run(run: BenchmarkRun, file: str, given: Mapping[str, Any], found: Measurements) -> None:
    if run.unusable:
        found.skipped.append(SkippedRun(file, run.line, str(run.unusable), str(run.unusable)))
        return
    drafts = drafts_of(run, given)
    if signs := _unmodelled(signs_of_run(run, given), {**given, **run.point_fields, **drafts}):
        found.skip(file, run.line, signs[0], drafts)
    else:
        run = replace(run, stated={**run.stated, **drafts})
        found.points.append(PlacedPoint(_point(run, given, file), file, run.line))
        if run.failed:
            message = f"{run.failed:,.0f} requests failed; only the rest are used"
            found.warnings.append(str(Problem(message, file, run.line)))


def _unmodelled(signs: list[Sign], stated: Json) -> list[Sign]:
    """Speculation is modelled where its method, its draft length and its acceptance are known.

    Expert parallelism is where its size is.
    """
    method = read_method(stated.get("spec_method"))
    is_known = method in get_args(Method) and all(map(stated.get, DRAFT_FIGURES))
    explained = [Feature.SPECULATION, Feature.CHUNKS] if is_known else []
    if signs_in({key: stated.get(key) for key in ("ep", "attention_dp")}):
        explained.append(Feature.EXPERT_LAYOUT)
    return [sign for sign in signs if sign.feature not in explained]


def _draft_remedy(drafts: Json) -> str:
    if not all(map(drafts.get, DRAFT_FIGURES)):
        return ""
    return (
        f"; its acceptance length is {drafts['acceptance_length']:g} at a draft length of "
        f"{drafts['draft_tokens']}. To use it, give --spec-method eagle3, mtp or ngram"
    )


def _heed_server_logs(found: Measurements) -> None:
    """The runs are taken to be of the server whose log came with them."""
    for log, settings in found.server_logs.items():
        points, found.points = found.points, []
        for placed in points:
            stated = placed.point.model_dump(exclude_unset=True)
            if signs := _unmodelled(signs_in({**settings, **stated}), stated):
                sign = signs[0]._replace(evidence=f"in {log}, {signs[0].evidence}")
                found.skip(placed.file, placed.line, sign, stated)
            else:
                found.points.append(placed)


def _skipped_warnings(skipped: list[SkippedRun]) -> Iterator[str]:
    alike = defaultdict(list)
    for run in skipped:
        alike[run.file, run.kind].append(run)
    for first, *others in alike.values():
        more = f" with {len(others):,} more like it" if others else ""
        yield str(Problem(f"left out{more}, as {first.reason}", first.file, first.line))


def _point(run: BenchmarkRun, given: Mapping[str, Any], file: str) -> Point:
    values = run.point_fields
    if "load_kind" in values:
        given = {key: value for key, value in given.items() if key != "load"}
    merged = {**given, **values}
    if "model" in given:
        merged["model"] = given["model"]
    _require(merged, file)
    try:
        return Document(merged, file, {(): run.line} if run.line else {}).validate(Point)
    except InputError as error:
        flags = {key: flag_for(key) for key in given if key not in values}
        named = (replace(p, field=flags.get(p.field or "", p.field)) for p in error.problems)
        raise InputError(*named) from None


def _add_table(path: Path, given: Mapping[str, Any], found: Measurements) -> None:
    table = read_point_table(path)
    if "input_tokens" not in table.headings:
        message = f"is not a table of points, a vLLM start-up log or a result of {TOOLS}"
        raise InputError(Problem(message, str(path), fix="docs/calibration.md shows each form"))
    table = filled(table, given, {key: flag_for(key) for key in given})
    _require(table.headings, table.file)
    for point, row in zip(table.records(Point), table.rows, strict=True):
        stated = point.model_dump(exclude_unset=True)
        if signs := _unmodelled(signs_in({**row.cells, **stated}), stated):
            found.skip(table.file, row.line, signs[0], stated)
        else:
            found.points.append(PlacedPoint(point, table.file, row.line))


def _require(known: Mapping[str, object], file: str) -> None:
    if missing := [key for key in REQUIRED_FIELDS if key not in known]:
        names = ", ".join(key.removesuffix("_kind") for key in missing)
        fix = f"give {', '.join(map(flag_for, missing))}"
        raise InputError(Problem(f"does not record the {names}", file, fix=fix))


def flag_for(key: str) -> str:
    return FLAGS.get(key, f"--{key.replace('_', '-')}")
