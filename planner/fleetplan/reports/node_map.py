"""Which replicas stand on which nodes, for drawing."""

from dataclasses import dataclass
from itertools import cycle
from typing import NamedTuple

from fleetplan.plans.drafts import draft_tokens
from fleetplan.plans.fleet import Layout, Pool
from fleetplan.plans.plan import Plan, PlannedPeriod
from fleetplan.replica import Parallelism
from fleetplan.reports.day_words import brief_hours
from fleetplan.reports.formats import Table, whole
from fleetplan.reports.phrases import gpu_words, replica_words, serves_words
from fleetplan.reports.speculation import drafts_words

COLOURS = ("blue", "orange", "green", "pink", "sky", "yellow", "red")
LETTERS = 26
POOL_HEADINGS = (
    "Pool",
    "Serves",
    "Each replica",
    "Routing",
    "Limited by",
    ">Replicas",
    ">After a failure",
)


class Key(NamedTuple):
    """A pool's mark. Colours repeat, and letters do not."""

    pool: str
    letter: str
    colour: str


class Slot(NamedTuple):
    key: Key | None  # None for free GPUs
    gpus: int


@dataclass(frozen=True)
class NodeRow:
    layout: Layout
    board: str
    width: float
    """In per cent of the largest node type."""
    slots: list[Slot]


@dataclass(frozen=True)
class NodeMap:
    period: PlannedPeriod
    when: str
    """Empty unless it is of one level."""
    rows: list[NodeRow]
    pools: Table


def node_maps(plan: Plan) -> list[NodeMap]:
    """The maps of the first quarter with demand, and of the largest if that is another."""
    busy = [period for period in plan.periods if period.pools]
    if not busy:
        return []
    quarters = {
        quarter.period: quarter
        for quarter in (busy[0], max(busy, key=lambda period: period.gpus_used))
    }
    shown = [level for quarter in quarters.values() for level in _levels_shown(quarter)]
    names = dict.fromkeys(pool.name for period in shown for pool in period.pools)
    keys = {
        name: Key(name, _letters(number), colour)
        for number, (name, colour) in enumerate(zip(names, cycle(COLOURS)))
    }
    return [
        NodeMap(
            period,
            "".join(f", {brief_hours(level.hours)}" for level in period.levels),
            [_row(plan, period, layout, keys) for layout in period.placement if layout.count],
            Table(POOL_HEADINGS, [_pool_row(pool, keys[pool.name]) for pool in period.pools]),
        )
        for period in shown
    ]


def _levels_shown(period: PlannedPeriod) -> list[PlannedPeriod]:
    """The one with the most nodes, and then any that has a pool which is not yet shown."""
    shown: list[PlannedPeriod] = []
    for level in sorted(period.by_level, key=lambda level: level.pools != period.pools):
        if {pool.name for pool in level.pools} - {
            pool.name for earlier in shown for pool in earlier.pools
        }:
            shown.append(level)
    return shown


def _row(plan: Plan, period: PlannedPeriod, layout: Layout, keys: dict[str, Key]) -> NodeRow:
    types = {node_type.name: node_type for node_type in plan.scenario.node_types}
    node = types[layout.node_type]
    slots = [
        Slot(keys[pool.name], min(pool.replica_gpus, node.gpus))
        for pool in period.pools
        for _ in range(layout.replicas.get(pool.name, 0))
    ]
    if free := node.gpus - sum(slot.gpus for slot in slots):
        slots.append(Slot(None, free))
    widest = max(types[name].gpus for quarter in (*plan.periods, period) for name in quarter.nodes)
    return NodeRow(layout, gpu_words(node), 100 * node.gpus / widest, slots)


def _pool_row(pool: Pool, key: Key) -> list[str]:
    drafts = f", {drafts_words(pool)}" if draft_tokens(pool) else ""
    return [
        f"{key.letter}: {pool.name}",
        serves_words(pool),
        f"{_replica_words(pool)}, {pool.precision}{drafts}",
        pool.routing_policy,
        pool.limited_by or "",
        whole(pool.replicas),
        whole(pool.replicas_alive) if pool.replicas_alive < pool.replicas else "",
    ]


def _replica_words(pool: Pool) -> str:
    words = f"{replica_words(pool.replica_gpus, pool.nodes_per_replica)} of {pool.node_type}"
    return words if pool.parallelism == Parallelism(pool.tp) else f"{words}, {pool.parallelism}"


def _letters(number: int) -> str:
    earlier, last = divmod(number, LETTERS)
    return (_letters(earlier - 1) if earlier else "") + chr(ord("A") + last)
