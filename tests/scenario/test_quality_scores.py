"""Raw scores count against the 16-bit model's, and a floor is read on its own scale."""

import json
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

import fleetplan
from fleetplan import Scenario
from fleetplan.errors import InputError
from fleetplan.loading import revise_scenario
from fleetplan.plans.audit import audit
from fleetplan.scenario.quality import floor_words, is_good_enough, quality_findings, quality_words
from small_fleets import small_scenario

NAMES = ("fp16", "fp8", "int4")
POINTS, FRACTIONS, PERCENTS = (86.0, 85.6, 83.1), (0.86, 0.856, 0.831), ("86%", "85.6%", "83.1%")


def scored(scores, floor=None):
    precisions = [
        {"name": name, "quality": score} for name, score in zip(NAMES, scores, strict=True)
    ]
    return small_scenario({"min_quality": floor}, precisions=precisions)


def allowed(scenario):
    assert not list(quality_findings(scenario.precisions, scenario.bands))
    return [
        precision.name
        for precision in scenario.precisions
        if is_good_enough(scenario.bands[0], precision)
    ]


@pytest.mark.parametrize(
    ("scores", "floor", "count"),
    [
        (POINTS, 85, 2),
        (POINTS, 85.6, 2),
        (POINTS, 85.7, 1),
        (POINTS, 0.98, 2),  # 83.1 is 96.6% of 86
        (POINTS, "96%", 3),
        (POINTS, 1, 1),
        (POINTS, None, 3),
        (POINTS, 0, 3),
        ((86, 85.6, 81.6), None, 2),  # 95% of 86 is 81.7
        ((86, 85.6, 81.7), None, 3),
        (FRACTIONS, 0.85, 2),
        (FRACTIONS, 0.98, 2),
        (FRACTIONS, None, 3),
        (PERCENTS, "85%", 2),
        ((8.6, 8.5, 8.1), 0.9, 3),
        ((1250, 1248, 1190), 1200, 2),
        ((None, 1.002, 0.97), 0.99, 2),
    ],
)
def test_the_floor_is_read_on_the_scale_that_it_is_written_in(scores, floor, count):
    assert allowed(scored(scores, floor)) == list(NAMES[:count])


@pytest.mark.parametrize(
    ("scores", "floor", "key", "words"),
    [
        ((None, 85.6, None), None, "quality", "no 16-bit score"),
        ((86, 0.995, None), None, "quality", "not on the scale"),
        ((0.86, 85.6, None), None, "quality", "not on the scale"),
        ((5.2, 5.25, 5.9), None, "quality", "higher is better"),
        (POINTS, "85%", "min_quality", "write 85 for the first, or 73.1 for the second"),
        (POINTS, 98, "min_quality", "write 84.28"),
        (FRACTIONS, 0.9, "min_quality", "write 0.774"),
        (PERCENTS, 85, "min_quality", "write 85%"),
        ((None, 0.99, 0.97), 98, "min_quality", "write 98%"),
    ],
)
def test_a_doubtful_scale_is_refused(scores, floor, key, words):
    with pytest.raises(InputError) as caught:
        revise_scenario(scored(scores, floor), ())
    (problem,) = caught.value.problems
    assert problem.field.endswith(f".{key}") and words in str(problem)


@pytest.mark.parametrize("scores", [POINTS, FRACTIONS])
@given(names=st.lists(st.sampled_from(NAMES), min_size=1, unique=True))
def test_narrowing_changes_no_verdict(scores, names):
    whole = scored(scores, scores[1] - 0.001)
    expected = [name for name in names if name != "int4"]
    assert allowed(revise_scenario(whole, [f"precisions=[{', '.join(names)}]"])) == expected
    kept = tuple(
        precision for name in names for precision in whole.precisions if precision.name == name
    )
    stored = whole.model_copy(update={"precisions": kept}).model_dump_json()
    assert allowed(Scenario.model_validate_json(stored)) == expected


def test_a_new_list_counts_against_the_old_score_unless_it_has_its_own():
    def shares(text):
        scenario = revise_scenario(scored(POINTS), [text])
        return [precision.quality_share for precision in scenario.precisions]

    assert shares("precisions=[{name: int8, quality: 43}, bf16]") == [0.5, 1]
    assert shares("precisions=[{name: fp16, quality: 50}, {name: fp8, quality: 49}]") == [1, 0.98]
    assert shares("precisions.fp16.quality=107") == [1, pytest.approx(0.8), 83.1 / 107]


def test_a_quality_is_shown_with_its_share():
    scenario = scored((86, 85.6, None), 85)
    assert list(map(quality_words, scenario.precisions)) == [
        "86, which is 100% of 16-bit",
        "85.6, which is 99.5% of 16-bit",
        "not stated",
    ]
    assert floor_words(scenario.bands[0], scenario.precisions[1]) == "85, which is 98.8% of 16-bit"
    assert quality_words(scored((None, 0.995, None)).precisions[1]) == "99.5% of 16-bit"


@pytest.mark.parametrize(("scores", "floor"), [(POINTS, 85), (FRACTIONS, 0.98), (FRACTIONS, 0.85)])
def test_a_plan_takes_the_cheapest_that_scores_enough_and_opens_the_same(scores, floor, tmp_path):
    rates = dict(zip(NAMES, (2, 5, 20), strict=True))
    measured = [
        {"node_type": "pair", "precision": name, "tp": 1, "rps_per_replica": rate}
        for name, rate in rates.items()
    ]
    precisions = scored(scores).precisions
    scenario = small_scenario({"min_quality": floor, "measured": measured}, precisions=precisions)
    (tmp_path / "plan.json").write_text(fleetplan.plan(scenario).to_json())
    plan = fleetplan.load_plan(tmp_path / "plan.json")
    assert [pool.precision for pool in plan.periods[0].pools] == ["fp8"]
    assert (plan.scenario, audit(plan)) == (scenario, [])


def test_a_plan_of_the_first_release_keeps_its_scores_and_its_audit(tmp_path):
    stored = json.loads((Path(__file__).parents[1] / "compatibility/v1/plan.json").read_text())
    for precision, score in zip(stored["scenario"]["precisions"], FRACTIONS, strict=False):
        precision["quality"] = score
    for band in stored["scenario"]["bands"]:
        band["min_quality"] = band["min_quality"] and 0.83
    (tmp_path / "plan.json").write_text(json.dumps(stored))
    plan = fleetplan.load_plan(tmp_path / "plan.json")
    assert [precision.quality for precision in plan.scenario.precisions[:2]] == [0.86, 0.856]
    assert audit(plan) == []
