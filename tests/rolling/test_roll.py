"""Rolling a plan on, against the first plan itself. A node carries 10 requests/s."""

import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings, strategies as st
from pytest import approx

import fleetplan
from fleetplan import InputError
from fleetplan.catalog.profile import shipped_profile
from fleetplan.scenario import periods
from order_cases import QUARTERS, RENT, buy, node, order_scenario, reserve
from small_fleets import small_scenario

ROOT = Path(__file__).parents[2]
PEAKS = [20, 40, 50, 80, 80, 90]
QUOTE = {"deposit": 0.3, "tax_rate": 0.08, "one_off_cost": 500, "lead_weeks": 14}
CASES = {
    "a quote with a deposit": [
        node(RENT, buy(7000, 8, discounts=[{"from_nodes": 2, "share": 0.06}], **QUOTE))
    ],
    "a reservation whose price drifts and changes": [
        node(
            RENT,
            reserve(
                510,
                3,
                upfront_per_node=130,
                price_change_per_year=0.2,
                changes=[{"period": "2027Q3", "max_nodes": 2}],
            ),
        )
    ],
    "a price that steps": [
        node(RENT, reserve(610, 3, changes=[{"period": "2027Q2", "price_per_node_month": 707}]))
    ],
    "nodes that are sold, and an undated holding": [
        node(
            RENT,
            buy(4100, 2, resale_per_node=900, upkeep_per_node_month=30, price_change_per_year=-0.1),
            holdings=[{"count": 1, "offer": "buy"}],
        )
    ],
    "a rental with a lead time": [node(RENT | {"lead_quarters": 2}, holdings=[{"count": 4}])],
}


def saved(scenario, folder):
    made = fleetplan.plan(scenario)
    assert made.cost, made.reasons
    folder.mkdir(exist_ok=True)
    (folder / "plan.json").write_text(made.to_json())
    return made


def rolled(folder, quarter, *overrides):
    """The scenario that rolling the folder's plan on gives."""
    fleetplan.roll(folder / "plan.json", folder / f"{quarter}.yaml", overrides, to=quarter)
    return fleetplan.load_scenario(folder / f"{quarter}.yaml")


def orders_from(made, quarter):
    return sorted((o.period, o.offer, o.count) for o in made.orders if o.period >= quarter)


def assert_a_year_changes_nothing(scenario, tmp_path):
    first, folder = saved(scenario, tmp_path / "first"), tmp_path / "first"
    for passed, quarter in enumerate(QUARTERS[1:5], 1):
        later = saved(rolled(folder, quarter), folder := tmp_path / quarter)
        assert orders_from(later, quarter) == orders_from(first, quarter)
        assert [period.nodes for period in later.periods] == [
            p.nodes for p in first.periods[passed:]
        ]
        cash = [period.cost.cash for period in first.periods[passed:]]
        assert [period.cost.cash for period in later.periods] == approx(cash, abs=0.01)
        assert later.cost.committed_after_horizon == approx(first.cost.committed_after_horizon)
        change = fleetplan.diff(first, later).shared_with_capital
        assert change.after == approx(change.before)
    return first


@pytest.mark.parametrize("case", CASES)
def test_a_year_of_rolling_leaves_the_first_plans_orders_and_cash(case, tmp_path):
    scenario = order_scenario(PEAKS, *CASES[case], finance={"discount_rate": 0.1})
    first = assert_a_year_changes_nothing(scenario, tmp_path)
    assert any(order.last_period > order.period for order in first.orders)


def test_what_a_fiscal_year_has_spent_counts_against_its_budget(tmp_path):
    """Without that, the rolled plan would buy what the first could not afford."""
    finance = {"budget_per_year": 46_000, "discount_rate": 0.1}
    scenario = order_scenario([20, 30, 40, 50, 50, 50], node(RENT, buy(9500, 16)), finance=finance)
    first = assert_a_year_changes_nothing(scenario, tmp_path)
    assert any(order.kind == "rent" for order in first.orders)
    spent = [
        fleetplan.load_plan(tmp_path / q / "plan.json").scenario.finance for q in QUARTERS[3:5]
    ]
    assert spent[0].spent_this_year == approx(sum(period.cost.cash for period in first.periods[:3]))
    assert spent[1].spent_this_year == 0


@pytest.fixture(scope="module")
def any_plan():
    return fleetplan.plan(order_scenario([10] * 6, node(RENT)))


def demand(scenario, passed=0):
    return [
        figure or 0
        for future in scenario.futures or [None]
        for period in periods(scenario, future)[passed:]
        for figures in (period.peak_rps, period.mean_rps, period.input_scale, period.output_scale)
        for figure in figures.values()
    ]


GROWTH = st.integers(-30, 60).map(lambda percent: percent / 100)
RATES = st.sampled_from(
    [
        {"peak_rps": 7, "mean_rps": 3},
        {"peak_rps": None, "tokens_per_day": 4e8, "peak_to_mean": 2.5},
        {"peak_rps": None, "peak_concurrent_users": 300, "think_time_s": 20},
    ]
)


@settings(max_examples=15)
@given(RATES, GROWTH, GROWTH, GROWTH, GROWTH, st.integers(1, 3))
def test_every_quarter_keeps_its_demand_in_every_future(
    any_plan, tmp_path_factory, rates, band_growth, shared, lengths, extra, passed
):
    months = [f"{2027 + n // 12}-{n % 12 + 1:02}" for n in range(18)]
    table = [{"period": m, "band": "listed", "peak_rps": 5 + n} for n, m in enumerate(months)]
    scenario = small_scenario(
        {"name": "own", "growth_per_year": band_growth, "input_growth_per_quarter": lengths}
        | rates,
        {"name": "shared"} | rates,
        {"name": "listed", "peak_rps": None, "mean_rps": 2, "output_growth_per_quarter": lengths},
        forecast={"growth_per_quarter": shared, "table": table},
        demand_factor=1.3,
        futures=[
            {"name": "base", "probability": 0.6},
            {
                "name": "b",
                "probability": 0.4,
                "demand_factor": 1.1,
                "extra_growth_per_quarter": extra,
            },
        ],
    )
    target, later = tmp_path_factory.mktemp("rolled") / "next.yaml", scenario
    for quarter in QUARTERS[passed], QUARTERS[passed + 1]:
        fleetplan.roll(any_plan.model_copy(update={"scenario": later}), target, to=quarter)
        later = fleetplan.load_scenario(target)
    assert demand(later) == approx(demand(scenario, passed + 1), rel=1e-7)


def test_a_log_keeps_its_growth_and_is_named_from_the_new_folder(any_plan, tmp_path):
    scenario = fleetplan.load_scenario(ROOT / "scenarios/purchase.yaml")
    target = tmp_path / "far" / "away" / "next.yaml"
    fleetplan.roll(any_plan.model_copy(update={"scenario": scenario}), target, to="2027Q3")
    assert demand(fleetplan.load_scenario(target)) == approx(demand(scenario, 2), rel=1e-7)
    values = yaml.safe_load(target.read_text())
    assert (target.parent / values["bands"][0]["trace"]).samefile(ROOT / "scenarios/requests.csv")
    assert (values["model"], values["precisions"]) == (scenario.model.name, ["fp8-kv8"])
    assert values["finance"] == {"discount_rate": "8%"}
    assert len(target.read_text().splitlines()) < 40


@pytest.mark.parametrize("file", sorted(ROOT.glob("scenarios/*.yaml")), ids=lambda path: path.stem)
def test_all_that_time_does_not_touch_reads_back_the_same(any_plan, tmp_path, file):
    start = (
        []
        if "forecast" in (text := file.read_text())
        else ["forecast={start: 2027Q1, quarters: 2}"]
    )
    if "bands:" not in text:
        pytest.skip("it is no scenario")
    scenario = fleetplan.load_scenario(file, start)
    fleetplan.roll(any_plan.model_copy(update={"scenario": scenario}), tmp_path / "next.yaml")
    moved = {"forecast", "futures", "finance", "holdings_as_of", "current_fleet"}
    moved = dict.fromkeys(moved, True) | {"node_types": {"__all__": {"holdings", "offers"}}}
    moved["bands"] = {
        "__all__": {
            "peak_rps",
            "mean_rps",
            "requests_per_day",
            "tokens_per_day",
            "peak_concurrent_users",
        }
    }
    later = fleetplan.load_scenario(tmp_path / "next.yaml")
    assert later.model_dump(exclude=moved) == scenario.model_dump(exclude=moved)


@pytest.mark.parametrize("name", ["null", "no", "a: b, {c} # d", "0.20", "*x", "größe 'q'"])
def test_names_stay_text(any_plan, tmp_path, name):
    scenario = small_scenario(
        {"name": name}, name=name, forecast={"start": "2027Q1", "quarters": 2}
    )
    fleetplan.roll(any_plan.model_copy(update={"scenario": scenario}), tmp_path / "next.yaml")
    later = fleetplan.load_scenario(tmp_path / "next.yaml")
    assert later.name == later.bands[0].name == name


def test_a_models_config_is_named_and_a_profile_is_kept(any_plan, tmp_path):
    config = {
        "model_type": "llama",
        "hidden_size": 1024,
        "num_hidden_layers": 4,
        "vocab_size": 32000,
    }
    config |= {"num_attention_heads": 8, "intermediate_size": 4096, "max_position_embeddings": 8192}
    (tmp_path / "mine.json").write_text(json.dumps(config))
    base = order_scenario([10, 10], node(RENT), engine={"profile": shipped_profile("vllm")})
    (tmp_path / "job.json").write_text(
        json.dumps(base.model_dump(mode="json") | {"model": "mine.json"})
    )
    scenario = fleetplan.load_scenario(tmp_path / "job.json")
    (tmp_path / "plan.json").write_text(
        any_plan.model_copy(update={"scenario": scenario}).to_json()
    )
    fleetplan.roll(tmp_path / "plan.json", target := tmp_path / "q2" / "next.yaml")
    assert yaml.safe_load(target.read_text())["model"] == "../mine.json"
    assert fleetplan.load_scenario(target).engine == scenario.engine
    (tmp_path / "mine.json").unlink()
    assert "its shape is written out" in fleetplan.roll(tmp_path / "plan.json", target).notes[0]
    assert fleetplan.load_scenario(target).model == scenario.model


@pytest.fixture
def reserved(tmp_path):
    """Two nodes are reserved in 2027Q1 at 600 a month, and a third in 2027Q2."""
    saved(order_scenario([20, 30, 30, 30], node(RENT, reserve(600))), tmp_path)
    return tmp_path


def test_a_reservation_keeps_its_price_when_the_offers_changes(reserved):
    later = rolled(reserved, "2027Q2", "node_types.sxm.offers.reserve.price_per_node_month=+50%")
    assert fleetplan.plan(later).periods[0].cost.cash == approx(3 * (2 * 600 + 900))


def test_a_holding_that_is_removed_stays_removed(reserved):
    later = rolled(reserved, "2027Q2", "node_types.sxm.holdings=null")
    assert (later.node_types[0].holdings, later.current_fleet) == ((), str(reserved / "plan.json"))


def test_a_new_forecast_stays_a_file_and_starts_at_the_new_quarter(cli, tmp_path):
    scenario = order_scenario([20, 30], node(RENT))
    saved(fleetplan.load_scenario(written(scenario, tmp_path), ["forecast.after=steady"]), tmp_path)
    Path("new.csv").write_text("quarter,chat\n2027Q2,1\n2027Q3,2\n2027Q4,3\n")
    done = cli(
        "roll", "plan.json", "--to", "Q3 2027", "-o", "q3/a.yaml", "--set", "forecast=new.csv"
    )
    assert done.out.startswith("Wrote q3/a.yaml, which plans 2027Q3 to 2027Q4.")
    forecast = yaml.safe_load(Path("q3/a.yaml").read_text())["forecast"]
    assert forecast == {"start": "2027Q3", "after": "steady", "file": "../new.csv"}


def test_a_new_table_takes_the_place_of_a_grown_peak(any_plan, tmp_path):
    scenario = fleetplan.load_scenario(ROOT / "scenarios/purchase.yaml")
    table = f"forecast={ROOT / 'scenarios/replan-forecast.csv'}"
    fleetplan.roll(any_plan.model_copy(update={"scenario": scenario}), tmp_path / "a.yaml", [table])
    assert "peak_rps" not in (tmp_path / "a.yaml").read_text()
    assert periods(fleetplan.load_scenario(tmp_path / "a.yaml"))[0].peak_rps["short"] == 9


def written(scenario, folder):
    (folder / "job.json").write_text(scenario.model_dump_json())
    return folder / "job.json"


def test_what_has_ended_or_cannot_arrive_is_left_out_and_named(tmp_path):
    old = node(name="nvl", holdings=[{"count": 1, "last_period": "2027Q1"}])
    slow = node(buy(1e6, lead_quarters=2)) | {"name": "slow"}
    saved(order_scenario([20, 20, 20], node(RENT), old, slow), tmp_path)
    result = fleetplan.roll(tmp_path / "plan.json", tmp_path / "next.yaml")
    assert [node_type.name for node_type in fleetplan.load_scenario(result.file).node_types] == [
        "sxm"
    ]
    assert result.notes[0] == "The holding of 1 nvl ended in 2027Q1"
    assert [note.split()[0] for note in result.notes[1:]] == ["nvl", "slow"]


def test_only_an_unedited_rolled_file_is_replaced(cli, reserved):
    target = reserved / "next.yaml"
    assert [cli("roll", "plan.json", "-o", target, "--to", q).code for q in QUARTERS[1:3]] == [0, 0]
    target.write_text(edited := target.read_text().replace("count: 2", "count: 1"))
    for name in "next.yaml", "plan.json":
        before = Path(name).read_text()
        assert (cli("roll", "plan.json", "-o", name).code, Path(name).read_text()) == (2, before)
    assert target.read_text() == edited


@pytest.mark.parametrize(
    ("quarter", "overrides", "words"),
    [
        ("2027Q1", [], "is not after the plan's first quarter"),
        ("2028Q1", [], "is after the plan's last quarter, 2027Q4"),
        ("2028Q1", ["forecast.quarters=2"], "the forecast's table has ended too"),
        ("spring", [], "is not a quarter"),
        ("2027Q2", ["forecast.start=2027Q3"], "is what --to gives"),
        ("2027Q2", ["bands.chat.peek=3"], "peek"),
    ],
)
def test_what_cannot_be_rolled_is_refused_and_writes_nothing(reserved, quarter, overrides, words):
    with pytest.raises(InputError, match=words):
        rolled(reserved, quarter, *overrides)
    assert not list(reserved.glob("*.yaml"))


def test_a_growing_forecast_may_be_rolled_past_its_end(tmp_path):
    forecast = {"start": "2027Q1", "quarters": 1, "growth_per_quarter": 0.5}
    saved(order_scenario([], node(RENT), forecast=forecast), tmp_path)
    later = rolled(tmp_path, "2027Q2", "forecast.quarters=2")
    assert [period.peak_rps["chat"] for period in periods(later)] == [30, 45]


def test_a_short_scenario_keeps_what_it_assumes(any_plan, tmp_path):
    band = {"peak_rps": 5, "input_tokens": 9, "output_tokens": 9, "slo": {"tokens_per_second": 20}}
    values = {"model": any_plan.scenario.model.name, "bands": [band]}
    scenario = fleetplan.Scenario(**values, forecast={"start": "2027Q1", "quarters": 2})
    fleetplan.roll(any_plan.model_copy(update={"scenario": scenario}), tmp_path / "next.yaml")
    later, moved = fleetplan.load_scenario(tmp_path / "next.yaml"), {"forecast", "holdings_as_of"}
    assert later.model_dump(exclude=moved) == scenario.model_dump(exclude=moved)


def test_a_plan_with_no_dates_is_refused(tmp_path):
    saved(order_scenario([], node(RENT), forecast={"quarters": 2}), tmp_path)
    with pytest.raises(InputError, match="the plan has no dates"):
        rolled(tmp_path, "2027Q2")


def test_a_rolled_scenario_cannot_start_before_its_holdings(reserved):
    rolled(reserved, "2027Q2")
    with pytest.raises(InputError, match="2027Q2 is after the plan's first quarter, 2027Q1"):
        fleetplan.load_scenario(reserved / "2027Q2.yaml", ["forecast={start: 2027Q1}"])


def test_a_plan_of_the_first_release_rolls_on(tmp_path):
    plan = fleetplan.load_plan(ROOT / "tests/compatibility/v1/plan.json")
    fleetplan.roll(ROOT / "tests/compatibility/v1/plan.json", tmp_path / "next.yaml")
    later = fleetplan.load_scenario(tmp_path / "next.yaml")
    assert demand(later) == approx(demand(plan.scenario, 1), rel=1e-7)
