"""Runs of newer cards, models and layouts: reading them, fitting them, and what they vouch for."""

import pytest

import fleetplan
from fleetplan.calibration.points import Point
from fleetplan.calibration.predictions import predict_file
from fleetplan.calibration.refit import LATER, refit
from fleetplan.calibration.scores import score
from fleetplan.calibration.trial_builder import TrialBuilder, arrangement_of
from fleetplan.catalog import find_gpu, shipped_profile
from fleetplan.errors import InputError
from fleetplan.replica.named_replica import fit_named
from replicas import LLAMA_8B, LLAMA_70B, margin_of, replica_of

RUN = {"model": "DeepSeek-R1", "gpu": "h200", "weights": "fp8", "load_kind": "concurrency"}
RUN |= {"load": 8, "input_tokens": 500, "output_tokens": 50}


@pytest.mark.parametrize(
    ("stated", "layout", "assumed"),
    [
        ({"tp": 8, "ep": 8}, (8, 1, 8), 0),
        ({"tp": 8, "ep": 8, "attention_dp": 8}, (1, 1, 8), 0),
        ({"tp": 2, "ep": 8, "attention_dp": 4}, (2, 1, 8), 0),
        ({"tp": 8, "attention_dp": 4}, (2, 1, 8), 1),
        ({"tp": 2, "ep": 16, "fabric": "roce"}, (2, 1, 16), 0),
        ({"tp": 16, "ep": 16, "attention_dp": 16}, (1, 1, 16), 1),
    ],
)
def test_tp_is_of_one_rank_or_of_all_and_assumptions_are_named(stated, layout, assumed):
    found = arrangement_of(Point(**RUN, **stated), find_gpu("h200"))
    assert (found.parallelism, len(found.assumed)) == (layout, assumed)


@pytest.mark.parametrize(("gpu", "nodes"), [("gb200", 2), ("b200", 1)])
def test_a_fabric_joins_the_gpus_usual_nodes(tmp_path, gpu, nodes):
    """A GB200 tray has four GPUs, and a B200 node eight."""
    layout = {"gpu": gpu, "tp": 4, "pp": 2, "fabric": "infiniband"}
    measured = TrialBuilder(tmp_path).trial(Point(**RUN | layout)).replica
    named, _ = fit_named(RUN["model"], **layout)
    assert measured.nodes == named.nodes == nodes


def test_a_layout_that_cannot_be_is_refused(tmp_path):
    with pytest.raises(InputError, match="3 attention ranks"):
        TrialBuilder(tmp_path).trial(Point(**RUN, tp=8, ep=8, attention_dp=3))
    with pytest.raises(InputError, match="needs a model with experts"):
        TrialBuilder(tmp_path).trial(Point(**RUN | {"model": LLAMA_8B}, tp=2, ep=2))


def test_experts_that_tp_cannot_slice_must_have_been_whole(tmp_path):
    trial = TrialBuilder(tmp_path).trial(Point(**RUN | {"model": "MiniMax-M2.5"}, tp=8))
    assert trial.replica.ep == 8 and "EP8 assumed" in trial.note


def test_only_the_card_that_ran_is_validated_and_no_other_gains_by_that():
    def margin(gpu, budget):
        replica = replica_of(LLAMA_70B, "fp8-kv8", 2, gpu, max_num_batched_tokens=budget)
        return margin_of(replica)

    assert margin("b200", 16_384).evidence == "validated"
    for other in ("b300", "gb200", "mi300x", "rtx-pro-6000", "h200-nvl"):
        assert margin(other, 16_384).evidence == "extrapolated"
    for other in ("b300", "gb200", "mi300x"):
        assert all(margin(other, b).slowdown > margin("b200", b).slowdown for b in (512, 16_384))
    assert "any model on mi300x" in margin("mi300x", 16_384).missing


def test_runs_in_one_node_vouch_for_no_wider_layout():
    def margin(tp, **layout):
        return margin_of(replica_of("DeepSeek-R1", "fp8-kv8", tp, "h200", name="trtllm", **layout))

    margins = [margin(8), margin(8, ep=8), margin(1, ep=8), margin(1, ep=16, fabric="roce")]
    assert [each.missing.startswith("runs of trtllm") for each in margins] == [False, *[True] * 3]
    slowdowns = [each.slowdown for each in margins]
    assert slowdowns == sorted(set(slowdowns)) and "over roce" in margins[-1].missing


def test_later_runs_are_recovered_and_move_no_first_coefficient(tmp_path):
    shipped = shipped_profile("sglang")
    slower = shipped.timing.model_copy(update={"blackwell_layer_multiple": 1.4})
    bench = TrialBuilder(tmp_path, shipped.model_copy(update={"timing": slower}))
    lines = [",".join([*RUN, "engine", "tp", "tpot_mean_ms"])]
    for tp in (1, 2, 4):
        run = RUN | {"model": LLAMA_70B, "gpu": "b200", "engine": "sglang", "tp": tp}
        tpot_ms = bench.trial(Point(**run)).predict().tpot_mean_ms
        lines.append(",".join(map(str, [*run.values(), tpot_ms])))
    (tmp_path / "runs.csv").write_text("\n".join(lines))
    [profile] = refit([], [tmp_path / "runs.csv"]).profiles
    assert profile.timing.blackwell_layer_multiple == pytest.approx(1.4, rel=0.15)
    first = [each.timing.model_dump(exclude=set(LATER)) for each in (profile, shipped)]
    assert first[0] == first[1] and profile.published == shipped.published


def test_the_shipped_profiles_meet_the_targets_on_the_newer_runs(public_data, tmp_path):
    """On every fourth closed loop, all of which were in the fit."""
    header, *lines = (public_data / "measurements/serving-modern.csv").read_text().splitlines()
    closed = [line for line in lines if ",agg," in line and ",concurrency," in line]
    (tmp_path / "runs.csv").write_text("\n".join([header, *closed[::4]]))
    rows = [row for row in predict_file(tmp_path / "runs.csv").rows if row.prediction]
    rows = [row for row in rows if row.point.spec_method == "none"]
    for gpu, median, p90 in (("b200-sxm", 0.12, 0.30), ("h200-sxm", 0.20, 0.40)):
        found = score((r.point, r.prediction) for r in rows if r.point.gpu == gpu)["tpot_mean_ms"]
        assert found.points > 40 and found.median <= median and found.p90 <= p90


def test_the_safe_ttft_of_large_expert_models_covers_their_runs(public_data, tmp_path):
    header, *lines = (public_data / "measurements/serving-modern.csv").read_text().splitlines()
    closed = [line for line in lines if ",agg," in line and ",concurrency," in line]
    (tmp_path / "runs.csv").write_text("\n".join([header, *closed[::4]]))
    rows = [row for row in predict_file(tmp_path / "runs.csv").rows if row.prediction]
    rows = [row for row in rows if row.point.gpu == "h200-sxm" and row.point.ttft_mean_ms]
    covered = [row.safe.ttft_mean_ms >= row.point.ttft_mean_ms for row in rows]
    assert len(covered) > 40 and sum(covered) > 0.85 * len(covered)


def test_your_own_runs_across_nodes_earn_a_mark_for_that_layout_alone(tmp_path):
    layout = {"tp": 4, "ep": 16, "fabric": "roce"}
    lines = [",".join([*RUN, "tpot_mean_ms"])]
    for load in (8, 16, 32):
        run = RUN | {"load": load}
        tpot_ms = 1.1 * TrialBuilder(tmp_path).trial(Point(**run, **layout)).predict().tpot_mean_ms
        lines.append(",".join(map(str, [*run.values(), tpot_ms])))
    (tmp_path / "runs.csv").write_text("\n".join(lines))
    profile = fleetplan.calibrate(tmp_path / "runs.csv", **layout).profile

    def evidence(**other):
        replica = replica_of("DeepSeek-R1", "fp8", gpu="h200", profile=profile, **layout | other)
        return margin_of(replica, (500, 50)).evidence

    assert evidence() == "calibrated"
    assert evidence(fabric="tcp") == evidence(ep=32) == "extrapolated"
