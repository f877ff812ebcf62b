"""Files of metrics, and how they are told from request logs."""

import os
import re
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from fleetplan.errors import InputError, Problem
from fleetplan.inputs.json_faults import cut_short, starts_as_json
from fleetplan.inputs.refusal import quote
from fleetplan.inputs.text import guess_encoding, open_binary, read_text
from fleetplan.metrics.answers import Answer, Matrix, Samples
from fleetplan.metrics.grafana import is_panel, read_panel
from fleetplan.metrics.history import History
from fleetplan.metrics.options import MetricsOptions
from fleetplan.metrics.saved import history_of
from fleetplan.metrics.words import EXPORT_FIX

HEAD_BYTES = 2**18  # enough for the headings of a thousand series
_ANSWER = re.compile(
    r'\s*\{\s*("status"\s*:\s*"\w+"\s*,\s*)?("isPartial"\s*:\s*\w+\s*,\s*)?'
    r'("data"\s*:\s*\{\s*"result(Type)?"|"errorType")'
)


def holds_metrics(path: Path) -> bool:
    # Looking into a pipe would use it up. pathlib would raise on a name that is too long.
    if os.path.exists(path) and not os.path.isfile(path):  # noqa: PTH110, PTH113
        return False
    head = _head(path)
    return bool(_ANSWER.match(head)) if starts_as_json(head) else is_panel(head)


def read_file(path: Path, options: MetricsOptions) -> History:
    if starts_as_json(_head(path)):
        series, notes = _read_answer(path)
    else:
        series, notes = read_panel(path, options.time_zone)
    history = history_of(series, options, str(path))
    return replace(history, notes=[*notes, *history.notes])


def _head(path: Path) -> str:
    with open_binary(path) as file:
        head = file.read(HEAD_BYTES)
    return head.decode(guess_encoding(head) or "ascii", "ignore").lstrip("\ufeff")


def _read_answer(path: Path) -> tuple[list[Samples], list[str]]:
    text, file = read_text(path), str(path)
    try:
        answer = Answer.model_validate_json(text)
        if answer.status == "error":
            message = f"holds Prometheus' refusal of the query: {quote(answer.error)}"
            raise InputError(Problem(message, file, fix="mend the query, and save it again"))
        return Matrix.model_validate(answer.data).samples(file), answer.notes
    except ValidationError:
        problem = Problem("is not one answer of /api/v1/query_range", file, fix=EXPORT_FIX)
        raise InputError(cut_short(text, file) or problem) from None
