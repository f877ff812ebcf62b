"""The one-line question of `size`, and the short scenario that it stands for."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from fleetplan.catalog import Model
from fleetplan.catalog.own_gpus import OwnGpu
from fleetplan.inputs.durations import PositiveMilliseconds
from fleetplan.inputs.quantities import Count, Name, PositiveAmount, PositiveCount, Ratio
from fleetplan.inputs.refusal import BadValueError
from fleetplan.inputs.section import Section
from fleetplan.scenario.lengths import Tokens
from fleetplan.scenario.limits import MOST_CV
from fleetplan.scenario.policy import MOST_LOST_AT_ONCE
from fleetplan.scenario.slo import USUAL_TOKENS_PER_SECOND, Percentile, Slo

# In Azure's public chat log of 2023, prompts spread by 0.96 of their mean, replies by 0.77 and
# the gaps between arrivals by 1.09; 99% of either length are within four times its mean.
USUAL_LENGTH_CV = 0.8
USUAL_ARRIVAL_CV = 1
LONGEST_OVER_MEAN = 4
USUAL_TTFT_MS = 1000
MOST_PRECISIONS_SIDE_BY_SIDE = 4


def _split_at_commas(given: object) -> object:
    words = given if isinstance(given, list | tuple) else [given]
    return [name.strip() for word in words for name in str(word).split(",")]


class SizeQuestion(Section):
    """Each key is the flag of its name. One that is None takes the scenario's own default."""

    rps: PositiveAmount
    input_tokens: Tokens
    output_tokens: Tokens
    ttft_ms: PositiveMilliseconds = USUAL_TTFT_MS
    tpot_ms: PositiveMilliseconds | None = None
    tokens_per_second: PositiveAmount = USUAL_TOKENS_PER_SECOND
    percentile: Percentile = Slo.model_fields["percentile"].default
    length_cv: Annotated[Ratio, Field(le=MOST_CV)] = USUAL_LENGTH_CV
    arrival_cv: Ratio = USUAL_ARRIVAL_CV
    mean_rps: PositiveAmount | None = None
    servers_down: Annotated[Count, Field(le=MOST_LOST_AT_ONCE)] = 1
    precision: Annotated[
        tuple[Name, ...],
        Field(max_length=MOST_PRECISIONS_SIDE_BY_SIDE),
        BeforeValidator(_split_at_commas),
    ] = ()
    gpu: OwnGpu | Name | None = None
    gpus_per_server: PositiveCount | None = None
    fabric: Name | None = None
    price_per_gpu_hour: PositiveAmount | None = None
    engine: Name | None = None

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if {"tpot_ms", "tokens_per_second"} <= self.model_fields_set:
            message = "is another way to write --tpot-ms, which is given too"
            raise BadValueError(message, "remove one of the two", ("tokens_per_second",))
        if (self.mean_rps or 0) > self.rps:
            message = f"{self.mean_rps:g} is above the peak of {self.rps:g}"
            raise BadValueError(message, "give the peak as --rps", ("mean_rps",))
        if isinstance(self.gpu, OwnGpu) and not self.price_per_gpu_hour:
            message = "is missing, and no rent is assumed for a card of your own"
            raise BadValueError(message, "give what one costs for an hour", ("price_per_gpu_hour",))
        return self

    def is_assumed(self, *keys: str) -> bool:
        return self.model_fields_set.isdisjoint(keys)

    def scenario_values(self, model: Model) -> dict[str, Any]:
        """All but the model, as a person would write them: no key that says nothing."""
        card = self.gpu if isinstance(self.gpu, OwnGpu) else None
        node = {"gpu": card.name if card else self.gpu, "gpus": self.gpus_per_server}
        node_type = _stated(
            node | {"fabric": self.fabric, "price_per_gpu_hour": self.price_per_gpu_hour}
        )
        down = self.servers_down
        return _stated(
            {
                "engine": self.engine,
                "precisions": list(self.precision) or None,
                "gpus": card and [_stated(card.model_dump(mode="json", exclude_defaults=True))],
                "node_types": [node_type] if node_type else None,
                "bands": [self._band(model)],
                "resilience": {"lose": "node", "count": down} if down else "none",
            }
        )

    def _band(self, model: Model) -> dict[str, Any]:
        slo = {"percentile": self.percentile, "ttft_ms": self.ttft_ms, "tpot_ms": self.tpot_ms}
        speed = None if self.tpot_ms else self.tokens_per_second
        return _stated(
            {
                "peak_rps": self.rps,
                "mean_rps": self.mean_rps,
                "input_tokens": self._lengths(self.input_tokens, model),
                "output_tokens": self._lengths(self.output_tokens, model),
                "arrival_cv": self.arrival_cv,
                "slo": _stated(slo | {"tokens_per_second": speed}),
            }
        )

    def _lengths(self, mean: int, model: Model) -> int | dict[str, float]:
        """The longest prompt and the longest reply together still fit the model's context."""
        room = model.max_context_tokens / (self.input_tokens + self.output_tokens)
        longest = int(mean * min(LONGEST_OVER_MEAN, room))
        if not self.length_cv or longest <= mean:
            return mean
        return {"mean": mean, "cv": self.length_cv, "max": longest}


def _stated(values: dict[str, Any]) -> dict[str, Any]:
    """The values that are not None, with 40 written for 40.0."""
    return {
        key: int(value) if isinstance(value, float) and value.is_integer() else value
        for key, value in values.items()
        if value is not None
    }
