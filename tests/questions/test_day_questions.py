"""The questions hold at every level of a day, and never take hourly nodes for held ones."""

import pytest
import yaml

import fleetplan
from day_cases import DAYS, OFFICE, band, day_scenario, hourly, planned_day, quarterly
from fleetplan.reports.screens.capacity import show_capacity
from shown import in_one_line

CHAT = band("chat", peak_rps=100, profile=OFFICE)  # 2, 10 and 5 nodes, for 8 hours each
# Simulated, so that a pool's room is found by loading it.
BY_DAY, BY_NIGHT = [0.1] * 12 + [1] * 12, [1] * 12 + [0.1] * 12
APART = [
    {"name": "chat", "peak_rps": 30, "profile": BY_DAY},
    {"name": "docs", "peak_rps": 2, "profile": BY_NIGHT, "input_tokens": 4000},
]


@pytest.fixture(scope="module")
def day():
    return planned_day([CHAT], quarterly(1.5), hourly(3))


def at_level(bands, hour):
    return [
        band | {"peak_rps": band["peak_rps"] * band["profile"][hour], "profile": None}
        for band in bands
    ]


def test_a_fleet_carries_what_its_tightest_hours_allow(tmp_path):
    pools = [
        {"name": name, "node_type": "sxm", "precision": "fp8", "tp": 1, "replicas": replicas}
        | {"bands": {name: 1}}
        for name, replicas in (("chat", 3), ("docs", 1))
    ]
    (fleet := tmp_path / "fleet.yaml").write_text(yaml.safe_dump({"pools": pools}))

    def carried(bands):
        return fleetplan.capacity(day_scenario(bands, quarterly(1)), fleet=fleet)

    night, noon = (carried(at_level(APART, hour)).multiple for hour in (0, 12))
    whole = carried(APART)
    assert whole.multiple == min(night, noon) < max(night, noon)
    assert {pool.pool: pool.multiple for pool in whole.healthy.pools} == {
        "chat": noon,
        "docs": night,
    }


def test_nodes_in_hand_are_arranged_for_each_level():
    """The two peaks do not meet, so each band has both nodes in its own hours."""
    bands = [
        band("chat", peak_rps=10, profile=[0] * 12 + [1] * 12),
        band("docs", peak_rps=10, profile=[1] * 12 + [0] * 12),
    ]
    result = fleetplan.capacity(day_scenario(bands, node={"holdings": [{"count": 2}]}))
    assert [[pool.replicas for pool in level.fleet.pools] for level in result.levels] == [[2], [2]]
    assert not result.reasons


def test_a_budget_pays_for_hourly_nodes_only_while_they_run(capsys):
    budget = 2 * 17 * 8 * DAYS * 3
    result = fleetplan.capacity(day_scenario([CHAT], hourly(3)), budget=budget)
    assert [level.fleet.nodes["sxm"] for level in result.levels] == [20, 10, 4]
    assert result.cash <= budget * (1 + 1e-9)
    show_capacity(result)
    assert "rent up to 20 sxm (burst) by the hour" in in_one_line(capsys.readouterr().out)


def test_a_plan_grows_only_as_far_as_every_level_can():
    """The peak leaves half a node free, and the other hours none."""
    plan = planned_day([band("chat", peak_rps=25, profile=[25] * 12 + [20] * 12)], hourly(3))
    result, explained = fleetplan.capacity(plan), fleetplan.explain(plan)
    assert [pool.level for pool in result.healthy.pools] == [1]
    assert explained.growth.as_deployed == pytest.approx(result.multiple - 1)
    assert explained.hourly_nodes == {"sxm": 3}


def test_offers_are_compared_on_what_the_hours_cost(day, cli, tmp_path):
    fleetplan.write_plan(day, tmp_path)
    result = fleetplan.compare(day.scenario, by="offer")
    options = {option.name: option for option in result.options}
    assert options["burst"].mean_gpus == pytest.approx(17 / 3)
    (price,) = (price for found in result.break_even for price in found.prices)
    assert price.break_even == pytest.approx(1.5 * 10 * 3 / 17, rel=0.01)
    shown = in_one_line(cli("compare", "plan.json", "--by", "offer").out)
    assert "by the hour" in shown


def test_a_case_counts_node_hours(day):
    result = fleetplan.compare(day.scenario, cases=["bands.chat.peak_rps=110"])
    # The night's third node is in the base, and the evening's sixth joins it.
    assert result.options[1].case.cause.endswith("It rents 1 more sxm (base).")
    cheaper = fleetplan.compare(day.scenario, cases=["node_types.sxm.offers.burst.max_nodes=3"])
    assert f"{2 * 8 * DAYS:,.0f} fewer node-hours of hourly sxm" in cheaper.options[1].case.cause
