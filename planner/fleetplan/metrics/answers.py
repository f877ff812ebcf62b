"""The JSON in which Prometheus answers a range query."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, FiniteFloat

from fleetplan.errors import InputError, Problem
from fleetplan.metrics.measures import LEGEND_LABEL, NAME_LABEL

MOST_SERIES = 10_000  # in one answer; a replica of vLLM has about 50 that are read


@dataclass(frozen=True)
class Samples:
    labels: Mapping[str, str]
    values: "pd.Series[float]"
    """By Unix time, in order."""
    per_s: float | None = None
    """The seconds in which a rate counts its requests, if its cells have a unit."""

    @property
    def title(self) -> str:
        return self.labels.get(NAME_LABEL) or self.labels.get(LEGEND_LABEL, "")


class Answer(BaseModel):
    status: Literal["success", "error"]
    data: Any = None
    error: str = ""
    warnings: list[str] | None = None

    @property
    def notes(self) -> list[str]:
        return [f"Prometheus warns: {text}" for text in self.warnings or ()]


class _Series(BaseModel):
    metric: dict[str, str]
    values: list[tuple[FiniteFloat, float]] = []


class Matrix(BaseModel):
    result: list[_Series]
    resultType: Literal["matrix"]  # noqa: N815

    def samples(self, place: str) -> list[Samples]:
        if len(self.result) > MOST_SERIES:
            message = f"has {len(self.result):,} series, over the limit of {MOST_SERIES:,}"
            raise InputError(Problem(message, place, fix="ask Prometheus for fewer"))
        found = (samples_of(series.metric, dict(series.values)) for series in self.result)
        return [samples for samples in found if len(samples.values)]


def samples_of(labels: Mapping[str, str], values: Mapping[float, float]) -> Samples:
    """NaN, which a query gives where it divides by no data, is a gap."""
    series = pd.Series(values, dtype=float).sort_index()
    return Samples(labels, series[np.isfinite(series)])
