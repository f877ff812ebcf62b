"""The job to plan: its schema, and the checks that span its sections."""

from fleetplan.scenario.bands import Band, Measured
from fleetplan.scenario.forecast import Forecast
from fleetplan.scenario.futures import Future
from fleetplan.scenario.horizon import first_quarter, period_index, periods
from fleetplan.scenario.lengths import Lengths
from fleetplan.scenario.nodes import Holding, NodeType
from fleetplan.scenario.notes import scenario_notes
from fleetplan.scenario.offers import Offer
from fleetplan.scenario.period import Period
from fleetplan.scenario.policy import Finance, Headroom, Resilience, Routing
from fleetplan.scenario.schema import Scenario
from fleetplan.scenario.site import Site
from fleetplan.scenario.slo import Slo
from fleetplan.scenario.trace_source import Edges, LogOptions

__all__ = [
    "Band",
    "Edges",
    "Finance",
    "Forecast",
    "Future",
    "Headroom",
    "Holding",
    "Lengths",
    "LogOptions",
    "Measured",
    "NodeType",
    "Offer",
    "Period",
    "Resilience",
    "Routing",
    "Scenario",
    "Site",
    "Slo",
    "first_quarter",
    "period_index",
    "periods",
    "scenario_notes",
]
