"""Three common ways to size a fleet, on fleetplan's performance model and with its margins.

Each takes its cheapest answer among the scenario's configurations and the usual settings.
The first two are placed as tightly as the failure allows, so that only their sizing is compared.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np

from fleetplan.replay.pool import RunningPool
from fleetplan.scenario import NodeType, Period, Scenario
from fleetplan.simulation.kernel.state import BIN_TOPS_S
from fleetplan.simulation.pass_rule import Stage, fails_alone
from fleetplan.simulation.run_lengths import likely_requests_to_settle, requests_needed
from fleetplan.simulation.sample import Sample
from fleetplan.simulation.samplers import sample_alone, sampler_of
from fleetplan.simulation.tally import limits_of
from trial_fleets import Sized, TrialFleet, lost, on_fewest_nodes
from trial_orders import rent
from trial_pools import (
    LEAST_STEP,
    PILOT_STRIDE,
    STEP,
    Setting,
    Simulator,
    TrialPool,
    configurations,
    fewest,
)

MEAN_HEADROOM = 1.2
MEAN_REQUESTS = 4096  # a mean settles much sooner than a tail
MOST_GPUS = 1024  # in a pool
PLACED = 8  # of the choices that use least, by the price of their GPUs


def fleet_rent(fleet: TrialFleet) -> float:
    return sum(_node_rent(node_type) for node_type, _ in fleet.nodes)


class Baselines:
    """For one quarter of a scenario that only rents."""

    def __init__(self, simulator: Simulator, period: Period) -> None:
        self.scenario, self._simulator, self._period = simulator.scenario, simulator, period
        # By precision, then by band, then by configuration.
        self._pools = [
            [
                [
                    TrialPool(simulator, period, config, (band.name,))
                    for config in configurations(self.scenario, precision.name)
                ]
                for band in self.scenario.bands
            ]
            for precision in self.scenario.precisions
        ]

    def means(self) -> TrialFleet | None:
        """A pool for each band, whose mean latencies keep the limits at 20% more traffic."""
        choices = (
            list(pools)
            for bands in self._pools
            for pools in product(*(list(filter(None, map(_sized_on_means, b))) for b in bands))
        )
        return self._cheapest_placed(choices)

    def additive(self) -> TrialFleet | None:
        """As in Melange: a band loads a replica by its rate over what one replica carries of it
        alone, and the loads of the bands on a configuration add up."""
        choices = (pools for bands in self._pools for pools in self._additive_choices(bands))
        return self._cheapest_placed(choices)

    def spare_nodes(self) -> TrialFleet | None:
        """One configuration. Each band has its own nodes, sized by the planner's rule, and one
        spare for each failure."""
        best = None
        for pools in (pools for bands in self._pools for pools in zip(*bands, strict=True)):
            best = (
                _with_spares(self.scenario, pools, fleet_rent(best) if best else math.inf) or best
            )
        return best

    def _additive_choices(self, bands: list[list[TrialPool]]) -> Iterator[list[Sized]]:
        """Every way to give each band a configuration, with some band's best setting."""
        options = [[] for _ in bands]
        for pools in zip(*bands, strict=True):
            settings = {_best_setting_alone(pool) for pool in pools if _is_usable(pool)} - {None}
            for setting in sorted(settings):
                for pool, of_band in zip(pools, options, strict=True):
                    if setting in pool.by_setting and (multiple := _multiple_alone(pool, setting)):
                        of_band.append((pool, setting, 1 / multiple))
        for choice in product(*options):
            shared = defaultdict(list)
            for pool, setting, replicas in choice:
                shared[pool.config, setting].append((pool.group[0], replicas))
            sized = []
            for (config, setting), parts in shared.items():
                group, replicas = zip(*parts, strict=True)
                running = self._simulator.start(self._period, config, group, setting)
                sized.append(Sized(running, math.ceil(sum(replicas))))
            if all(running.setup.fit.fits for running, *_ in sized):
                yield sized

    def _cheapest_placed(self, choices: Iterator[list[Sized]]) -> TrialFleet | None:
        likeliest = sorted(choices, key=partial(_least_cost, self.scenario))[:PLACED]
        fleets = (on_fewest_nodes(self.scenario, pools) for pools in likeliest)
        return min(fleets, key=fleet_rent, default=None)


def _least_cost(scenario: Scenario, pools: list[Sized]) -> tuple[float, int]:
    """In whole nodes, however they are packed; and then the GPUs."""
    gpus: dict[str, int] = defaultdict(int)
    for pool, alive, _ in pools:
        gpus[pool.spec.node_type] += (alive + lost(scenario, "gpu")) * pool.spec.tp
    used = (node_type for node_type in scenario.node_types if node_type.name in gpus)
    spares = lost(scenario, "node")
    cost = sum(_node_rent(t) * (math.ceil(gpus[t.name] / t.gpus) + spares) for t in used)
    return cost, sum(gpus.values())


def _is_usable(pool: TrialPool) -> bool:
    """Whether its band keeps its limits on an idle replica, with some setting."""
    return not all(
        fails_alone(p.setup.simulated.idle, p.load[0][0]) for p in pool.by_setting.values()
    )


def _ceiling(pool: TrialPool) -> float:
    """One replica carries no higher multiple of the band."""
    return max(running.simulated(1).ceiling for running in pool.by_setting.values())


def _steps_alone(pool: TrialPool) -> range:
    top = math.ceil(math.log(_ceiling(pool), STEP))
    return range(top + LEAST_STEP, top + 1, PILOT_STRIDE)


def _best_setting_alone(pool: TrialPool) -> Setting | None:
    """That with which one replica passes the highest load, by pilots."""
    steps = _steps_alone(pool)
    return pool.highest_step(1, steps, steps.stop, Stage.PILOT)[1]


def _multiple_alone(pool: TrialPool, setting: Setting) -> float:
    """Of its band, that one replica carries."""
    steps = _steps_alone(pool)
    bound, _ = pool.highest_step(1, steps, steps.stop, Stage.PILOT, [setting])
    finer = range(steps.start, bound + steps.step, 2)
    step, found = pool.highest_step(1, finer, bound, Stage.FULL, [setting])
    return STEP**step if found else 0.0


def _sized_on_means(pool: TrialPool) -> Sized | None:
    best = None
    for running in pool.by_setting.values():
        if not _means_hold(sample_alone(running.setup.simulated.idle, running.load[0][0])):
            continue
        most = best.alive - 1 if best else MOST_GPUS // pool.config.tp
        guess = most if best else round(MEAN_HEADROOM / _ceiling(pool))
        if alive := fewest(partial(_serves_on_means, running), most, guess):
            best = Sized(running, alive)
    return best


def _serves_on_means(running: RunningPool, replicas: int) -> bool:
    pool = running.simulated(replicas).scaled(MEAN_HEADROOM)
    count = max(MEAN_REQUESTS, likely_requests_to_settle(pool.load) / 2)
    sample = sampler_of(pool, seed=0).sample(count / requests_needed(pool.load))
    return not sample.queue_grows and _means_hold(sample)


def _means_hold(sample: Sample) -> bool:
    limits = limits_of(sample.load[0][0].band)
    latencies = (limit for limit in limits if limit.metric != "error_rate")
    return all(_mean(sample, limit.metric) <= limit.value for limit in latencies)


def _mean(sample: Sample, metric: str) -> float:
    if metric == "itl_ms":
        return 1000 * float(np.average(BIN_TOPS_S[:-1], weights=sample.gap_counts(0).sum(0)[:-1]))
    return float(np.nanmean(sample.values(0, metric)))


def _with_spares(
    scenario: Scenario, pools: tuple[TrialPool, ...], below_cost: float
) -> TrialFleet | None:
    node_type, _, tp = pools[0].config
    per_node = node_type.gpus // tp
    spares = lost(scenario, "node") + lost(scenario, "gpu")
    affordable = int(min(below_cost / _node_rent(node_type) - 1e-6, MOST_GPUS / node_type.gpus))
    sized, placed = [], []
    for number, pool in enumerate(pools):
        if not _is_usable(pool):
            return None
        most = affordable - len(placed) - spares - (len(pools) - number - 1) * (1 + spares)
        guess = math.ceil(1 / _ceiling(pool) / per_node)
        if not (nodes := fewest(lambda n, pool=pool: pool.carrier(n * per_node), most, guess)):
            return None
        sized.append(Sized(pool.carrier(nodes * per_node), nodes * per_node))
        placed += [(node_type, {number: per_node})] * (nodes + spares)
    return TrialFleet(sized, placed)


def _node_rent(node_type: NodeType) -> float:
    return rent(node_type, node_type.price_per_gpu_hour)
