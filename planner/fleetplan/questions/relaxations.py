"""What each latency limit costs: the plan made again with that limit alone made looser."""

from collections.abc import Iterator

from fleetplan.inputs.section import Section
from fleetplan.planning import variant_of
from fleetplan.plans.fleet import Metric
from fleetplan.plans.plan import Plan
from fleetplan.plans.words import limit_words
from fleetplan.questions.planner import Planner, expected_cost
from fleetplan.questions.revisions import changed, in_variant
from fleetplan.runtime.resources import Runtime
from fleetplan.scenario import Band, Scenario
from fleetplan.scenario.levels import deadlines_of
from fleetplan.simulation.tally import LATENCY_METRICS

LOOSER = 1.5  # enough to move a fleet by whole nodes, and a change that a product might accept


class Relaxation(Section):
    band: str
    metric: Metric
    percentile: float
    limit: float
    relaxed_limit: float
    saving: float | None
    """Over the horizon, in the plan's precisions. Null where the time limit came first."""


def relaxations(plan: Plan, runtime: Runtime) -> Iterator[Relaxation]:
    scenario = in_variant(plan.scenario, variant_of(plan))
    limits = (
        (band, number, metric, limit)
        for band in scenario.bands
        if band.name not in deadlines_of(scenario)  # Its queue takes up any longer wait.
        for number, slo in enumerate(band.slo)
        for metric in LATENCY_METRICS
        if (limit := getattr(slo, metric))
    )
    for band, number, metric, limit in limits:
        percentile, saving = band.slo[number].percentile, None
        if not runtime.is_out_of_time:
            label = f"A looser {limit_words(metric, percentile)} for {band.name}"
            looser = Planner(runtime).plan(_loosened(scenario, band, number, metric), label)
            # The plan's own fleet meets the looser limit too.
            saving = round(max(expected_cost(plan) - expected_cost(looser), 0), 2)
        yield Relaxation(
            band=band.name,
            metric=metric,
            percentile=percentile,
            limit=limit,
            relaxed_limit=limit * LOOSER,
            saving=saving,
        )


def _loosened(scenario: Scenario, band: Band, number: int, metric: Metric) -> Scenario:
    slos = list(band.slo)
    slos[number] = slos[number].model_copy(update={metric: getattr(slos[number], metric) * LOOSER})
    looser = band.model_copy(update={"slo": tuple(slos)})
    return changed(
        scenario, bands=tuple(looser if other is band else other for other in scenario.bands)
    )
