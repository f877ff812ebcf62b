"""A split that cannot go with the engine or a band is refused as the scenario is loaded."""

import pytest

from fleetplan import InputError
from fleetplan.capacities.candidates import Candidates
from fleetplan.replica import Parallelism
from fleetplan.scenario import periods

MOE = "model=Qwen/Qwen3-30B-A3B"
RANKS = (MOE, "tp=1", "ep=2")
FABRIC = "node_types.hgx.fabric=infiniband"
# Its weights take 812 GB, and a node has 680.
TOO_LARGE = ("model=meta-llama/Llama-3.1-405B-Instruct", "precisions=[fp16]", FABRIC)
R1 = ("model=deepseek-ai/DeepSeek-R1", "precisions=[fp8]", FABRIC)
SESSION = ("bands.chat.session={turns: 2, added_tokens: 10}", "bands.chat.think_time_s=1")
BEAMS = "bands.chat.beam_width=2"


def drafts(lengths, method="ngram"):
    return f"engine.speculative={{method: {method}, draft_tokens: {lengths}, acceptance_length: 2}}"


@pytest.mark.parametrize(
    ("overrides", "others"),
    [
        ((*RANKS, "engine.name=sglang"), {"ep": "sglang"}),
        ((MOE, "tp=2", "ep=2", "engine.version='0.10.0'"), {"ep": "vllm 0.10.0"}),
        ((*TOO_LARGE, "engine.name=trtllm"), {"node_types.hgx.fabric": "trtllm"}),
        ((*RANKS, *SESSION), {"bands.chat.session": "data-parallel ranks"}),
        (("pp=2", BEAMS), {"bands.chat.beam_width": "pipeline stages"}),
        ((*TOO_LARGE, BEAMS), {"bands.chat.beam_width": "pipeline stages"}),
        ((*TOO_LARGE, drafts(3)), {"engine.speculative.draft_tokens": "pipeline stages"}),
        (
            (*R1, *SESSION, drafts(3, "mtp")),
            {"engine.speculative.draft_tokens": "stages", "bands.chat.session": "ranks"},
        ),
    ],
)
def test_a_clash_in_every_split_that_fits_is_refused_by_both_names(load, overrides, others):
    with pytest.raises(InputError) as refusal:
        load(*overrides)
    messages = {problem.field: problem.message for problem in refusal.value.problems}
    assert messages.keys() == others.keys()
    assert all(other in messages[field] for field, other in others.items())


@pytest.mark.parametrize(
    "overrides",
    [
        (FABRIC, "engine.name=trtllm"),
        (*TOO_LARGE, "precisions=[fp16, fp8]", "engine.name=trtllm"),
        (*TOO_LARGE, drafts([0, 3])),
        (*R1, *SESSION),
        (*R1, drafts(3, "mtp")),
        ("pp=[1, 2]", BEAMS),
    ],
)
def test_one_split_without_a_clash_is_enough(load, overrides):
    assert load(*overrides).bands


def test_no_pool_is_planned_that_the_engine_could_not_be_started_with(load):
    scenario = load(MOE, "tp=2", "ep=[2, 4]", "engine.name=sglang")
    candidates = Candidates(scenario)
    pools = candidates.for_load(candidates.traffic.load(periods(scenario)[0]))
    assert {pool.config.replica.parallelism for pool in pools} == {Parallelism(tp=2, ep=2)}
