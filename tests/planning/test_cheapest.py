"""Plans against exhaustive search, and the ways in which cost must move."""

import itertools
import json
import math
from bisect import bisect_left
from functools import cache

import numpy as np
import pytest

import fleetplan
from fleetplan.capacities.candidates import Candidates
from fleetplan.scenario import periods
from fleetplan.simulation.pass_rule import planner_accepts
from fleetplan.simulation.streams import scaled
from replicas import LLAMA_70B
from small_fleets import CHAT, small_scenario

HOURS = 2190
PAIR = {"name": "pair", "gpu": "h100-sxm", "gpus": 2, "price_per_gpu_hour": 3}
SINGLE = {"name": "single", "gpu": "h100-nvl", "gpus": 1, "price_per_gpu_hour": 2.3}
LONG = {"name": "long", "input_tokens": 8192, "slo": {"percentile": 90, "ttft_ms": 1200}}


def random_scenario(seed, **values):
    random = np.random.default_rng(seed)
    rates = random.uniform([3, 0.5], [22, 4]).round(1)
    bands = {"peak_rps": rates[0]}, LONG | {"peak_rps": rates[1]}
    lose = "node" if seed % 3 else "none"
    settings = {"node_types": [PAIR, SINGLE], "tp": [1, 2], "resilience": {"lose": lose}}
    return small_scenario(*bands, **settings | values)


def passes_under_any_policy(candidate, replicas, load):
    """They are all alike for one replica."""
    pools = candidate.simulated(replicas, load)
    return any(map(planner_accepts, pools if replicas > 1 else pools[:1]))


class Share:
    """The most of its bands' load that so many replicas pass, found by halving when asked."""

    def __init__(self, candidate, replicas, load):
        self.candidate, self.replicas = candidate, replicas
        self.load = tuple(part for part in load if part[0] in candidate.streams)
        # The whole load is on the grid, since a pool may pass that and fail at 1% more.
        steps = np.arange(600, -424, -1) - round(math.log(self.load[0][1], 1.01))
        self.possible = [*1.01**steps, 0] if replicas else [0]  # from the highest down

    def halve(self):
        middle = (len(self.possible) - 1) // 2
        load = scaled(self.load, self.possible[middle])
        passed = passes_under_any_policy(self.candidate, self.replicas, load)
        self.possible = self.possible[: middle + 1] if passed else self.possible[middle + 1 :]


def make_a_whole(shares):
    while sum(s.possible[-1] for s in shares) < 1 <= sum(s.possible[0] for s in shares):
        max(shares, key=lambda share: share.possible[0] - share.possible[-1]).halve()
    return sum(share.possible[-1] for share in shares) >= 1


def cheapest_by_trying_every_fleet(scenario, most_cost):
    """Every filling of every set of nodes, with each size of pool simulated for itself."""
    candidates = Candidates(scenario)
    load = candidates.traffic.load(periods(scenario)[0])
    kinds = list(candidates.for_load(load))
    share_of = cache(lambda candidate, replicas: Share(candidate, replicas, load))

    def fillings(node_type):
        fitting = [candidate for candidate in kinds if candidate.config.node_type is node_type]
        return [
            chosen
            for count in range(1, node_type.gpus + 1)
            for chosen in itertools.combinations_with_replacement(fitting, count)
            if sum(candidate.config.replica.gpus for candidate in chosen) == node_type.gpus
        ]

    def survivors(candidate, nodes):
        counts = [node.count(candidate) for node in nodes]
        return sum(counts) - max(counts) if scenario.resilience.lose == "node" else sum(counts)

    def carries(nodes):
        def serves(*streams):
            pools = dict.fromkeys(c for c in sum(nodes, ()) if set(c.streams) == set(streams))
            return make_a_whole([share_of(pool, survivors(pool, nodes)) for pool in pools])

        streams = [stream for stream, _ in load]
        return serves(*streams) or all(map(serves, streams))

    prices = [t.gpus * t.all_offers[0].price_per_gpu_hour * HOURS for t in scenario.node_types]
    counts = itertools.product(*(range(int(most_cost / price + 1e-9) + 1) for price in prices))
    for numbers in sorted(counts, key=lambda numbers: np.dot(numbers, prices)):
        by_type = (
            itertools.combinations_with_replacement(fillings(node_type), number)
            for node_type, number in zip(scenario.node_types, numbers, strict=True)
        )
        if any(carries(sum(nodes, ())) for nodes in itertools.product(*by_type)):
            return np.dot(numbers, prices)
    return math.inf


@pytest.mark.parametrize("seed", range(6))
def test_both_solvers_plan_what_exhaustive_search_finds(seed):
    scenario = random_scenario(seed)
    plans = [fleetplan.plan(scenario, options=fleetplan.Options(name)) for name in ("highs", "cbc")]
    expected = cheapest_by_trying_every_fleet(scenario, plans[0].cost.total)
    for plan in plans:
        assert plan.status == "optimal"
        assert plan.cost.total == plan.cost.lower_bound == pytest.approx(expected)


@pytest.mark.parametrize("seed", [1, 2])
def test_every_band_passes_with_each_node_removed_in_turn(seed, tmp_path):
    scenario = random_scenario(seed)
    period = fleetplan.plan(scenario).periods[0]
    for layout in period.placement:
        pools = [
            pool.model_dump(mode="json", include={"name", "node_type", "precision", "tp", "bands"})
            | {"replicas": pool.replicas - layout.replicas.get(pool.name, 0)}
            for pool in period.pools
        ]
        (tmp_path / "fleet.json").write_text(json.dumps({"pools": pools}))
        left = fleetplan.verify(scenario, ["resilience.lose=none"], fleet=tmp_path / "fleet.json")
        assert left.passed
        assert {check.band for check in left.checks} == {"chat", "long"}


def test_more_demand_never_costs_less():
    scenario = random_scenario(1, forecast={"quarters": 8, "growth_per_quarter": 0.3})
    plan = fleetplan.plan(scenario)
    costs = [period.cost.total for period in plan.periods]
    assert plan.cost.gap == 0
    assert costs == sorted(costs)
    assert costs[-1] > 2 * costs[0]


def test_a_tighter_slo_never_costs_less():
    costs = [
        fleetplan.plan(small_scenario({"peak_rps": 90, "slo": CHAT["slo"] | {"ttft_ms": ms}})).cost
        for ms in (2000, 300, 120, 90, 75)
    ]
    assert all(a.lower_bound <= b.total for a, b in itertools.pairwise(costs))
    assert costs[-1].total > costs[0].total


@pytest.mark.parametrize(
    ("output_tokens", "limit"),
    [(30, {"itl_ms": 70}), (200, {"itl_ms": 70}), (30, {"tpot_ms": 30}), (60, {"tpot_ms": 22})],
)
def test_no_fixed_token_budget_is_cheaper_where_a_few_long_steps_break_a_limit(
    output_tokens, limit
):
    band = {"peak_rps": 2, "input_tokens": 4000, "output_tokens": output_tokens}
    scenario = small_scenario(band | {"slo": {"percentile": 99, **limit}}, tp=[2], model=LLAMA_70B)
    chosen, *fixed = (
        fleetplan.plan(scenario, [f"engine.max_num_batched_tokens={budget}"]).cost.total
        for budget in ("null", 128, 512, 8192)
    )
    assert chosen <= min(fixed)


def test_a_band_is_split_between_node_types_when_the_cheaper_runs_out():
    scenario = small_scenario({"peak_rps": 120}, node_types=[PAIR | {"max_nodes": 3}, SINGLE])
    period = fleetplan.plan(scenario, ["node_types.single.price_per_gpu_hour=4"]).periods[0]
    assert period.nodes["pair"] == 3
    assert sum(pool.bands["chat"] for pool in period.pools) == pytest.approx(1)
    assert {pool.node_type for pool in period.pools} == {"pair", "single"}


def test_light_bands_share_a_pool():
    plan = fleetplan.plan(small_scenario({"peak_rps": 1}, LONG | {"peak_rps": 0.02}))
    assert [pool.bands for pool in plan.periods[0].pools] == [{"chat": 1, "long": 1}]


@pytest.mark.parametrize("max_nodes", [68, 20])  # just too few for both bands, and for either
def test_a_large_fleet_is_within_one_percent_of_its_bound_and_passes(max_nodes):
    bands = {"peak_rps": 9000}, LONG | {"peak_rps": 1200}
    hgx = PAIR | {"gpus": 8, "max_nodes": max_nodes}
    nvl = SINGLE | {"gpus": 4, "price_per_gpu_hour": 3}
    plan = fleetplan.plan(small_scenario(*bands, node_types=[hgx, nvl]))
    assert plan.periods[0].nodes["pair"] == max_nodes
    assert plan.periods[0].nodes["single"] > 0
    assert plan.cost.lower_bound <= plan.cost.total <= plan.cost.lower_bound * 1.01
    assert fleetplan.verify(plan).passed


def test_the_steps_of_where_the_gpus_go_add_up_and_the_margin_has_its_price():
    band = {"peak_rps": 900, "mean_rps": 300}
    plan = fleetplan.plan(small_scenario(band, headroom={"performance": 0.25}))
    bare = fleetplan.plan(small_scenario(band))
    period = plan.periods[0]
    steps = {step.name: step.gpus for step in period.gpu_steps}
    assert sum(steps.values()) == pytest.approx(2 * period.nodes["pair"])
    assert min(steps.values()) >= 0
    assert steps["peak"] == pytest.approx(2 * steps["mean load"], rel=0.02)
    assert steps["failure cover"] == 2
    assert plan.margin_cost.total == pytest.approx(plan.cost.total - bare.cost.total, abs=1)


@pytest.mark.parametrize("replicas", [3, 5, 11])
def test_no_node_is_lost_to_the_grid_of_loads_or_to_interpolation(replicas):
    """At the highest rate that so many replicas pass, to a tenth of the grid's step."""
    settings = {"node_types": [SINGLE], "resilience": {"lose": "none"}}
    candidates = Candidates(scenario := small_scenario(**settings))
    (candidate,) = candidates.for_load(candidates.traffic.load(periods(scenario)[0]))
    rates = replicas * np.geomspace(1, 30, 3400)

    def fails(rps):
        return not passes_under_any_policy(candidate, replicas, ((candidate.streams[0], rps),))

    most_rps = rates[bisect_left(rates, True, key=fails) - 2]
    assert not fails(most_rps)
    plan = fleetplan.plan(small_scenario({"peak_rps": most_rps}, **settings))
    assert plan.periods[0].nodes == {"single": replicas}
