"""What a scenario may say of speculation."""

import pytest
from pytest import approx

from fleetplan import InputError
from fleetplan.loading import revise_scenario

KEY = "engine.speculative"
EAGLE = f"{KEY}={{method: EAGLE-3, draft_tokens: [3, 0, 1], acceptance_length: 2.5}}"
SMALL = f"{KEY}.method=draft-model", f"{KEY}.checkpoint=meta-llama/Llama-3.1-8B-Instruct"
MEASURED = "bands.chat.measured=[{node_type: hgx, precision: fp8, tp: 2, rps_per_replica: 3}]"


def test_other_lengths_get_only_what_the_measured_one_guarantees(load):
    """However the 1.5 accepted drafts lie over three places, the first has at least a third."""
    speculative = load(EAGLE).engine.speculative
    assert speculative.draft_tokens == (0, 1, 3)
    assert [speculative.acceptance_at(length) for length in (0, 1, 3, 7)] == [1, 1.5, 2.5, 2.5]
    assert speculative.acceptance_at(1, band_length=1.6) == approx(1.2)


def test_a_question_about_a_shorter_draft_does_not_move_the_figure_to_it(load):
    revised = revise_scenario(load(EAGLE), [f"{KEY}.draft_tokens=2"])
    assert revised.engine.speculative.acceptance_at(2) == 2


def test_a_draft_model_is_read_from_its_checkpoint(load):
    assert load(EAGLE, *SMALL).engine.speculative.model.layers == 32


def test_the_engine_needs_no_figure_if_every_band_has_one_or_nothing_is_drafted(load):
    acceptances = "bands.chat.acceptance_length=2", "bands.rag.acceptance_length=1.5"
    assert load(f"{KEY}={{method: ngram, draft_tokens: 3}}", *acceptances)
    assert load(f"{KEY}={{method: mtp, draft_tokens: 0}}", "pp=[1, 2]")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ([f"{KEY}={{method: eagle3, draft_tokens: 3}}"], "2.96 on chat.*SpecForge"),
        ([EAGLE, f"{KEY}.acceptance_length=4.5"], "more than a step can yield"),
        ([EAGLE, "bands.rag.acceptance_length=5"], "rag.*more than a step can yield"),
        ([EAGLE, f"{KEY}.acceptance_length=0.7"], "acceptance_length"),
        ([EAGLE, f"{KEY}.draft_tokens=99"], "15"),
        ([EAGLE, f"{KEY}.method=medusa"], "eagle3"),
        ([EAGLE, f"{KEY}.method=mtp"], "no layers for multi-token prediction"),
        ([EAGLE, SMALL[0]], "checkpoint.*is missing"),
        ([EAGLE, SMALL[0], f"{KEY}.checkpoint=Qwen/Qwen3-8B"], "vocabulary of 151,936"),
        ([EAGLE, SMALL[1], f"{KEY}.method=ngram"], "loads no drafter"),
        ([EAGLE, "pp=[1, 2]"], "with pipeline stages is not modelled"),
        ([EAGLE, "engine.name=trtllm"], "eagle3 is not modelled for trtllm"),
        ([EAGLE, "engine.version=0.11.0"], "0.14 or later"),
        ([EAGLE, "bands.rag.model=Qwen/Qwen3-8B"], "a drafter suits one model"),
        ([EAGLE, f"{KEY}.draft_tokens=3", "engine.max_num_batched_tokens=3"], "takes 4 with its"),
        ([EAGLE, MEASURED], "holds for one draft length"),
        (["bands.chat.acceptance_length=2"], "applies only to speculation"),
    ],
)
def test_what_cannot_work_is_refused_by_name(load, settings, words):
    with pytest.raises(InputError, match=f"(?s){words}"):
        load(*settings)
