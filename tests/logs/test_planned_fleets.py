"""From a raw log to a fleet, and back: replayed on that log, and against a search by replay."""

import json
from bisect import bisect_left
from functools import cache
from pathlib import Path

import pytest

import fleetplan

OWN_LOG = Path(__file__).parents[2] / "scenarios/requests.csv"
# One replica a node, so that one node more or less is a fine step.
QUICK = ["node_types.hgx.gpus=2", "tp=2", "engine.max_num_batched_tokens=1024"]
LINES_KEPT = 1500
POOL = {"node_type": "hgx", "precision": "fp8-kv8", "tp": 2}


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    """The start of a log, and the plan for it, made from its summary."""

    @cache
    def planned(whole):
        folder = tmp_path_factory.mktemp("bands")
        log, scenario = folder / whole.name, folder / "scenario.yaml"
        log.write_text("\n".join(whole.read_text().splitlines()[:LINES_KEPT]))
        fleetplan.bands(log, scenario, summary=True)
        return log, fleetplan.plan(scenario, QUICK)

    return planned


def groupings(names):
    """Every way to put the bands into pools."""
    if not names:
        yield []
        return
    for rest in groupings(names[1:]):
        yield [names[:1], *rest]
        for n, group in enumerate(rest):
            yield [*rest[:n], names[:1] + group, *rest[n + 1 :]]


def fewest_nodes_that_pass(plan, log, fleet):
    """Up to as many as the plan has, by replay alone."""
    most = plan.periods[0].nodes["hgx"]

    def passes(bands, replicas):
        fleet.write_text(json.dumps({"pools": [POOL | {"bands": bands, "replicas": replicas}]}))
        checks = fleetplan.verify(plan, fleet=fleet, trace=log).checks
        return all(check.passed for check in checks if check.band in bands)

    @cache
    def fewest(bands):
        return bisect_left(range(most + 1), True, 2, key=lambda replicas: passes(bands, replicas))

    names = tuple(band.name for band in plan.scenario.bands)
    return min(sum(map(fewest, grouping)) for grouping in groupings(names))


@pytest.mark.parametrize(
    "name",
    [
        "own",
        "AzureLLMInferenceTrace_conv.csv",
        "AzureLLMInferenceTrace_code.csv",
        "mooncake_conversation_trace.jsonl",
    ],
)
def test_the_fleet_passes_on_the_raw_log_and_is_near_the_cheapest(planned, request, tmp_path, name):
    whole = OWN_LOG if name == "own" else request.getfixturevalue("public_data") / "traces" / name
    log, plan = planned(whole)
    assert fleetplan.verify(plan, trace=log).passed
    fewest = fewest_nodes_that_pass(plan, log, tmp_path / "fleet.json")
    assert fewest <= plan.periods[0].nodes["hgx"] <= max(1.15 * fewest, fewest + 1)


def test_the_code_trace_gives_one_fleet_in_azures_and_vidurs_schema(planned, public_data):
    azure, vidur = (
        planned(public_data / "traces" / name)[1].periods[0]
        for name in ("AzureLLMInferenceTrace_code.csv", "vidur_splitwise_code.csv")
    )
    assert (azure.pools, azure.placement) == (vidur.pools, vidur.placement)
