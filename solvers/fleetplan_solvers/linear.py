"""Solving a PuLP model with OR-Tools' HiGHS or with CBC, and saying truly how it went."""

import importlib
import math
import subprocess
import sys
import time
import warnings
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, TypeAlias

SolverName = Literal["highs", "cbc"]
Model: TypeAlias = Any  # PuLP has no types
Expression: TypeAlias = Any

LONGEST_LIMIT_S = 365 * 86_400  # A longer limit is none, and may overflow a solver's clock.
# With these settings HiGHS proves the order models of procurement.yaml five times as fast.
# They have about 130 variables, and much larger ones keep its own settings.
MOST_VARIABLES_TO_BRANCH_EARLY = 300
EARLY_BRANCHING = {"mip_pool_soft_limit": 1, "mip_pscost_minreliable": 2}
HEURISTICS = (
    "mip_heuristic_run_feasibility_jump",
    "mip_heuristic_run_rens",
    "mip_heuristic_run_rins",
    "mip_heuristic_run_root_reduced_cost",
)


def _import_pulp() -> Any:
    """PuLP loads any installed highspy, some versions of which then crash OR-Tools' own HiGHS."""
    if "highspy" in sys.modules:
        return importlib.import_module("pulp")
    sys.modules["highspy"] = None  # type: ignore[assignment]
    try:
        return importlib.import_module("pulp")
    finally:
        del sys.modules["highspy"]


pulp = _import_pulp()
total = pulp.lpSum


class SolverUnavailableError(Exception):
    """The chosen solver cannot run here; the other one may."""


@dataclass(frozen=True)
class Solver:
    name: SolverName = "highs"
    deadline_s: float = math.inf  # on time.monotonic()
    gap: float = 0.0
    most_branches: int | None = None  # a limit on work that, unlike time, is the same in every run
    branches_early: bool = False
    """For a model that is proved by branching, so that cuts and heuristics only delay it."""


@dataclass(frozen=True)
class Solved:
    """The model's variables hold a solution if one was found."""

    found: bool
    lower_bound: float  # infinite if there is no solution


def any_solver() -> Solver:
    """One that can run here, for a model so small that the choice does not matter."""
    return Solver("cbc" if sys.modules.get("highspy") else "highs")


def new_model(name: str) -> Model:
    return pulp.LpProblem(name, pulp.LpMinimize)


def count_variable(model: Model, name: str, most: int | None = None, least: int = 0) -> Expression:
    return model.add_variable(name, least, most, pulp.LpInteger)


def count_of(expression: Expression) -> int:
    return round(float(pulp.value(expression) or 0))


def solve(model: Model, solver: Solver) -> Solved:
    seconds = solver.deadline_s - time.monotonic()
    if seconds <= 0:
        return Solved(found=False, lower_bound=-math.inf)
    run = _solve_with_highs if solver.name == "highs" else _solve_with_cbc
    return run(model, None if seconds > LONGEST_LIMIT_S else seconds, solver)


def model_text(model: Model, form: Literal["lp", "mps"]) -> str:
    with TemporaryDirectory() as folder:
        path = Path(folder) / f"model.{form}"
        (model.writeLP if form == "lp" else model.writeMPS)(str(path))
        return path.read_text()


def _solve_with_highs(model: Model, seconds: float | None, solver: Solver) -> Solved:
    if sys.modules.get("highspy"):
        raise SolverUnavailableError("highspy is loaded, and can crash the HiGHS inside OR-Tools")
    from ortools.math_opt.python import mathopt

    variables = model.variables()
    copy = mathopt.Model.from_model_proto(_as_proto(model, variables))
    parameters = mathopt.SolveParameters(
        time_limit=timedelta(seconds=seconds) if seconds else None,
        relative_gap_tolerance=solver.gap,
        node_limit=solver.most_branches,
    )
    parameters.highs.int_options["threads"] = 1
    if solver.most_branches:  # restarts and trial branches pay off only in a longer search
        parameters.highs.bool_options["mip_allow_restart"] = False
        parameters.highs.int_options["mip_pscost_minreliable"] = 0
    is_early = solver.branches_early and len(variables) <= MOST_VARIABLES_TO_BRANCH_EARLY
    if is_early:
        parameters.highs.bool_options.update(dict.fromkeys(HEURISTICS, False))
        parameters.highs.int_options.update(EARLY_BRANCHING)
    result = mathopt.solve(copy, mathopt.SolverType.HIGHS, params=parameters)
    reason, reasons = result.termination.reason, mathopt.TerminationReason
    if reason in (reasons.INFEASIBLE, reasons.INFEASIBLE_OR_UNBOUNDED):
        return Solved(found=False, lower_bound=math.inf)
    if reason not in (reasons.OPTIMAL, reasons.FEASIBLE, reasons.NO_SOLUTION_FOUND):
        raise RuntimeError(f"HiGHS stopped: {result.termination}")
    if is_early and reason != reasons.OPTIMAL and time.monotonic() < solver.deadline_s:
        # It ran out of branches, and with its cuts HiGHS may need fewer.
        return solve(model, replace(solver, branches_early=False))
    if found := result.has_primal_feasible_solution():
        for variable, value in result.variable_values().items():
            variables[variable.id].varValue = value
    return Solved(found, result.termination.objective_bounds.dual_bound)


def _as_proto(model: Model, variables: list[Expression]) -> Any:
    from ortools.math_opt import model_pb2

    proto = model_pb2.ModelProto()
    column_of = {variable.name: column for column, variable in enumerate(variables)}

    def terms(expression: Expression) -> list[tuple[int, float]]:
        return sorted((column_of[term.name], value) for term, value in expression.items() if value)

    proto.variables.ids.extend(range(len(variables)))
    for variable in variables:
        least, most = variable.lowBound, variable.upBound
        proto.variables.lower_bounds.append(-math.inf if least is None else least)
        proto.variables.upper_bounds.append(math.inf if most is None else most)
        proto.variables.integers.append(variable.cat == pulp.LpInteger)
    proto.objective.offset = model.objective.constant
    for column, value in terms(model.objective):
        proto.objective.linear_coefficients.ids.append(column)
        proto.objective.linear_coefficients.values.append(value)
    rows, matrix = proto.linear_constraints, proto.linear_constraint_matrix
    for row, constraint in enumerate(model.constraints()):
        least, most = constraint.getLb(), constraint.getUb()
        rows.ids.append(row)
        rows.lower_bounds.append(-math.inf if least is None else least)
        rows.upper_bounds.append(math.inf if most is None else most)
        for column, value in terms(constraint):
            matrix.row_ids.append(row)
            matrix.column_ids.append(column)
            matrix.coefficients.append(value)
    return proto


def _solve_with_cbc(model: Model, seconds: float | None, solver: Solver) -> Solved:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        cbc = pulp.PULP_CBC_CMD()
    if not cbc.available():
        raise SolverUnavailableError("PuLP ships no CBC for this platform")
    limits = {"-sec": seconds, "-ratio": solver.gap, "-maxNodes": solver.most_branches}
    _run_cbc(cbc, model, {flag: limit for flag, limit in limits.items() if limit is not None})
    # `status` calls a time-limited incumbent optimal, and CBC reports no bound.
    if model.sol_status == pulp.LpSolutionOptimal:
        objective = float(model.objective.valueOrDefault())
        return Solved(found=True, lower_bound=objective - solver.gap * abs(objective))
    # CBC also calls a model infeasible when its time runs out in preprocessing.
    is_infeasible = model.status == pulp.LpStatusInfeasible and time.monotonic() < solver.deadline_s
    return Solved(
        found=model.sol_status == pulp.LpSolutionIntegerFeasible,
        lower_bound=math.inf if is_infeasible else -math.inf,
    )


def _run_cbc(cbc: Any, model: Model, limits: dict[str, float]) -> None:
    """PuLP's own call splits the command at every space, also at one in the temporary folder."""
    flags = [word for flag, limit in limits.items() for word in (flag, str(limit))]
    command = [cbc.path, "model.mps", *flags, "-solve", "-printingOptions", "all"]
    with TemporaryDirectory() as folder:
        *names, _ = model.writeMPS(str(Path(folder, "model.mps")), rename=True)
        subprocess.run(
            [*command, "-solution", "solution"],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
        )
        status, values, *_, solution_status = cbc.readsol_MPS(
            Path(folder, "solution"), model, *names
        )
    model.assignVarsVals(values)
    model.assignStatus(status, solution_status)
