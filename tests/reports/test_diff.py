import json

import pytest

import fleetplan
from fleetplan.loading import revise_scenario


def changed(model, **values):
    return model.model_copy(update=values)


def revised(plan, *overrides):
    return changed(plan, scenario=revise_scenario(plan.scenario, overrides))


def lines(changes):
    return [
        (change.action, change.period, change.what, change.before, change.after)
        for change in changes
    ]


def test_a_plan_does_not_differ_from_itself(plan, folder, cli):
    assert cli("diff", folder / "plan.json", folder / "plan.json").out.startswith("No changes")
    outcome = cli("diff", folder / "plan.json", folder / "plan.json", "--json")
    assert outcome.code == 0 and json.loads(outcome.out)["changed"] is False


def test_inputs_are_named_by_keys_that_set_takes_back(plan):
    overrides = {
        "node_types.hgx.offers.purchase.lead_quarters": 1,
        "bands.chat.peak_rps": 50,
        "bands.chat.slo.0.ttft_ms": 200,
        "site.max_nodes": 9,
    }
    new = revised(plan, *(f"{key}={value}" for key, value in overrides.items()))
    inputs = fleetplan.diff(plan, new).inputs
    assert {change.what: change.after for change in inputs} == overrides
    assert [change.action for change in inputs] == ["change", "change", "change", "add"]


def test_order_is_no_change_and_another_model_is_one(plan):
    turned = changed(plan, scenario=changed(plan.scenario, bands=plan.scenario.bands[::-1]))
    assert not fleetplan.diff(plan, turned).changed
    other = revised(plan, "model=meta-llama/Llama-3.3-70B-Instruct")
    assert [change.what for change in fleetplan.diff(plan, other).inputs] == ["model"]


def test_pools_are_matched_by_what_they_are_and_not_by_name(plan):
    first = plan.periods[0]
    one, other = first.pools
    pools = [changed(one, name="x", replicas=one.replicas + 2), changed(other, tp=2)]
    new = changed(plan, periods=[changed(first, pools=pools), *plan.periods[1:]])
    assert lines(fleetplan.diff(plan, new).pools) == [
        ("change", "2027Q3", "chat on hgx, fp8-kv8, TP1, replicas", one.replicas, one.replicas + 2),
        ("remove", "2027Q3", "documents on hgx, fp8-kv8, TP1, replicas", other.replicas, None),
        ("add", "2027Q3", "documents on hgx, fp8-kv8, TP2, replicas", None, other.replicas),
    ]


def test_orders_of_a_past_quarter_are_not_dropped_but_later_ones_are(plan):
    order = changed(plan.orders[0], kind="rent", offer="rent", count=2)
    orders = [changed(order, period=period.period, ready=period.period) for period in plan.periods]
    old = changed(plan, orders=orders)
    new = changed(plan, periods=plan.periods[1:3], orders=[orders[1], changed(orders[2], count=5)])
    diff = fleetplan.diff(old, new)
    assert lines(diff.orders) == [
        ("change", "2028Q1", "rent hgx", 2, 5),
        ("remove", "2028Q2", "rent hgx", 2, None),
    ]
    assert [quarter.what for quarter in diff.quarters] == ["2027Q3", "2028Q2"]
    both = sum(period.cost.amortised_parts.total for period in plan.periods[1:3])
    assert diff.shared_quarters.before == diff.shared_quarters.after == pytest.approx(both)


def test_the_last_line_is_the_total(plan, cli, tmp_path):
    for name, total, made in (("a", 1000, plan), ("b", 1250, revised(plan, "site.pue=1.5"))):
        (tmp_path / name).write_text(changed(made, cost=changed(made.cost, total=total)).to_json())
    out = cli("diff", "a", "b").out.splitlines()
    assert "  ~ site.pue: 1.25 -> 1.5" in out
    assert out[-1] == "Total cost: USD 1,000 -> USD 1,250 (+250, +25.0%)"


def test_amounts_that_cannot_be_compared_are_not_subtracted(plan, infeasible_plan):
    assert fleetplan.diff(plan, revised(plan, "currency=EUR")).total.difference is None
    total = fleetplan.diff(plan, infeasible_plan).total
    assert (total.before, total.after, total.difference) == (plan.cost.total, None, None)


def test_hostile_names_are_printed_as_they_are(plan, hostile_plan, names, cli, tmp_path):
    broken = revised(plan, r'precisions.fp16.checkpoint="a\n+ b\e[2J"')
    for name, made in (("a", hostile_plan), ("b", broken)):
        (tmp_path / name).write_text(made.to_json(), encoding="utf-8")
    out = cli("diff", "a", "b").out
    assert f"- node_types.{names['node']}:" in out
    assert r"a\n+ b\x1b[2J" in out


def test_nodes_that_became_holdings_are_not_passed_off_as_a_saving(plan):
    assert fleetplan.diff(plan, revised(plan, "site.pue=1.5")).notes == ()
    [note] = fleetplan.diff(plan, revised(plan, "node_types.hgx.holdings=[{count: 3}]")).notes
    assert "already paid" in note
