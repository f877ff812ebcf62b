"""The format of a fleet file, which is written by hand or copied from a plan."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from fleetplan.inputs.quantities import Count, Name, Share
from fleetplan.inputs.section import Section
from fleetplan.plans.fleet import Layout, Pool, PoolSpec
from fleetplan.plans.plan import PlannedPeriod

SHARE_ROUNDING = 0.011  # thirds may be written 0.33 or 0.34


def _accept_names(given: object) -> object:
    names = [given] if isinstance(given, str) else given
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        return dict.fromkeys(names)
    return given


def _without(given: Any, derived: set[str]) -> Any:
    """What a plan works out is ignored, so that one of its periods is a fleet file."""
    return (
        {k: v for k, v in given.items() if k not in derived} if isinstance(given, dict) else given
    )


class WrittenPool(PoolSpec):
    name: Name | None = None  # type: ignore[assignment]
    bands: Annotated[  # type: ignore[assignment]
        dict[Name, Share | None], BeforeValidator(_accept_names), Field(min_length=1)
    ]
    """Shares by band, or only the bands' names."""

    @model_validator(mode="before")
    @classmethod
    def _ignore_results(cls, given: Any) -> Any:
        return _without(given, set(Pool.model_fields) - set(cls.model_fields))


class FleetFile(Section):
    format: Literal["fleetplan.fleet/1"] = "fleetplan.fleet/1"
    period: Name | None = None
    """The quarter whose demand it is for."""
    pools: tuple[WrittenPool, ...]
    nodes: dict[Name, Count] | None = None
    placement: tuple[Layout, ...] | None = None

    @model_validator(mode="before")
    @classmethod
    def _ignore_results(cls, given: Any) -> Any:
        return _without(given, set(PlannedPeriod.model_fields) - set(cls.model_fields))


def fleet_of(period: PlannedPeriod) -> FleetFile:
    return FleetFile.model_validate(period.model_dump(exclude={"checks"}))
