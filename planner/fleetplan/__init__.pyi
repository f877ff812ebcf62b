"""The public API. `__init__.py` loads each of these names when it is first used."""

from .api.hardware import (
    calibrate as calibrate,
    catalog_table as catalog_table,
    fit as fit,
    predict as predict,
    prediction_errors as prediction_errors,
    write_profile as write_profile,
)
from .api.logs import LogOptions as LogOptions, bands as bands
from .api.operations import drill as drill, envelope as envelope
from .api.plans import export_model as export_model, plan as plan, verify as verify
from .api.questions import (
    capacity as capacity,
    compare as compare,
    explain as explain,
    write_comparison as write_comparison,
)
from .api.reports import (
    accept as accept,
    diff as diff,
    export as export,
    report as report,
    tables as tables,
    write_plan as write_plan,
)
from .api.rolling import roll as roll
from .api.sizing import size as size
from .api.sources import load_scenario as load_scenario
from .calibration.calibration import Calibration as Calibration
from .catalog import Profile as Profile
from .deployment.acceptance.verdict import Acceptance as Acceptance
from .deployment.bundle import Export as Export
from .errors import InputError as InputError
from .loading.rolling.next_scenario import Roll as Roll
from .logs import Survey as Survey
from .metrics.survey import MetricsSurvey as MetricsSurvey
from .operations.drill_result import Drill as Drill
from .operations.envelope import Envelope as Envelope
from .plans.plan import Plan as Plan
from .plans.plan_file import load_plan as load_plan
from .questions.capacity import Capacity as Capacity
from .questions.comparison import Comparison as Comparison
from .questions.explanation import Explanation as Explanation
from .questions.sizing import Sizing as Sizing
from .replica import MemoryFit as MemoryFit
from .reports.diff import PlanDiff as PlanDiff
from .runtime.resources import Options as Options
from .scenario import Scenario as Scenario
