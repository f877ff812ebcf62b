"""Takes seeded scenarios that mix every feature from their files to their exports.

Each must plan, pass its audit, pass `verify`, render and export; or be refused as it is loaded,
by the names of two things that clash. Anything else is a fault, and the script then exits with 1.
Each scenario is kept in outputs/together/SEED with its outputs, and a run takes up where the last
stopped.
"""

import argparse
import json
import math
import re
import shutil
import statistics
import subprocess
import sys
import time
import traceback
from collections import Counter
from itertools import combinations
from pathlib import Path
from typing import Any

import openpyxl
import yaml

import fleetplan
from clashes import Clash, clashes_of
from fleetplan.plans.audit import audit
from measuring import ROOT, print_table
from mixed_scenarios import (
    ENGINE_WEIGHTS,
    FEATURE_SHARES,
    MAIN_FEATURES,
    features_of,
    write_scenario,
)

Result = dict[str, Any]

FOLDER = ROOT / "outputs" / "together"
RESULT_FILE = "result.json"
SCENARIOS = 100
OUTCOMES = ("planned", "refused", "fault")
OPTIONS = fleetplan.Options(threads=1, cache=False, time_limit_s=math.inf)
# As Python prints one. A sentence may well begin with "None".
MISSING_VALUE = re.compile(r"\b(nan|inf)\b|[a-z,] None\b")


class FaultError(Exception):
    """The product did not do what it should."""


def run(seed: int, folder: Path) -> Result:
    start_s = time.process_time()
    try:
        result = _outcome(write_scenario(seed, folder), seed)
    except FaultError as error:
        result = {"outcome": "fault", "detail": str(error)}
    except Exception:  # A crash or a late refusal is a result, and must not end the run.
        result = {"outcome": "fault", "detail": traceback.format_exc()}
    cpu_s = time.process_time() - start_s
    return result | {"seed": seed, "features": features_of(seed), "cpu_s": cpu_s}


def load_or_refuse(path: Path) -> fleetplan.Scenario | Clash:
    """The scenario, or the first of the clashes that it was rightly refused for."""
    clashes = list(clashes_of(yaml.safe_load(path.read_text())))
    try:
        scenario = fleetplan.load_scenario(path)
    except fleetplan.InputError as error:
        named = [[c for c in clashes if c.is_named_by(problem)] for problem in error.problems]
        _require(all(named), f"refused without the names of two things that clash: {error}")
        return named[0][0]
    certain = [str(clash) for clash in clashes if clash.is_certain]
    _require(not certain, f"not refused as it was loaded: {certain}")
    return scenario


def _outcome(path: Path, seed: int) -> Result:
    scenario = load_or_refuse(path)
    if isinstance(scenario, Clash):
        return {"outcome": "refused", "detail": str(scenario)}
    plan_path = _plan(scenario, path.parent / "plan")
    verification = fleetplan.verify(plan_path, seed=seed, options=OPTIONS)
    failed = [check for check in verification.checks if not check.passed]
    _require(verification.passed, f"verify fails: {verification.faults or failed}")
    _check_reports(plan_path.parent)
    for period in fleetplan.load_plan(plan_path).periods:
        bundle = fleetplan.export(plan_path, period=period.period)
        _check_bundle(bundle.write(path.parent / "deploy" / period.period))
    return {"outcome": "planned"}


def _plan(scenario: fleetplan.Scenario, folder: Path) -> Path:
    plan = fleetplan.plan(scenario, options=OPTIONS)
    _require(plan.status != "infeasible", f"no fleet: {plan.reasons}")
    _require(not (faults := audit(plan)), f"the audit fails: {faults}")
    fleetplan.write_plan(plan, folder)
    stored = fleetplan.load_plan(folder / "plan.json")
    _require(not (faults := audit(stored)), f"the audit of the stored plan fails: {faults}")
    _require(stored.to_json() == plan.to_json(), "the stored plan is not the one that was made")
    return folder / "plan.json"


def _check_reports(folder: Path) -> None:
    page = re.sub(r"(?s)<(script|style).*?</\1>", "", (folder / "report.html").read_text())
    book = openpyxl.load_workbook(folder / "plan.xlsx")
    cells = [str(cell) for sheet in book for row in sheet.values for cell in row if cell]
    for text in (page, (folder / "summary.md").read_text(), *cells):
        if found := MISSING_VALUE.search(text):
            raise FaultError(f"a report shows a missing value: {text[: found.end()][-80:]}")


def _check_bundle(paths: list[Path]) -> None:
    for path in paths:
        if path.suffix == ".yaml":
            _require(any(list(yaml.safe_load_all(path.read_text()))), f"{path.name} is empty")
        elif path.suffix == ".sh":
            subprocess.run(["bash", "-n", path], check=True)


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise FaultError(fault)


def print_tables(results: list[Result]) -> None:
    by_outcome = {name: [r for r in results if r["outcome"] == name] for name in OUTCOMES}
    print_table(
        ["Outcome", "Scenarios", "Pairs of main features", "CPU-s: median", "most", "in all"],
        (_outcome_row(name, group) for name, group in by_outcome.items() if group),
    )
    refusals = Counter(result["detail"] for result in by_outcome["refused"])
    print_table(["Refused", "Scenarios"], refusals.most_common())
    print_table(
        ["Feature", *(name.capitalize() for name in OUTCOMES)],
        (
            [feature, *(sum(feature in r["features"] for r in by_outcome[o]) for o in OUTCOMES)]
            for feature in (*FEATURE_SHARES, *ENGINE_WEIGHTS)
        ),
    )
    for result in by_outcome["fault"]:
        print(f"Scenario {result['seed']}: {result['detail']}")


def _outcome_row(name: str, results: list[Result]) -> list[object]:
    pairs = list(combinations(MAIN_FEATURES, 2))
    met = sum(any(set(pair) <= set(result["features"]) for result in results) for pair in pairs)
    times_s = [result["cpu_s"] for result in results]
    figures = (f"{s:,.1f}" for s in (statistics.median(times_s), max(times_s), sum(times_s)))
    return [name, len(results), f"{met} of {len(pairs)}", *figures]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenarios", type=int, default=SCENARIOS, help="seeds from 0 up")
    parser.add_argument("--seeds", type=int, nargs="*", help="these; or none, for the tables alone")
    parser.add_argument("--again", action="store_true", help="also run what is done with no fault")
    arguments = parser.parse_args()
    for seed in range(arguments.scenarios) if arguments.seeds is None else arguments.seeds:
        folder = FOLDER / str(seed)
        path = folder / RESULT_FILE
        if path.exists() and not arguments.again and _read(path)["outcome"] != "fault":
            continue
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        path.write_text(json.dumps(result := run(seed, folder)))
        print(f"Scenario {seed}: {result['outcome']}, {result['cpu_s']:.1f} CPU-s", file=sys.stderr)
    results = sorted(map(_read, FOLDER.glob(f"*/{RESULT_FILE}")), key=lambda r: r["seed"])
    print_tables(results)
    sys.exit(any(result["outcome"] == "fault" for result in results))


def _read(path: Path) -> Result:
    return json.loads(path.read_text())


if __name__ == "__main__":
    main()
