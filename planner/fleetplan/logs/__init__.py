"""From a request log to bands, and a scenario that plans them."""

from fleetplan.logs.display import show
from fleetplan.logs.draft import check_target, write_scenario
from fleetplan.logs.split import parse_edges
from fleetplan.logs.survey import Survey, survey_log

__all__ = ["Survey", "check_target", "parse_edges", "show", "survey_log", "write_scenario"]
