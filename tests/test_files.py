import pytest

from fleetplan.errors import InputError
from fleetplan.files import write_files


def test_a_failed_write_leaves_every_old_file_whole_and_no_drafts(tmp_path):
    plan, blocker = tmp_path / "plan.json", tmp_path / "not-a-folder"
    plan.write_text("old")
    blocker.write_text("")
    with pytest.raises(InputError, match=r"pools\.csv: cannot be written"):
        write_files({plan: "new", blocker / "pools.csv": "rows"})
    assert plan.read_text() == "old"
    assert set(tmp_path.iterdir()) == {plan, blocker}
