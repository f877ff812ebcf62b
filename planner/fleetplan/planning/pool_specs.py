"""Writing a solved fleet down: pools get names and shares, and idle nodes a layout."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from string import ascii_lowercase

from fleetplan.capacities.candidate import Candidate
from fleetplan.capacities.pools import LoadedPool
from fleetplan.capacities.setup import Setup
from fleetplan.planning.families import Family
from fleetplan.plans.fleet import Layout, PoolSpec, pool_stem
from fleetplan.search.goal import candidates_in
from fleetplan.search.state import ChosenFleet
from fleetplan.simulation.kernel.server import UNLIMITED

SHARE_DIGITS = 4  # after the point
DIGITS_OF_A_SMALL_SHARE = 3  # from its first that is not 0
BANDS_IN_A_NAME = 3  # A pool of more is called "shared".


class PoolNames:
    """A pool keeps its name from quarter to quarter."""

    def __init__(self, families: Sequence[Family] = ()) -> None:
        self._widest = {(f.quarter, pool.candidate): f.widest for f in families for pool in f.pools}
        self._names: dict[Hashable, str] = {}
        self._stems: Counter[str] = Counter()
        self._setups: dict[tuple[str, str], list[object]] = defaultdict(list)

    def of(self, candidate: Candidate, setup: Setup, quarter: str) -> str:
        """With other engine arguments at another level of a quarter, it is another pool."""
        name = self._name(self._widest.get((quarter, candidate), candidate))
        settings = setup.settings
        if settings not in (known := self._setups[quarter, name]):
            known.append(settings)
        return f"{name}{ascii_lowercase[number]}" if (number := known.index(settings)) else name

    def _name(self, candidate: Candidate) -> str:
        key = candidate.identity, frozenset(candidate.stream_names)
        if key not in self._names:
            bands = list(dict.fromkeys(s.band.name for s in candidate.streams))
            stem = pool_stem(bands if len(bands) <= BANDS_IN_A_NAME else ["shared"])
            self._stems[stem] += 1
            self._names[key] = f"{stem}-{self._stems[stem]}"
        return self._names[key]


def write_pools(chosen: ChosenFleet, setups: Iterable[Setup], names: PoolNames) -> list[PoolSpec]:
    pools = chosen.pools
    shares = rounded_shares([(pool.candidate.stream_names[0], pool.share) for pool in pools])
    columns = zip(pools, setups, chosen.fleet.pools, shares, strict=True)
    return [
        _spec(
            pool, names.of(pool.candidate, setup, chosen.period.name), placed.replicas, share, setup
        )
        for pool, setup, placed, share in columns
    ]


def rounded_shares(shares: list[tuple[str, float]]) -> Iterator[float]:
    """Each demand's still sum to 1, and the smallest is neither lost nor much enlarged."""
    smallest = min((share for _, share in shares), default=1)
    digits = max(SHARE_DIGITS, DIGITS_OF_A_SMALL_SHARE - 1 - math.floor(math.log10(smallest)))
    dealt: Counter[str] = Counter()
    for demand, share in shares:
        before = round(dealt[demand], digits)
        dealt.update({demand: share})
        yield round(round(dealt[demand], digits) - before, digits)


def write_placement(chosen: ChosenFleet, specs: Sequence[PoolSpec]) -> list[Layout]:
    named = zip(candidates_in(chosen.fleet), specs, strict=True)
    name_of: dict[Hashable, str] = {candidate: spec.name for candidate, spec in named}
    layouts = [
        Layout(
            node_type=layout.node_kind,
            count=layout.count,
            replicas={name_of[key]: count for key, count in layout.replicas.items()},
            zone=layout.zone,
            nodes_per_replica=layout.nodes_per_replica,
        )
        for layout in chosen.fleet.layouts
        if layout.replicas
    ]
    for name, count in chosen.nodes.items():
        if idle := count - sum(layout.count for layout in layouts if layout.node_type == name):
            layouts.append(Layout(node_type=name, count=idle, replicas={}))
    return layouts


def _spec(pool: LoadedPool, name: str, replicas: int, share: float, setup: Setup) -> PoolSpec:
    candidate = pool.candidate
    ranges: dict[str, tuple[int, int]] = {}
    for stream in candidate.streams:
        least, most = stream.input_range or (1, UNLIMITED)
        known = ranges.get(stream.band.name, (least, most))
        ranges[stream.band.name] = min(least, known[0]), max(most, known[1])
    return PoolSpec(
        name=name,
        node_type=candidate.node_type,
        precision=candidate.config.precision,
        **candidate.config.replica.parallelism._asdict(),
        replicas=replicas,
        bands=dict.fromkeys(ranges, share),
        input_ranges={band: ends for band, ends in ranges.items() if ends != (1, UNLIMITED)},
        engine_args=setup.args,
        routing_policy=setup.policy,
    )
