"""The pairs that the docs say do not combine, restated from a scenario's own keys."""

from collections.abc import Iterator
from typing import NamedTuple

from fleetplan.errors import Problem
from random_scenarios import Document


class Clash(NamedTuple):
    field: str
    """The key that a refusal is placed on, which names one of the two things."""
    other: str
    """What its message calls the other."""
    is_certain: bool = True
    """False where the planner chooses the split, and may find one that has no clash."""

    def is_named_by(self, problem: Problem) -> bool:
        return problem.field == self.field and self.other in problem.message

    def __str__(self) -> str:
        key = self.field.split(".", 2)[-1] if self.field.startswith("bands") else self.field
        return f"`{key}` with {self.other}"


def clashes_of(scenario: Document) -> Iterator[Clash]:
    yield from _of_speculation(scenario)
    engine = scenario["engine"]["name"]
    if engine != "vllm" and scenario["routing"].get("policy") == "cache-aware":
        yield Clash("routing.policy", engine)
    if scenario["resilience"].get("spare") == "cold" and scenario["resilience"]["lose"] != "node":
        yield Clash("resilience.spare", "lose")
    for band in scenario["bands"]:
        for key, other in _of_a_band(scenario, band):
            yield Clash(f"bands.{band['name']}.{key}", other)
        if "model" not in band:  # A band's own model is small and dense.
            yield from _of_the_split(scenario, band)


def _of_speculation(scenario: Document) -> Iterator[Clash]:
    if not (speculative := scenario["engine"].get("speculative")):
        return
    engine, method = scenario["engine"]["name"], speculative["method"]
    if engine == "trtllm" or (engine, method) == ("sglang", "ngram"):
        yield Clash("engine.speculative.method", engine)
    if any("model" in band for band in scenario["bands"]):
        if "checkpoint" in speculative:
            yield Clash("engine.speculative.method", "2 models")
        elif method == "mtp":
            yield Clash("engine.speculative.method", "no layers for multi-token prediction")
    if "pp" in scenario:
        yield Clash("pp", "speculative decoding")


def _of_the_split(scenario: Document, band: Document) -> Iterator[Clash]:
    engine, first = scenario["engine"], scenario["node_types"][0]
    has_stages, has_ranks = "pp" in scenario, scenario.get("ep", [1]) > scenario["tp"]
    is_stated = has_stages or has_ranks
    # One node of the second type holds any of the models.
    is_open = "fabric" in first and not is_stated and len(scenario["node_types"]) == 1
    if engine["name"] != "vllm" and has_ranks:
        yield Clash("ep", engine["name"])
    if engine["name"] == "trtllm" and (has_stages or is_open):
        for node_type in scenario["node_types"]:
            yield Clash(f"node_types.{node_type['name']}.fabric", "trtllm", is_stated)
    is_cached = "session" in band or band.get("prefix_hit_rate") == "auto"
    if is_cached and (has_ranks or is_open):
        key = "session" if "session" in band else "prefix_hit_rate"
        yield Clash(f"bands.{band['name']}.{key}", "data-parallel ranks", is_stated)
    if "beam_width" in band and (is_stated or is_open):
        yield Clash(f"bands.{band['name']}.beam_width", "ranks or pipeline stages", is_stated)
    if is_open and _always_drafts(engine):
        yield Clash("engine.speculative.draft_tokens", "pipeline stages", is_certain=False)


def _of_a_band(scenario: Document, band: Document) -> Iterator[tuple[str, str]]:
    engine = scenario["engine"]["name"]
    if "session" in band and "trace" in band:
        yield "session", "trace"
    if "deadline_hours" in band:
        yield from (("deadline_hours", key) for key in ("session", "trace") if key in band)
    if "priority" in band and engine == "trtllm":
        yield "priority", engine
    if "beam_width" in band:
        yield from (("beam_width", other) for other in _with_beams(scenario))


def _with_beams(scenario: Document) -> Iterator[str]:
    engine = scenario["engine"]
    if engine["name"] != "vllm":
        yield engine["name"]
    if _always_drafts(engine):
        yield "speculative decoding"
    if "max_queued_requests" in scenario["routing"]:
        yield "max_queued_requests"


def _always_drafts(engine: Document) -> bool:
    return "speculative" in engine and 0 not in engine["speculative"]["draft_tokens"]
