"""The results of quality.py, as Markdown."""

from collections import Counter
from collections.abc import Iterator
from statistics import mean, median
from typing import Any

from measuring import print_table

Stages = dict[str, dict[str, Any]]  # one scenario's results

SEARCHES = {"exhaustive": "Exhaustive", "finer": "Finer"}
BASELINES = {
    "means": "Mean latency plus 20%",
    "additive": "Additive loads",
    "spare_nodes": "One configuration, a spare node for each pool",
}
SAME = 1e-6  # of a cost


def print_tables(results: list[Stages]) -> None:
    if planned := [own for own in results if "costs" in own["plan"]]:
        print_table(("Plans", "Result"), _plan_rows(results, planned))
        outcomes = "Gave up", "Found the plan's cost", "Found none as cheap", "Found a cheaper one"
        header = "Search", "Scenarios", *outcomes, "Which passes `verify`", "Mean saving", "Most"
        print_table(header, _search_rows(planned))
        extra = "Extra cost where it passes: mean", "Median", "Most", "Passes and is cheaper"
        print_table(("Baseline", "Fleets", "Fail the replay", *extra), _baseline_rows(planned))
    for own in results:
        for remark in _remarks(own):
            print(f"- Scenario {own['plan']['seed']}: {remark}")


def _plan_rows(results: list[Stages], planned: list[Stages]) -> Iterator[tuple[str, object]]:
    plans = [own["plan"] for own in planned]
    statuses = Counter(own["plan"].get("status", "crashed") for own in results)
    gpus, seconds = ([plan[key] for plan in plans] for key in ("gpus", "plan_cpu_s"))
    worst = max(plan["worst"] or float("inf") for plan in plans)
    yield "Scenarios", f"{len(results)}: " + ", ".join(f"{n} {s}" for s, n in statuses.items())
    yield "GPUs in the last quarter", f"{min(gpus)} to {max(gpus)}, median {median(gpus):.0f}"
    yield "CPU-seconds to plan", f"median {median(seconds):.1f}, most {max(seconds):.0f}"
    yield "Pass `verify` with ten times the requests", _of([plan["passed"] for plan in plans])
    yield "Highest latency, as a share of its limit", f"{worst:.1%}"


def _search_rows(planned: list[Stages]) -> Iterator[tuple[object, ...]]:
    for stage, name in SEARCHES.items():
        for splits, size in (True, "small"), (False, "medium, no band split"):
            tried = [own for own in planned if own.get(stage, {}).get("splits") == splits]
            done = [own for own in tried if own[stage]["finished"]]
            if not (savings := [_saving(own, stage) for own in done]):
                continue
            cheaper = [own[stage] for own in done if _saving(own, stage) > SAME]
            counts = len(tried), len(tried) - len(done), sum(abs(s) <= SAME for s in savings)
            more = sum(s < -SAME for s in savings), len(cheaper), sum(c["passed"] for c in cheaper)
            gains = [max(saving, 0) for saving in savings]
            yield f"{name}, {size}", *counts, *more, f"{mean(gains):.2%}", f"{max(gains):.1%}"


def _baseline_rows(planned: list[Stages]) -> Iterator[tuple[object, ...]]:
    for key, name in BASELINES.items():
        fleets = [
            (fleet["passed"], fleet["cost"] / own["plan"]["costs"][0] - 1)
            for own in planned
            if (fleet := own.get("baselines", {}).get(key))
        ]
        if extra := [extra for passed, extra in fleets if passed]:
            spread = (f"{figure(extra):.0%}" for figure in (mean, median, max))
            failed = _of([not passed for passed, _ in fleets])
            yield name, len(fleets), failed, *spread, sum(share < -SAME for share in extra)


def _remarks(own: Stages) -> Iterator[str]:
    """What deserves a look."""
    for stage, result in own.items():
        if "crash" in result:
            yield f"{stage} crashed with {result['crash'].splitlines()[-1]}"
    if "costs" not in (plan := own["plan"]):
        return
    if not plan["passed"]:
        yield f"the plan fails, at {plan['worst'] or float('inf'):.1%} of a limit"
    for stage in (stage for stage in SEARCHES if own.get(stage, {}).get("finished")):
        if (saving := _saving(own, stage)) > SAME:
            verdict = "passes" if own[stage]["passed"] else "fails"
            yield f"the {stage} search saves {saving:.1%}, with a fleet that {verdict} `verify`"
        elif saving < -SAME:
            yield f"the {stage} search finds no fleet as cheap"
    for key in BASELINES:
        fleet = own.get("baselines", {}).get(key)
        if fleet and fleet["passed"] and fleet["cost"] < plan["costs"][0] * (1 - SAME):
            yield f"the {key} baseline passes for {1 - fleet['cost'] / plan['costs'][0]:.1%} less"


def _saving(own: Stages, stage: str) -> float:
    return 1 - (own[stage]["cost"] or float("inf")) / sum(own["plan"]["costs"])


def _of(facts: list[bool]) -> str:
    return f"{sum(facts)} of {len(facts)} ({mean(facts):.0%})"
