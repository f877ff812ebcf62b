"""Users who wait for each reply: how long they think, and the sessions that they hold."""

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, NamedTuple, Self

from pydantic import BeforeValidator, Field, TypeAdapter, field_validator, model_validator

from fleetplan.inputs.durations import PositiveSeconds
from fleetplan.inputs.quantities import Ratio, read_count
from fleetplan.inputs.refusal import BadValueError
from fleetplan.inputs.section import Section
from fleetplan.scenario.lengths import QUANTILES, Lengths, Tokens, require_one_distribution
from fleetplan.scenario.limits import LONGEST_THINK_S, MOST_CV, MOST_TURNS

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

THINK_FORMS = "write a mean such as 30s, {p50: 10s, p90: 3min} or {mean: 30s, cv: 2}"
STEPS_PER_S = 100  # a pause is drawn as a length, in steps this fine

Pause = Annotated[PositiveSeconds, Field(le=LONGEST_THINK_S)]


class ThinkTimes(Section):
    """Pauses by their quantiles, or by a mean and its spread, as for lengths."""

    p50: Pause | None = None
    """The median. It needs at least one higher quantile."""
    p90: Pause | None = None
    """90% are this long or shorter."""
    p95: Pause | None = None
    """95% are this long or shorter."""
    p99: Pause | None = None
    """99% are this long or shorter."""
    mean: Pause | None = None
    """The mean, which holds after clipping at `max`."""
    cv: Annotated[Ratio, Field(le=MOST_CV)] | None = None
    """Standard deviation over mean, before clipping. 0 is a fixed pause."""
    max: Pause | None = None
    """Longer pauses are clipped to this. Left out: the 99.9th percentile."""

    @property
    def mean_s(self) -> float:
        return self._in_steps().mean_tokens / STEPS_PER_S

    def at(self, shares: "NDArray[np.float64]") -> "NDArray[np.float64]":
        """The quantile function: uniform shares in, seconds out."""
        return self._in_steps().at(shares) / STEPS_PER_S

    def _in_steps(self) -> Lengths:
        stated_s = self.model_dump(include={*QUANTILES, "mean", "max"}, exclude_none=True)
        steps = {key: max(round(seconds * STEPS_PER_S), 1) for key, seconds in stated_s.items()}
        return Lengths.model_construct(None, cv=self.cv, **steps)

    @model_validator(mode="after")
    def _is_one_distribution(self) -> Self:
        require_one_distribution(self, THINK_FORMS)
        return self


def _read_think_time(given: object) -> float | ThinkTimes:
    """Read as one form or the other, so that a slip gets one complaint and not two."""
    if isinstance(given, dict | ThinkTimes):
        return ThinkTimes.model_validate(given)
    if isinstance(given, list):
        raise BadValueError("cannot be a list", THINK_FORMS)
    return float(TypeAdapter(PositiveSeconds).validate_python(given))


ThinkTime = Annotated[ThinkTimes | float, BeforeValidator(_read_think_time)]


class Session(Section):
    """A run of turns. Each prompt is the last prompt, its reply and what the user adds."""

    turns: Lengths
    """Requests in one session: a count, or quantiles as for lengths."""
    added_tokens: Lengths
    """What each later turn adds to the context, such as a question or a tool's output."""
    max_tokens: Tokens | None = None
    """A session ends before a turn whose prompt and reply would exceed this."""

    @field_validator("turns", mode="before")
    @classmethod
    def _state_few_enough(cls, given: object) -> object:
        """Comes first, since `Lengths` would name its own limit, which is on tokens."""
        stated = [0]
        for figure in given.values() if isinstance(given, dict) else [given]:
            with suppress(BadValueError):  # `Lengths` says what is wrong with it.
                stated.append(read_count(figure))
        _require_few_turns(max(stated))
        return given

    @field_validator("turns")
    @classmethod
    def _are_not_too_many(cls, turns: Lengths) -> Lengths:
        _require_few_turns(turns.max_tokens)
        return turns


def _require_few_turns(turns: int) -> None:
    if turns > MOST_TURNS:
        message = f"reaches {turns:,} turns, over the limit of {MOST_TURNS:,}"
        raise BadValueError(message, "give fewer, or add max to its quantiles")


class UserCycle(NamedTuple):
    """One user's mean round of thinking and waiting, at the slowest that the limits allow."""

    think_s: float
    slowest_reply_s: float

    @property
    def total_s(self) -> float:
        """Users over their promised requests a second, by Little's law."""
        return self.think_s + self.slowest_reply_s
