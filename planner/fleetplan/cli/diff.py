from pathlib import Path
from typing import Annotated

import typer

from fleetplan.cli.options import AsJson
from fleetplan.cli.output import answer


def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="The earlier plan.json.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The later plan.json.")],
    as_json: AsJson = False,
) -> None:
    """Show the inputs, orders, pools and costs that changed between two plans."""
    from fleetplan.api import reports
    from fleetplan.reports.screens.diff import show_diff

    answer(reports.diff(old, new), as_json, show_diff)
