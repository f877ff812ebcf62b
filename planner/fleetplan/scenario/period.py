"""One quarter's demand, by band."""

from dataclasses import dataclass, field, replace

from fleetplan.scenario.bands import Band
from fleetplan.scenario.profiles import WEEK
from fleetplan.scenario.users import UserCycle


@dataclass(frozen=True)
class Period:
    """One quarter's demand by band, without headroom."""

    name: str
    peak_rps: dict[str, float]
    mean_rps: dict[str, float | None]
    input_scale: dict[str, float]
    """What the band's prompt lengths are multiplied by."""
    output_scale: dict[str, float]
    fiscal_year: str
    cycles: dict[str, UserCycle] = field(default_factory=dict)
    """Of the bands whose users wait for their replies. Their `peak_rps` is what is promised."""
    busiest_month: dict[str, float] = field(default_factory=dict)
    """Where a forecast has months: the highest of their means, over the quarter's."""
    hours: tuple[int, ...] = tuple(WEEK)
    """Of each week. A level of a quarter has only some, and its rates are theirs."""
    level: int | None = None
    """Its place among the quarter's levels, if it is one."""

    @property
    def share_of_time(self) -> float:
        return len(self.hours) / len(WEEK)

    @property
    def users(self) -> dict[str, float]:
        """They follow from the rates, so whatever scales those scales them."""
        return {band: self.peak_rps[band] * cycle.total_s for band, cycle in self.cycles.items()}

    def busiest_mean_rps(self, band: str) -> float | None:
        mean = self.mean_rps[band]
        return mean and mean * self.busiest_month.get(band, 1)

    def mean_lengths(self, band: Band) -> tuple[float, float]:
        return band.mean_lengths_at(self.input_scale[band.name], self.output_scale[band.name])

    def scaled(self, shares: dict[str, float]) -> "Period":
        """A copy with each band's rates multiplied by its share."""
        return replace(
            self,
            peak_rps={band: rps * shares[band] for band, rps in self.peak_rps.items()},
            mean_rps={band: rps and rps * shares[band] for band, rps in self.mean_rps.items()},
        )

    def share_within(self, other: "Period", band: str) -> float:
        """How much of the band's demand a fleet for the other period is sure to carry."""
        if not self.peak_rps[band]:
            return 1.0
        is_longer = (
            self.input_scale[band] > other.input_scale[band]
            or self.output_scale[band] > other.output_scale[band]
        )
        if is_longer or (band in self.cycles) != (band in other.cycles):
            return 0.0
        shares = [1.0, other.peak_rps[band] / self.peak_rps[band]]
        if band in self.cycles:
            # Those who pause for less may send more than they are promised.
            pauses = min(self.cycles[band].think_s / other.cycles[band].think_s, 1.0)
            shares.append(pauses * other.users[band] / self.users[band])
        return min(shares)
