"""Reading a scenario before the planner is imported, so that an error in it shows at once."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fleetplan.scenario import Scenario


def read_early(
    source: Path, overrides: list[str] | None
) -> tuple["Scenario | Path", list[str] | None]:
    """The source, and the overrides still to apply. A plan is left for the planner to read."""
    from fleetplan.inputs.documents import read_document
    from fleetplan.loading import load_scenario

    if "format" in read_document(source).values:
        return source, overrides
    return load_scenario(source, overrides), None
