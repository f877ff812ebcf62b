"""Memory fit, step time and evidence of one replica."""

from fleetplan.replica.evidence import Evidence, evidence
from fleetplan.replica.memory import MemoryFit, fit_memory
from fleetplan.replica.replica import Replica
from fleetplan.replica.step import StepParts, StepTime, step_parts, step_time

__all__ = [
    "Evidence",
    "MemoryFit",
    "Replica",
    "StepParts",
    "StepTime",
    "evidence",
    "fit_memory",
    "step_parts",
    "step_time",
]
