"""What a benchmark's result file says of one run."""

import json
import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from fleetplan.calibration.readers import LARGEST_RESULT_BYTES, read_results
from fleetplan.deployment.benchmark import PERIOD_KEY, POINT_PREFIX, RUN_KEY
from fleetplan.errors import InputError, Problem
from fleetplan.inputs.documents import Document
from fleetplan.inputs.quantities import Amount, Count, PositiveAmount, PositiveCount
from fleetplan.inputs.section import Section
from fleetplan.inputs.text import read_text

PERCENTILE_KEY = re.compile(r"p(\d+(?:\.\d+)?)_(ttft|tpot|itl|e2e)l?_ms")


class Result(Section):
    file: str
    run: str | None = None
    """Its name in the exported benchmark."""
    period: str | None = None
    facts: dict[str, str]
    """What the exported benchmark recorded of the server."""
    replicas: PositiveCount | None = None
    rps: PositiveAmount | None = None
    """Null unless requests were sent at a rate, whether or not earlier ones had finished."""
    arrival_cv: Amount = 1
    completed: PositiveCount
    failed: Count = 0
    input_tokens: Amount
    output_tokens: PositiveAmount
    output_tok_s: PositiveAmount | None = None
    tpot_mean_ms: Amount | None = None
    percentiles: dict[str, dict[float, Amount]]
    """By metric, over the completed requests."""
    ended_s: float | None = None

    @property
    def requests(self) -> int:
        return self.completed + self.failed

    @property
    def duration_s(self) -> float | None:
        return self.output_tok_s and self.completed * self.output_tokens / self.output_tok_s


def read_result(path: Path) -> Result:
    runs, own = read_results(path), _vllm_document(path)
    if len(runs) != 1:
        raise InputError(Problem(f"holds {len(runs)} runs", str(path), fix="give each run a file"))
    values = runs[0]
    kept = {"arrival_cv", "failed", "input_tokens", "output_tokens", "output_tok_s", "tpot_mean_ms"}
    fields = {
        **{key: value for key, value in values.items() if key in kept},
        "file": str(path),
        "run": own.get(RUN_KEY),
        "period": own.get(PERIOD_KEY),
        "facts": {key: str(value) for key, value in own.items() if key.startswith(POINT_PREFIX)},
        "replicas": own.get(f"{POINT_PREFIX}replicas"),
        "rps": values.get("load") if values.get("load_kind") == "rate" else None,
        "completed": values.get("requests"),
        "percentiles": _percentiles(values, own),
        "ended_s": _seconds(own.get("date")),
    }
    return Document({k: v for k, v in fields.items() if v is not None}, str(path)).validate(Result)


def _vllm_document(path: Path) -> dict[str, Any]:
    """For the metadata and the percentiles beyond p99 that only `vllm bench serve` records."""
    with suppress(json.JSONDecodeError):
        document = json.loads(read_text(path, LARGEST_RESULT_BYTES))
        if isinstance(document, dict):
            return document
    return {}


def _percentiles(values: dict[str, Any], own: dict[str, Any]) -> dict[str, dict[float, Any]]:
    found: dict[str, dict[float, Any]] = {}
    p99s = {f"p99_{name}_ms": values.get(f"{name}_p99_ms") for name in ("ttft", "tpot")}
    for key, value in {**p99s, **own}.items():
        if value and (match := PERCENTILE_KEY.fullmatch(key)):  # tools write 0 for no measurement
            found.setdefault(f"{match[2]}_ms", {})[float(match[1])] = value
    return found


def _seconds(date: object) -> float | None:
    with suppress(ValueError):
        return datetime.strptime(str(date), "%Y%m%d-%H%M%S").timestamp()
    return None
