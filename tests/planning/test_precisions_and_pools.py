"""The quality gate, several precisions or models on one fleet, and ties. Rates are stated."""

import pytest

from fleetplan import plan
from fleetplan.reports.precisions import alternative_words
from order_cases import RENT, node, planned
from small_fleets import small_scenario, write_fleet

OTHER_MODEL = "Qwen/Qwen2.5-7B-Instruct"


def band(name, peak_rps, rates, **values):
    measured = [
        {"node_type": "sxm", "precision": precision, "tp": 1, "rps_per_replica": rps}
        for precision, rps in rates.items()
    ]
    return {"name": name, "peak_rps": peak_rps, "measured": measured, **values}


def scenario_of(*bands, quality=None, gpus=1, **values):
    precisions = ["fp16", {"name": "fp8", "weights": "fp8", "quality": quality}]
    defaults = {"precisions": precisions, "resilience": {"lose": "none"}}
    return small_scenario(*bands, node_types=[node(RENT, gpus=gpus)], **defaults | values)


def precisions(made):
    return {band: pool.precision for pool in made.periods[0].pools for band in pool.bands}


@pytest.mark.parametrize(
    ("quality", "cost", "verdict"),
    [
        (0.99, 6000, "chosen"),
        (0.98, 12000, "chat needs a quality of 0.99, and fp8 has 0.98"),
        (None, 12000, "chat needs a quality of 0.99, and fp8 states no quality"),
    ],
)
@pytest.mark.parametrize("own_list", [None, ["fp16", "fp8"]])
def test_a_precision_serves_only_if_its_stated_quality_is_enough(quality, cost, verdict, own_list):
    chat = band("chat", 20, {"fp16": 5, "fp8": 10}, min_quality=0.99, precisions=own_list)
    made = plan(scenario_of(chat, quality=quality))
    assert (made.cost.total, alternative_words(made, made.alternatives[1])[2]) == (cost, verdict)


def test_with_no_precision_good_enough_there_is_no_fleet():
    made = plan(scenario_of(band("chat", 20, {"fp8": 10}, min_quality=0.9), precisions=["fp8"]))
    assert made.reasons == ("fp8: chat needs a quality of 0.9, and fp8 states no quality",)


@pytest.mark.parametrize(("mix", "lax", "nodes"), [(False, "fp16", 6), (True, "fp8", 4)])
def test_bands_differ_in_precision_only_when_they_may(mix, lax, nodes):
    rates = {"fp16": 5, "fp8": 10}
    bands = band("strict", 10, rates, min_quality=0.99), band("lax", 20, rates, model=OTHER_MODEL)
    made = plan(scenario_of(*bands, quality=0.98, mix_precisions=mix))
    assert precisions(made) == {"strict": "fp16", "lax": lax}
    assert made.periods[0].nodes == {"sxm": nodes}


def test_two_models_share_nodes_and_their_spare():
    """Each needs two replicas alive. Apart, that is two nodes each; together, three in all."""
    bands = band("chat", 20, {"fp8": 10}), band("other", 20, {"fp8": 10}, model=OTHER_MODEL)
    made = plan(scenario_of(*bands, gpus=2, precisions=["fp8"], resilience={"lose": "node"}))
    [period] = made.periods
    [layout] = period.placement
    assert (layout.count, list(layout.replicas.values())) == (3, [1, 1])
    assert {pool.model for pool in period.pools if "other" in pool.bands} == {OTHER_MODEL}
    assert [band_cost.cost for band_cost in period.band_costs.values()] == [4500, 4500]


def test_of_equally_cheap_precisions_todays_is_kept_or_else_the_leanest(tmp_path):
    chat = band("chat", 10, {"fp16": 5, "fp8": 10})
    assert precisions(plan(scenario_of(chat, gpus=2))) == {"chat": "fp8"}
    today = str(write_fleet(tmp_path, scenario_of(chat), 2, precision="fp16"))
    assert precisions(plan(scenario_of(chat, gpus=2, current_fleet=today))) == {"chat": "fp16"}


@pytest.mark.parametrize("offers", [[RENT], [RENT, RENT | {"name": "again"}]])
@pytest.mark.parametrize("today", ["sxm", "nvl"])
def test_of_equally_cheap_node_types_todays_is_kept(tmp_path, today, offers):
    nodes = node(*offers), node(*offers, name="nvl")
    fleet = write_fleet(tmp_path, small_scenario(), 1, node_type=today)
    made = planned([5, 6, 4], *nodes, current_fleet=str(fleet))
    assert [period.nodes for period in made.periods] == [{today: 1}] * 3


def test_a_pool_is_kept_from_quarter_to_quarter_while_that_is_free():
    """Only sxm carries the first quarter on one node, and it cannot be had in the last."""
    gone = RENT | {"changes": [{"period": "2027Q4", "max_nodes": 0}]}
    made = planned([10, 5, 12, 5], node(RENT, name="nvl"), node(gone))
    assert [period.nodes for period in made.periods] == [
        {"sxm": 1},
        {"sxm": 1},
        {"sxm": 2},
        {"nvl": 1},
    ]
