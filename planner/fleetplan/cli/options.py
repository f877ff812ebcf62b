"""The arguments and options that several commands take."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer


class SolverName(StrEnum):
    highs = "highs"
    cbc = "cbc"


GPU_HELP = "A name from `fleetplan catalog`, or a YAML file with your own card."
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Override the scenario, as in bands.chat.peak_rps=30. Repeatable.",
    ),
]
PlanPath = Annotated[Path, typer.Argument(metavar="PLAN", help="A plan.json.")]
Solver = Annotated[SolverName, typer.Option(case_sensitive=False, help="The MILP solver.")]
TimeLimit = Annotated[
    float | None,
    typer.Option(
        metavar="SECONDS",
        help="Stop looking for a cheaper fleet after this long; 600 if left out. "
        "A first fleet is always found and replayed.",
    ),
]
Gap = Annotated[
    float | None,
    typer.Option(metavar="SHARE", help="Stop this near to the lower bound; from 0 to 0.5."),
]
Threads = Annotated[int | None, typer.Option(help="Cores to use. Results do not depend on it.")]
NoCache = Annotated[
    bool, typer.Option("--no-cache", help="Neither read nor keep simulated results.")
]
PeriodName = Annotated[
    str | None, typer.Option("--period", metavar="QUARTER", help="As in 2027Q3.")
]
Source = Annotated[
    Path, typer.Argument(metavar="PLAN|SCENARIO", help="A plan.json, or a scenario.")
]
FleetPath = Annotated[
    Path | None, typer.Option("--fleet", metavar="FILE", help="Pools, and perhaps their placement.")
]
Seed = Annotated[int, typer.Option(help="Of the replay. None is a seed that the planner uses.")]


def given_options(context: typer.Context, *but: str) -> dict[str, Any]:
    """A command's parameters by name, for a function that has the same keywords."""
    return {key: value for key, value in context.params.items() if key not in but}
