"""Reading `--if` into cases: the scenario with some settings changed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from fleetplan.errors import InputError, Problem
from fleetplan.inputs.refusal import quote
from fleetplan.loading import revise_scenario
from fleetplan.questions.choices import MOST_CASES, split_outside_brackets
from fleetplan.scenario import Scenario

IF_FIX = "write KEY=VALUE; KEY=VALUE, as in 'demand_factor=1.3; resilience.lose=none'"


@dataclass(frozen=True)
class Case:
    name: str
    text: str
    """As `--if` takes it."""
    scenario: Scenario
    source: str | None = None
    """Under `--by risk`: where the size of the change comes from."""


def read_cases(scenario: Scenario, texts: Sequence[str]) -> list[Case]:
    """The problems of all of them are raised together."""
    if len(texts) > MOST_CASES:
        message = f"is given {len(texts)} times, and the most is {MOST_CASES}"
        raise InputError(Problem(message, field="--if", fix="ask the others in another run"))
    cases, problems = list[Case](), list[Problem]()
    for text in dict.fromkeys(text.strip() for text in texts):
        try:
            cases.append(Case(text, text, scenario_if(scenario, text)))
        except InputError as error:
            problems += (replace(problem, file=f"--if {quote(text)}") for problem in error.problems)
    if problems:
        raise InputError(*problems)
    return cases


def scenario_if(scenario: Scenario, text: str) -> Scenario:
    if not (settings := list(filter(None, split_outside_brackets(text, ";")))):
        raise InputError(Problem("sets nothing", fix=IF_FIX))
    if any(
        "=" in part
        for setting in settings
        for part in list(split_outside_brackets(setting, ","))[1:]
    ):
        raise InputError(Problem("has a comma between two settings", fix=IF_FIX))
    return revise_scenario(scenario, settings)


def what_runs(scenario: Scenario) -> object:
    """The hardware and software. If they change, so may the best precision and the errors."""
    usable = (node_type for node_type in scenario.node_types if node_type.max_nodes != 0)
    cards = {(node.gpu, node.link, node.gpus, node.fabric) for node in usable}
    bands = {(band.model, band.precisions, band.min_quality) for band in scenario.bands}
    precisions = scenario.precisions, scenario.mix_precisions
    splits = scenario.tp, scenario.pp, scenario.ep
    return scenario.model, scenario.engine, precisions, splits, cards, bands
