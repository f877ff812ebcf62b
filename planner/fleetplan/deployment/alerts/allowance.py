"""How many misses a pool's bands allow together. No metric says which band a request is of."""

import math
from dataclasses import dataclass

from fleetplan.deployment.alerts.watched_pool import SIGMAS, WatchedPool
from fleetplan.simulation.logbook import ALLOWED_MISSES_IN_A_WINDOW
from fleetplan.simulation.streams import Stream
from fleetplan.units import SECONDS_PER_MINUTE

LEAST_MISSES = ALLOWED_MISSES_IN_A_WINDOW  # An alert judges as a plan judges a log.
SHORTEST_MINUTES = 5
LONGEST_MINUTES = 60


@dataclass(frozen=True)
class Allowance:
    watched: WatchedPool
    shares: dict[Stream, float]
    """The share of each band that may miss. It is 1 for a band with no such limit."""

    @property
    def distinct_shares(self) -> list[float]:
        """From the strictest up, without those of the bands that have no limit."""
        return sorted({share for share in self.shares.values() if share < 1})

    @property
    def unlimited(self) -> list[Stream]:
        return [stream for stream, share in self.shares.items() if share >= 1]

    @property
    def minutes(self) -> int:
        """A window long enough, at the peak, to hold the fewest misses that are judged."""
        rates = self.watched.peak_rates
        per_s = sum(
            min(share, self.distinct_shares[-1]) * rates[s] for s, share in self.shares.items()
        )
        needed = LEAST_MISSES / (per_s * SECONDS_PER_MINUTE) if per_s else LONGEST_MINUTES
        return min(max(math.ceil(needed), SHORTEST_MINUTES), LONGEST_MINUTES)

    def words(self, miss: str) -> str:
        is_mixed = len(set(self.shares.values())) > 1
        beyond = ", besides all that its looser bands may add at their peak" if is_mixed else ""
        return f"{100 * self.distinct_shares[0]:g}% {miss}{beyond}"

    def exceeded(self, misses: str, total: str) -> str:
        """A query that no mix of bands can fire while each is within its peak and its limit.

        Any one share of all requests, plus the excess of the looser bands at their peak, is as much
        as is allowed or more. The least of those sums is exact.
        """
        sums = (f"{common:g} * {total}{self._excess(common)}" for common in self.distinct_shares)
        tests = " or ".join(f"{misses} > {allowed}" for allowed in sums)
        return f"({tests}) and {misses} >= {LEAST_MISSES}"

    def unseen_words(self, streams: list[Stream]) -> str:
        """The share of each that may miss with no alert, at the peak, if no other band misses."""
        rates = self.watched.peak_rates
        allowed_per_s = sum(share * rates[stream] for stream, share in self.shares.items())
        unseen = {s.band.name: min(allowed_per_s / rates[s], 1) for s in streams if rates[s]}
        return " or ".join(f"{100 * share:.3g}% of {name}" for name, share in unseen.items())

    def _excess(self, common: float) -> str:
        """A term for what the looser bands may miss at their peak, beyond a common share."""
        looser = {stream: share - common for stream, share in self.shares.items() if share > common}
        most = sum(more * self._most_requests(stream) for stream, more in looser.items())
        return f" + {math.ceil(most)}" if looser else ""

    def _most_requests(self, stream: Stream) -> float:
        count = self.watched.peak_rates[stream] * self.minutes * SECONDS_PER_MINUTE
        return count + SIGMAS * stream.band.arrival_cv * math.sqrt(count * stream.band.samples)
