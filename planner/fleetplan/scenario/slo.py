"""A band's objectives: limits on its latencies and refusals."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from fleetplan.inputs.durations import PositiveMilliseconds
from fleetplan.inputs.quantities import PositiveAmount, Share, read_amount
from fleetplan.inputs.refusal import BadValueError
from fleetplan.inputs.section import Section
from fleetplan.units import MS_PER_S

USUAL_TOKENS_PER_SECOND = 20  # a few times as fast as people read
HIGHEST_PERCENTILE = 99.99  # beyond it a replay needs tens of millions of requests


def _read_percentile(given: object) -> float:
    percentile = read_amount(str(given).strip().lower().removeprefix("p").removesuffix("%"))
    if 0 < percentile <= 1:
        meant = f"{percentile * 100:g}"
        message = f"percentiles run to 100. Did you mean {meant}?"
        raise BadValueError(message, f"write {meant}, not {percentile:g}")
    return percentile


Percentile = Annotated[float, Field(gt=1, le=HIGHEST_PERCENTILE), BeforeValidator(_read_percentile)]


class Slo(Section):
    """Limits that hold at one percentile."""

    percentile: Percentile = 99
    """The share of requests, out of 100, that must be within each limit."""
    ttft_ms: PositiveMilliseconds | None = None
    """From arrival to the first token, queueing included."""
    tpot_ms: PositiveMilliseconds | None = None
    """One request's mean gap between tokens."""
    tokens_per_second: Annotated[PositiveAmount | None, Field(exclude=True)] = None
    """Another way to write `tpot_ms`: 20 tokens a second is a gap of 50 ms."""
    itl_ms: PositiveMilliseconds | None = None
    """A single gap between tokens."""
    e2e_ms: PositiveMilliseconds | None = None
    """From arrival to the last token."""
    error_rate: Annotated[Share, Field(lt=1)] | None = None
    """The share of requests that may be refused."""

    @model_validator(mode="before")
    @classmethod
    def _speed_as_a_gap(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.get("tokens_per_second") is None:
            return given
        if given.get("tpot_ms") is not None:
            message = "is another way to write tpot_ms, which is given too"
            raise BadValueError(message, "remove one of the two", ("tokens_per_second",))
        try:
            speed = read_amount(given["tokens_per_second"])
        except BadValueError:
            return given  # The key's own reader says what is wrong, in its place.
        if speed <= 0:
            return given
        return given | {"tpot_ms": MS_PER_S / speed, "tokens_per_second": None}

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if not self.model_dump(exclude={"percentile"}, exclude_none=True):
            raise BadValueError("sets no limit", "add ttft_ms, tpot_ms, itl_ms or e2e_ms")
        return self
