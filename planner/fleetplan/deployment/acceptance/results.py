"""What a benchmark's result file says of one run."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path

from fleetplan.calibration.draft_settings import drafts_of
from fleetplan.calibration.features import Sign, signs_of_run
from fleetplan.calibration.results.files import read_runs
from fleetplan.calibration.results.run import BenchmarkRun
from fleetplan.deployment.benchmark.metadata import PERIOD_KEY, POINT_PREFIX, RUN_KEY, TRAFFIC_KEY
from fleetplan.errors import InputError, Problem
from fleetplan.inputs.documents import Document
from fleetplan.inputs.quantities import Amount, Count, PositiveAmount, PositiveCount
from fleetplan.inputs.section import Section

_POINT_FIELDS = (
    "arrival_cv",
    "input_tokens",
    "output_tokens",
    "prefix_hit_rate",
    "output_tok_s",
    "tpot_mean_ms",
)


class Result(Section):
    file: str
    run: str | None = None
    """Its name in the exported benchmark."""
    period: str | None = None
    traffic: str | None = None
    """What the exported client was told to send."""
    facts: dict[str, str]
    """What the exported benchmark recorded of the server."""
    signs: tuple[Sign, ...] = ()
    """What it shows of features beyond plain serving, such as speculation."""
    replicas: PositiveCount | None = None
    rps: PositiveAmount | None = None
    """Null unless requests were sent at a rate, whether or not earlier ones had finished."""
    arrival_cv: Amount = 1
    completed: PositiveCount
    failed: Count | None = None
    """Null where neither the file nor the user gives a way to count them."""
    input_tokens: Amount
    output_tokens: PositiveAmount
    prefix_hit_rate: Amount = 0
    acceptance_length: Amount | None = None
    output_tok_s: PositiveAmount | None = None
    tpot_mean_ms: Amount | None = None
    mean_reply_ms: Amount | None = None
    percentiles: dict[str, dict[float, Amount]]
    """By metric, over the completed requests."""
    ended_s: float | None = None

    @property
    def requests(self) -> int:
        return self.completed + (self.failed or 0)

    @property
    def duration_s(self) -> float | None:
        return self.output_tok_s and self.completed * self.output_tokens / self.output_tok_s


def read_result(path: Path, sent: int | None = None) -> Result:
    """Read a file of one run. `sent` counts its requests, if it does not count its failures."""
    runs = read_runs(path)
    if len(runs) != 1:
        raise InputError(Problem(f"holds {len(runs)} runs", str(path), fix="give each run a file"))
    run, values, tags = runs[0], runs[0].point_fields, runs[0].settings
    if not (completed := values.get("requests")):
        fix = "use the whole summary of a run in which some did"
        raise InputError(Problem("does not show that any request completed", str(path), fix=fix))
    fields = {
        **{key: value for key, value in values.items() if key in _POINT_FIELDS},
        "file": str(path),
        "run": tags.get(RUN_KEY),
        "period": tags.get(PERIOD_KEY),
        "traffic": tags.get(TRAFFIC_KEY),
        "mean_reply_ms": run.latencies_ms.get("e2e", {}).get("mean"),
        "facts": {key: str(value) for key, value in tags.items() if key.startswith(POINT_PREFIX)},
        "acceptance_length": drafts_of(run, {}).get("acceptance_length"),
        "signs": signs_of_run(run, {}),
        "replicas": tags.get(f"{POINT_PREFIX}replicas"),
        "rps": values.get("load") if values.get("load_kind") == "rate" else None,
        "completed": completed,
        "failed": _unfinished(sent, completed, path) if run.failed is None else run.failed,
        "percentiles": _percentiles(run),
        "ended_s": _seconds(tags.get("date")),
    }
    return Document({k: v for k, v in fields.items() if v is not None}, str(path)).validate(Result)


def _unfinished(sent: int | None, completed: float, path: Path) -> float | None:
    if sent is not None and sent < completed:
        message = f"{sent:,} is fewer than the {completed:,.0f} requests that completed"
        raise InputError(Problem(message, str(path), field="--sent", fix="give the number sent"))
    return None if sent is None else sent - completed


def _percentiles(run: BenchmarkRun) -> dict[str, dict[float, float]]:
    return {
        f"{name}_ms": {float(key[1:]): value for key, value in figures.items() if key != "mean"}
        for name, figures in run.latencies_ms.items()
    }


def _seconds(date: object) -> float | None:
    with suppress(ValueError):
        return datetime.strptime(str(date), "%Y%m%d-%H%M%S").timestamp()
    return None
