"""Where a table of demand is, and how to read it."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import model_validator

from fleetplan.inputs.numbers import Mark
from fleetplan.inputs.quantities import Keyword, Name
from fleetplan.inputs.section import Section

READING_OPTIONS = ("sheet", "unit", "decimal_mark")

Unit = Literal[
    "peak_rps", "peak_concurrent_users", "mean_rps", "requests_per_day", "tokens_per_day"
]


class DemandFile(Section):
    key: ClassVar[str] = "forecast"  # where it stands in a scenario

    file: str | None = None
    sheet: Name | None = None
    """The workbook's sheet, where several hold a table."""
    unit: Annotated[Unit, Keyword] | None = None
    """What the file's figures are, where it does not say. Left out: `peak_rps`."""
    decimal_mark: Mark | None = None
    """The file's decimal mark, where its numbers do not settle it."""

    @model_validator(mode="before")
    @classmethod
    def _accept_a_path(cls, given: Any) -> Any:
        return {"file": given} if isinstance(given, str) and given else given
