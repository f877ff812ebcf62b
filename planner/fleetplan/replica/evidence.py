"""How far measurements back a replica's predicted speed."""

from typing import Literal

from fleetplan.inputs.section import Section
from fleetplan.replica.replica import Replica


class Evidence(Section):
    kind: Literal["calibrated", "validated", "extrapolated"]
    margin: float
    """The slow-down of every step that `headroom.performance: auto` applies."""
    missing: str | None
    """What nobody has measured."""


def evidence(replica: Replica, input_tokens: float, output_tokens: float) -> Evidence:
    return Evidence(kind="extrapolated", margin=0.10, missing="the profile is not yet fitted")
