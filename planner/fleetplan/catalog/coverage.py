"""A class of measured runs, and how well a profile predicted those that its fit had not seen."""

from pydantic import Field, NonNegativeInt, PositiveInt

from fleetplan.catalog.gpu import Link
from fleetplan.catalog.model import Architecture
from fleetplan.catalog.precision import CacheFormat, WeightFormat
from fleetplan.inputs.section import Section

FEWEST_PUBLISHED_POINTS = 10


class Coverage(Section):
    gpus: tuple[str, ...]
    """Those with the chip and links of the one measured."""
    link: Link
    architecture: Architecture
    weights: WeightFormat
    kv_caches: tuple[CacheFormat, ...]
    tp: tuple[PositiveInt, ...]
    pp: PositiveInt = 1
    parameters: PositiveInt | None = None
    """Of the model that you measured. Published classes span models."""
    shortest_input_tokens: PositiveInt
    longest_input_tokens: PositiveInt
    longest_output_tokens: PositiveInt
    points: PositiveInt
    loaded_points: NonNegativeInt
    """Those that served more than a few requests at a time. They alone set the ranges above."""
    margin: float = Field(ge=0)
    """The slow-down of a step at which four in five predictions were no longer too fast."""

    @property
    def is_own(self) -> bool:
        return self.parameters is not None

    @property
    def under_load(self) -> bool:
        """Whether there are enough loaded runs to vouch for a pool."""
        return self.loaded_points >= (1 if self.is_own else FEWEST_PUBLISHED_POINTS)
