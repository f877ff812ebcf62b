"""One replica's memory and speed, calibration, and the catalogue."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from fleetplan.api.sources import PathLike
from fleetplan.calibration import calibration
from fleetplan.calibration.calibration import Calibration
from fleetplan.calibration.predictions import (
    ADDED_COLUMNS,
    Predictions,
    predict_file,
    predict_table,
)
from fleetplan.calibration.readers import given_by_flags
from fleetplan.catalog import Link, Profile
from fleetplan.catalog.listing import entries, facts
from fleetplan.catalog.profile import as_profile, profile_text
from fleetplan.errors import InputError, Problem
from fleetplan.inputs.arguments import as_list, as_path
from fleetplan.inputs.tables import Row, Table, column_keys
from fleetplan.replica import MemoryFit
from fleetplan.replica.named_replica import fit_named
from fleetplan.replica.parallelism import Fabric
from fleetplan.saving.guard import save_file
from fleetplan.saving.kinds import PROFILE

FRAME_NAME = "the table"
HEADER_LINE = 1


def fit(
    model: PathLike,
    gpu: PathLike,
    precision: str | None = None,
    tp: int = 1,
    *,
    pp: int = 1,
    ep: int = 1,
    fabric: Fabric | None = None,
    node_gpus: int | None = None,
    engine: str | None = None,
    engine_version: str | None = None,
    profile: Profile | PathLike | None = None,
    gpu_memory_utilization: float | None = None,
    max_model_len: int | None = None,
    max_num_batched_tokens: int | None = None,
    max_num_seqs: int | None = None,
) -> MemoryFit:
    """Whether one replica starts, and what its cache holds. If it does not, `reason` says why."""
    keywords: dict[str, Any] = {**locals(), "model": str(model), "gpu": str(gpu)}
    _, memory = fit_named(**keywords)
    return memory


def predict(
    points: pd.DataFrame | PathLike,
    profile: Profile | PathLike | None = None,
    gpu: PathLike | None = None,
) -> pd.DataFrame:
    """The points with their simulated figures and margin, or a `pred_note` on why not."""
    result = _predictions(points, profile, str(gpu) if gpu else None)
    frame = points if isinstance(points, pd.DataFrame) else _as_frame(result)
    added = pd.DataFrame([row.added() for row in result.rows], frame.index, list(ADDED_COLUMNS))
    figures = {name: float for name in ADDED_COLUMNS if name not in ("evidence", "pred_note")}
    kept = frame.drop(columns=list(ADDED_COLUMNS), errors="ignore")
    return pd.concat([kept, added.astype(figures)], axis="columns")


def prediction_errors(
    points: pd.DataFrame | PathLike, profile: Profile | PathLike | None = None
) -> pd.DataFrame:
    """The errors against the points' measurements: in all, and by source, GPU, engine, precision.

    `median` and `p90` are of |predicted / measured - 1|, and `bias` is its median with the sign.
    """
    rows = [
        (grouping, group, metric, *score)
        for grouping, table in _predictions(points, profile).scores().items()
        for group, scores in table.items()
        for metric, score in scores.items()
    ]
    return pd.DataFrame(rows, columns=["by", "group", "metric", "points", "median", "p90", "bias"])


def calibrate(
    files: PathLike | Iterable[PathLike],
    *,
    model: PathLike | None = None,
    gpu: PathLike | None = None,
    precision: str | None = None,
    tp: int | None = None,
    pp: int | None = None,
    ep: int | None = None,
    fabric: Fabric | None = None,
    node_gpus: int | None = None,
    replicas: int | None = None,
    link: Link | None = None,
    engine: str | None = None,
    engine_version: str | None = None,
    gpu_memory_utilization: float | None = None,
    max_num_batched_tokens: int | None = None,
    max_num_seqs: int | None = None,
    concurrency: int | None = None,
    rate: float | None = None,
    length_cv: float | None = None,
    arrival_cv: float | None = None,
    prefix_hit_rate: float | None = None,
    spec_method: str | None = None,
) -> Calibration:
    """A profile fitted to benchmark results and start-up logs, with its errors before and after.

    The keywords give what the files do not record.
    """
    keywords = {key: value for key, value in locals().items() if key != "files"}
    keywords.update(model=model and str(model), gpu=gpu and str(gpu))
    paths = [as_path(path) for path in as_list(files)]
    return calibration.calibrate(paths, given_by_flags(**keywords))


def write_profile(profile: Profile, path: PathLike) -> None:
    """Save the profile as YAML, for a scenario's `engine.profile`."""
    if not isinstance(profile, Profile):
        fix = "give the `profile` of what calibrate returned"
        raise InputError(Problem(f"a {type(profile).__name__} is not a profile", fix=fix))
    save_file(as_path(path), PROFILE, profile_text(profile, "calibrate"))


def catalog_table(kind: Literal["gpus", "models", "precisions", "engines"]) -> pd.DataFrame:
    """What is built in, one row for each name that a scenario can use."""
    return pd.json_normalize([facts(entry) for entry in entries(str(kind))], sep="_")


def _predictions(
    points: pd.DataFrame | PathLike, profile: Profile | PathLike | None, gpu: str | None = None
) -> Predictions:
    if isinstance(points, pd.DataFrame):
        return predict_table(_as_table(points), Path(), as_profile(profile), gpu)
    return predict_file(as_path(points, "a DataFrame or a path"), as_profile(profile), gpu)


def _as_table(frame: pd.DataFrame) -> Table:
    header = [str(column) for column in frame.columns]
    keys = column_keys(header, FRAME_NAME, HEADER_LINE)
    texts = frame.astype(object).map(lambda cell: "" if pd.isna(cell) else str(cell).strip())
    rows = [
        Row(line, dict(zip(keys, cells, strict=True)))
        for line, cells in enumerate(texts.to_numpy(), start=HEADER_LINE + 1)
    ]
    headings = dict(zip(keys, header, strict=True))
    return Table(FRAME_NAME, HEADER_LINE, headings, rows, dict.fromkeys(keys, "."), [])


def _as_frame(result: Predictions) -> pd.DataFrame:
    """A file's cells, as numbers in the columns that hold nothing else."""
    texts = pd.DataFrame([result.cells(each.row) for each in result.rows]).replace("", None)
    for column in texts.columns.drop("engine_version", errors="ignore"):
        numbers = pd.to_numeric(texts[column], errors="coerce")
        if numbers.count() == texts[column].count():
            texts[column] = numbers
    return texts
