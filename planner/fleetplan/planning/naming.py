"""Writing a solved fleet down: pools get names and shares, and idle nodes a layout."""

from collections import Counter
from collections.abc import Hashable, Mapping

from fleetplan.plans.fleet import Layout, PoolSpec
from fleetplan.pools.capacities import curve_of
from fleetplan.simulation.server import UNLIMITED
from fleetplan_solvers.fleet import ChosenPool, Fleet

SHARE_DIGITS = 4
BANDS_IN_A_NAME = 3


class PoolNames:
    """A pool keeps its name from quarter to quarter."""

    def __init__(self) -> None:
        self._names: dict[Hashable, str] = {}
        self._stems: Counter[str] = Counter()

    def of(self, pool: ChosenPool) -> str:
        key = curve_of(pool).kind.identity, frozenset(pool.option.demands)
        if key not in self._names:
            bands = list(dict.fromkeys(s.band.name for s in curve_of(pool).kind.streams))
            stem = "+".join(bands) if len(bands) <= BANDS_IN_A_NAME else "shared"
            self._stems[stem] += 1
            self._names[key] = f"{stem}-{self._stems[stem]}"
        return self._names[key]


def write_pools(fleet: Fleet, names: PoolNames) -> list[PoolSpec]:
    """A band is split between its pools in proportion to what they can carry."""
    carried: Counter[str] = Counter()
    for pool in fleet.pools:
        carried.update(dict.fromkeys(pool.option.demands, curve_of(pool).share(pool.alive)))
    dealt: Counter[str] = Counter()
    specs = []
    for pool in fleet.pools:
        demand = pool.option.demands[0]
        before = round(dealt[demand], SHARE_DIGITS)
        dealt.update({demand: curve_of(pool).share(pool.alive) / carried[demand]})
        share = round(round(dealt[demand], SHARE_DIGITS) - before, SHARE_DIGITS)
        specs.append(_spec(pool, names.of(pool), share))
    return specs


def write_placement(fleet: Fleet, names: PoolNames, nodes: Mapping[str, int]) -> list[Layout]:
    """`nodes` are all that are paid for."""
    name_of = {pool.option.key: names.of(pool) for pool in fleet.pools}
    layouts = [
        Layout(
            node_type=layout.node_kind,
            count=layout.count,
            replicas={name_of[key]: count for key, count in layout.replicas.items()},
            zone=layout.zone,
        )
        for layout in fleet.layouts
        if layout.replicas
    ]
    for name, count in nodes.items():
        if idle := count - sum(layout.count for layout in layouts if layout.node_type == name):
            layouts.append(Layout(node_type=name, count=idle, replicas={}))
    return layouts


def _spec(pool: ChosenPool, name: str, share: float) -> PoolSpec:
    kind = curve_of(pool).kind
    ranges: dict[str, tuple[int, int]] = {}
    for stream in kind.streams:
        least, most = stream.input_range or (1, UNLIMITED)
        known = ranges.get(stream.band.name, (least, most))
        ranges[stream.band.name] = min(least, known[0]), max(most, known[1])
    return PoolSpec(
        name=name,
        node_type=kind.config.node_type.name,
        precision=kind.config.precision,
        tp=kind.config.replica.tp,
        pp=kind.config.replica.pp,
        replicas=pool.replicas,
        bands=dict.fromkeys(ranges, share),
        input_ranges={band: ends for band, ends in ranges.items() if ends != (1, UNLIMITED)},
        engine_args=curve_of(pool).setup(pool.alive).args,
    )
