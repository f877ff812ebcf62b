"""An operating point: a deployment under a load, and perhaps what was measured there."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fleetplan.catalog import Link
from fleetplan.catalog.gpu import GpuCount
from fleetplan.catalog.profile import EngineName
from fleetplan.errors import InputError, Problem
from fleetplan.inputs.durations import PositiveMilliseconds
from fleetplan.inputs.numbers import Mark
from fleetplan.inputs.quantities import Amount, Count, Keyword, PositiveAmount, PositiveCount, Share
from fleetplan.inputs.refusal import BadValueError
from fleetplan.inputs.section import Section
from fleetplan.inputs.tables import Row, Table, read_table, settled_mark
from fleetplan.replica.parallelism import Fabric

Metric = Literal["ttft_mean_ms", "tpot_mean_ms", "output_tok_s", "ttft_p99_ms", "tpot_p99_ms"]
METRICS: tuple[Metric, ...] = ("ttft_mean_ms", "tpot_mean_ms", "output_tok_s")
"""A point is a measurement if it has one of these."""
SCORED: tuple[Metric, ...] = (*METRICS, "ttft_p99_ms", "tpot_p99_ms")
FLAG = "FLAG:"  # in the notes of a run, before a caveat
MOST_REQUESTS = 2_000_000  # about what one run can hold in memory
Tokens = Annotated[PositiveAmount, Field(ge=1)]
Requests = Annotated[PositiveCount, Field(le=MOST_REQUESTS)]


class Point(Section):
    """One row of our CSV. `load` and `output_tok_s` are for all the replicas together."""

    source: str = ""
    model: str
    gpu: str
    link: Annotated[Link, Keyword] | None = None
    engine: EngineName = "vllm"
    engine_version: str = ""
    weights: str
    kv_cache: str | None = None
    tp: GpuCount
    pp: GpuCount = 1
    replicas: Annotated[PositiveCount, Field(le=1024)] = 1
    gpu_memory_utilization: Annotated[Share, Field(gt=0)] | None = None
    max_num_seqs: PositiveCount | None = None
    max_num_batched_tokens: Annotated[PositiveCount, Field(le=2**20)] | None = None
    load_kind: Annotated[Literal["concurrency", "rate", "offline"], Keyword]
    load: Annotated[PositiveAmount, Field(le=100_000)] | None = None
    """Requests in flight, or requests a second."""
    requests: Requests | None = None
    arrival_cv: Annotated[Amount, Field(le=30)] = 1
    input_tokens: Tokens
    output_tokens: Tokens
    length_cv: Annotated[Amount, Field(le=10)] = 0
    output_length_cv: Annotated[Amount, Field(le=10)] | None = None
    """Left out, `length_cv`."""
    prefix_hit_rate: Annotated[Share, Field(lt=1)] = 0
    """The share of prompt tokens that were found in the cache."""
    mode: Annotated[Literal["agg", "disagg"], Keyword] = "agg"
    """`disagg` where other workers did the prefill."""
    spec_method: str = "none"
    """Of speculative decoding."""
    draft_tokens: Count | None = None
    acceptance_length: Annotated[Amount, Field(ge=1)] | None = None
    """The tokens that a step yielded, the model's own included."""
    draft_model: str | None = None
    ep: GpuCount = 1
    attention_dp: GpuCount = 1
    fabric: Annotated[Fabric, Keyword] | None = None
    node_gpus: GpuCount | None = None
    ttft_mean_ms: PositiveMilliseconds | None = None
    ttft_p50_ms: PositiveMilliseconds | None = None
    ttft_p99_ms: PositiveMilliseconds | None = None
    tpot_mean_ms: PositiveMilliseconds | None = None
    tpot_p50_ms: PositiveMilliseconds | None = None
    tpot_p99_ms: PositiveMilliseconds | None = None
    output_tok_s: PositiveAmount | None = None
    notes: str = ""

    @model_validator(mode="after")
    def _has_a_load(self) -> Self:
        if self.load is None and self.load_kind != "offline":
            raise BadValueError("has no value", f"give the {self.load_kind}", at=("load",))
        if self.load_kind == "concurrency" and (self.load or 0) < 1:
            raise BadValueError("is less than one request", "give 1 or more", at=("load",))
        return self

    @property
    def speculates(self) -> bool:
        return self.spec_method.lower() != "none"

    @property
    def configuration(self) -> tuple[object, ...]:
        """What a sweep holds fixed. Its points are weighed, and left out of a fit, together."""
        hardware = (self.gpu, self.link, self.tp, self.pp, self.ep, self.attention_dp, self.fabric)
        software = (self.engine, self.engine_version, self.weights, self.kv_cache)
        return (self.source, self.model, *hardware, *software)

    @property
    def is_flagged(self) -> bool:
        return FLAG in self.notes

    def measured(self, metric: Metric) -> float | None:
        value: float | None = getattr(self, metric)
        return value


@dataclass(frozen=True)
class PlacedPoint:
    """A point and where it was read."""

    point: Point
    file: str
    line: int | None = None

    def problem(self, message: str, fix: str | None = None) -> Problem:
        return Problem(message, self.file, self.line, fix=fix)


def read_point_table(path: Path) -> Table:
    table = read_table(path, lambda keys: {"input_tokens", "output_tokens"} <= set(keys))
    # A version such as 1.0 keeps its point in a file of decimal commas, and must not unsettle it.
    texts = (t for row in table.rows for key, t in row.cells.items() if key != "engine_version")
    mark = settled_mark(texts, None)
    return replace(
        table, marks={key: column_mark or mark for key, column_mark in table.marks.items()}
    )


def filled(table: Table, given: Mapping[str, object], headings: Mapping[str, str]) -> Table:
    """With the given values in the cells that are empty, and in new columns of those headings."""
    rows = [
        Row(row.line, row.cells | {k: str(v) for k, v in given.items() if not row.cells.get(k)})
        for row in table.rows
    ]
    new = {key: heading for key, heading in headings.items() if key not in table.headings}
    marks: dict[str, Mark | None] = {**dict.fromkeys(given, "."), **table.marks}
    return replace(table, headings=table.headings | new, marks=marks, rows=rows)


def require_columns(table: Table) -> None:
    """A missing column is the table's fault, and is reported once and not for each row."""
    replace(table, rows=[]).records(Point)


def point_in(table: Table, row: Row) -> Point:
    [point] = replace(table, rows=[row]).records(Point)
    return point


def read_points(path: Path) -> tuple[list[PlacedPoint], list[Problem]]:
    """The points, and a problem for each row that is none."""
    table, points, problems = read_point_table(path), [], []
    require_columns(table)
    for row in table.rows:
        try:
            points.append(PlacedPoint(point_in(table, row), table.file, row.line))
        except InputError as error:
            problems.append(error.problems[0])
    return points, problems
