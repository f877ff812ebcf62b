"""A class of measured runs, and how well a profile predicted those that its fit had not seen."""

from typing import NamedTuple

from pydantic import Field, NonNegativeInt, PositiveInt

from fleetplan.catalog.gpu import Fabric, Link
from fleetplan.catalog.model import Architecture
from fleetplan.catalog.precision import CacheFormat, WeightFormat
from fleetplan.catalog.speculation import Method
from fleetplan.inputs.section import Section
from fleetplan.units import US_PER_S

FEWEST_PUBLISHED_POINTS = 10
LOADED_REQUESTS = 4  # in flight on one replica; a run with fewer vouches for no pool
NEAR_SATURATION = 0.8  # Published Poisson runs bear the simulated queue out up to here.


class OperatingPoint(NamedTuple):
    """How hard a replica is driven, as it would be if its work came evenly."""

    sequences: float
    """Decoding in one step."""
    output_tokens_per_s: float
    saturation: float
    """Its load over the most that it could carry. 0 in closed loop, where no queue can run away."""


class SharedMargin(Section):
    """The margin that all options share: for the engine, its settings and the user's set-up."""

    light: float = Field(default=0, ge=0)
    """The slow-down of every step at the lightest load."""
    token_us: float = Field(default=0, ge=0)
    """What sampling and streaming a token may take beyond the model's figure."""

    def at(self, point: OperatingPoint) -> float:
        return self.light + self.token_us * point.output_tokens_per_s / US_PER_S


class Reach(Section):
    """The furthest operating points that runs measured."""

    least_budget_tokens: PositiveInt
    least_cache_gib: float = Field(gt=0)
    most_sequences: float = Field(gt=0)
    most_saturation: float = Field(ge=0, le=1)


class Coverage(Section):
    gpus: tuple[str, ...]
    """Those with the chip and links of the one measured."""
    link: Link
    architecture: Architecture
    weights: WeightFormat
    kv_caches: tuple[CacheFormat, ...]
    tp: tuple[PositiveInt, ...]
    pp: PositiveInt = 1
    ep: PositiveInt | None = None
    ranks: PositiveInt | None = None
    """Of data-parallel attention. Both are left out where experts were sliced by TP."""
    fabric: Fabric | None = None
    """Of a replica that spanned nodes."""
    speculation: Method | None = None
    """Runs with drafts speak only for pools that make them by the same method."""
    parameters: PositiveInt | None = None
    """Of the model that you measured. Published classes span models."""
    shortest_input_tokens: PositiveInt
    longest_input_tokens: PositiveInt
    longest_output_tokens: PositiveInt
    points: PositiveInt
    loaded_points: NonNegativeInt
    """Those that served more than a few requests at a time. They alone set the ranges above."""
    margin: float = Field(ge=0)
    """A slow-down of every step. That of a published class is on top of the shared margin."""
    reach: Reach | None = None
    """Left out, it vouches for any operating point."""

    @property
    def is_own(self) -> bool:
        return self.parameters is not None

    @property
    def under_load(self) -> bool:
        """Whether there are enough loaded runs to vouch for a pool."""
        return self.loaded_points >= (1 if self.is_own else FEWEST_PUBLISHED_POINTS)
