"""An override means the same on a loaded scenario, as in `compare`, as it does on the file."""

import pytest

from fleetplan import InputError
from fleetplan.loading import revise_scenario

DRAFTER = (
    "engine.speculative={method: draft-model, draft_tokens: 3, acceptance_length: 2,"
    " checkpoint: meta-llama/Llama-3.1-8B}"
)


@pytest.mark.parametrize(
    ("first", "then"),
    [
        (DRAFTER, "engine.speculative.checkpoint=meta-llama/Llama-3.1-70B"),
        (DRAFTER, "engine.speculative.method=eagle3"),
        (DRAFTER, "engine.speculative.method=draft_model"),
        ("name=Plan", "bands.chat.deadline_hours=6"),
        ("bands.chat.deadline_hours=6", "bands.chat.deadline_hours=null"),
    ],
)
def test_what_was_filled_in_follows_the_override(load, first, then):
    revised = revise_scenario(load(first), [then])
    assert revised == load(first, then)


def test_a_drafter_that_cannot_be_read_is_not_also_called_missing(load):
    with pytest.raises(InputError, match="does not exist") as refusal:
        load(DRAFTER, "engine.speculative.checkpoint=./absent")
    assert len(refusal.value.problems) == 1


def test_another_sheet_or_unit_needs_its_file_again(load, folder):
    file = folder / "demand.csv"
    file.write_text("quarter,chat\n2027Q1,8\n")
    loaded = load("forecast=demand.csv", "bands.chat.peak_to_mean=2")
    with pytest.raises(InputError, match=r"forecast\.unit: has no effect"):
        revise_scenario(loaded, ["forecast.unit=mean_rps"])
    revised = revise_scenario(loaded, ["forecast.unit=mean_rps", f"forecast.file={file}"])
    assert [row.mean_rps for row in revised.forecast.table] == [8]
