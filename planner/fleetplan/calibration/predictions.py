"""Predicts every row of a table of operating points."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite, nan
from pathlib import Path

from fleetplan.calibration.points import (
    METRICS,
    Point,
    filled,
    point_in,
    read_point_table,
    require_columns,
)
from fleetplan.calibration.scores import Scores, grouped_scores
from fleetplan.calibration.trial import Prediction
from fleetplan.calibration.trial_builder import TrialBuilder
from fleetplan.catalog import Profile, find_gpu
from fleetplan.catalog.own_gpus import own_gpus_in
from fleetplan.errors import InputError, Problem
from fleetplan.inputs.numbers import is_number
from fleetplan.inputs.refusal import BadValueError
from fleetplan.inputs.tables import FORMULA_STARTS, Row, Table
from fleetplan.replica import Margin

PREDICTED = (*METRICS, "ttft_p50_ms", "ttft_p99_ms", "tpot_p50_ms", "tpot_p99_ms")
SAFE = ("ttft_p99_ms", "tpot_mean_ms", "tpot_p99_ms")
ADDED_COLUMNS = (
    *(f"pred_{metric}" for metric in PREDICTED),
    *("evidence", "margin"),
    *(f"safe_{metric}" for metric in SAFE),
    "pred_note",
)


@dataclass(frozen=True)
class PredictedRow:
    row: Row
    point: Point | None
    prediction: Prediction | None
    note: str
    """Why there is no prediction, or what had to be assumed for it."""
    margin: Margin | None = None
    safe: Prediction | None = None
    """With that margin."""

    def added(self) -> dict[str, float | str | None]:
        margin = (self.margin.evidence, self.margin.slowdown) if self.margin else (None, None)
        values = (
            *_figures(self.prediction, PREDICTED),
            *margin,
            *_figures(self.safe, SAFE),
            self.note,
        )
        return dict(zip(ADDED_COLUMNS, values, strict=True))


@dataclass(frozen=True)
class Predictions:
    table: Table
    rows: list[PredictedRow]

    @property
    def predicted(self) -> int:
        return sum(row.prediction is not None for row in self.rows)

    def scores(self) -> dict[str, dict[str, Scores]]:
        return grouped_scores(
            [(r.point, r.prediction) for r in self.rows if r.point and r.prediction]
        )

    def cells(self, row: Row) -> dict[str, str]:
        """The row as it was read, by column key, less any earlier predictions."""
        return {column: self._cell(row, column) for column in self._kept_columns}

    def csv(self) -> str:
        """The table as it was read, with the predictions added."""
        headings = (self.table.headings[column] for column in self._kept_columns)
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow([*map(_as_text, headings), *ADDED_COLUMNS])
        for each in self.rows:
            writer.writerow([*map(_as_text, self.cells(each.row).values()), *each.added().values()])
        return text.getvalue()

    @property
    def _kept_columns(self) -> list[str]:
        return [column for column in self.table.headings if column not in ADDED_COLUMNS]

    def _cell(self, row: Row, column: str) -> str:
        try:
            is_version = column == "engine_version"  # 0.10 is not the number 0.1
            return row.cells[column] if is_version else self.table.plain(row, column)
        except BadValueError:
            return row.cells[column]


def predict_file(path: Path, profile: Profile | None = None, gpu: str | None = None) -> Predictions:
    return predict_table(read_point_table(path), path.parent, profile, gpu)


def predict_table(
    table: Table, folder: Path, profile: Profile | None = None, gpu: str | None = None
) -> Predictions:
    """A row that cannot be predicted gets a reason; only an unusable table raises InputError."""
    own_gpus = own_gpus_in(gpu)
    if gpu:
        name = own_gpus[0].name if own_gpus else find_gpu(gpu).name
        table = filled(table, {"gpu": name}, {"gpu": "gpu"})
    builder = TrialBuilder(folder, profile, own_gpus)
    require_columns(table)
    return Predictions(table, [_predict_row(table, row, builder) for row in table.rows])


def _predict_row(table: Table, row: Row, builder: TrialBuilder) -> PredictedRow:
    try:
        point = point_in(table, row)
        trial = builder.trial(point)
    except InputError as error:
        reasons = "; ".join(map(_reason, error.problems))
        return PredictedRow(row, None, None, f"not predicted: {reasons}")
    return PredictedRow(row, point, trial.predict(), trial.note, trial.margin, trial.safe())


def _reason(problem: Problem) -> str:
    """The problem without its place, which is the row itself."""
    reason = f"{problem.field}: {problem.message}" if problem.field else problem.message
    return f"{reason} ({problem.fix})" if problem.fix else reason


def _figures(prediction: Prediction | None, metrics: Sequence[str]) -> list[float | None]:
    values = (getattr(prediction, metric, nan) for metric in metrics)
    return [float(f"{value:.6g}") if isfinite(value) else None for value in values]


def _as_text(cell: str) -> str:
    """So that a spreadsheet does not run it."""
    return f"'{cell}" if cell.startswith(FORMULA_STARTS) and not is_number(cell) else cell
