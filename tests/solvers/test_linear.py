"""Both solvers, wherever the temporary folder is and however long the time limit."""

import math
import random
import tempfile

import pytest

from fleetplan_solvers import linear


@pytest.mark.parametrize("solver", ["highs", "cbc"])
@pytest.mark.parametrize("deadline_s", [1e15, 1e300, math.inf])
def test_half_of_five_rounds_up_to_three(solver, deadline_s, tmp_path, monkeypatch):
    (folder := tmp_path / "with a space").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", None)
    model = linear.new_model("least")
    count = linear.count_variable(model, "count")
    model += count
    model += 2 * count >= 5
    assert linear.solve(model, linear.Solver(solver, deadline_s)) == linear.Solved(True, 3)
    assert linear.count_of(count) == 3
    assert not any(folder.iterdir())


def test_a_model_that_runs_out_of_early_branches_is_solved_the_usual_way():
    def solved(branches_early):
        model, draw = linear.new_model("knapsack"), random.Random(0).randrange
        counts = [linear.count_variable(model, f"x{n}", most=1) for n in range(30)]
        model.setObjective(linear.total(draw(50, 100) * count for count in counts))
        for _ in range(4):
            model += linear.total(draw(10, 100) * count for count in counts) >= 700
        return linear.solve(model, linear.Solver(most_branches=2, branches_early=branches_early))

    assert solved(branches_early=True) == solved(branches_early=False)
