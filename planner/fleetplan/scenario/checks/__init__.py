"""Checks that span a scenario's sections. Each yields keys, a message and a fix."""

from fleetplan.inputs.refusal import Finding
from fleetplan.scenario.checks import beams, demand, engine, prices, speculation, supply, users
from fleetplan.scenario.electricity import price_is_known
from fleetplan.scenario.quality import quality_findings
from fleetplan.scenario.racks import racks_can_be_planned
from fleetplan.scenario.schema import Scenario

# A later stage computes with what an earlier one has checked.
STAGES = (
    (demand.traces_were_read,),
    (
        demand.names_are_known,
        demand.bands_have_demand,
        demand.table_is_whole,
        supply.dates_have_a_start,
        engine.has_the_settings,
        engine.samples_run_together,
        supply.futures_are_whole,
    ),
    (beams.beam_findings,),
    (demand.horizon_is_forecast, supply.holdings_are_not_ahead),
    (demand.demand_is_in_range, supply.nodes_arrive_in_time, supply.dates_are_in_order),
    (demand.futures_are_in_range,),
    (users.sessions_fit,),
    (supply.shortfall_has_a_price, price_is_known, racks_can_be_planned),
)


def scenario_findings(scenario: Scenario) -> list[Finding]:
    """All that is wrong with a scenario that is about to be planned."""
    return contradictions(scenario) or _unsupported(scenario) or _unusable_splits(scenario)


def _unsupported(scenario: Scenario) -> list[Finding]:
    return [
        *users.user_findings(scenario),
        *users.sessions_share_a_profile(scenario),
        *engine.ep_has_experts(scenario),
        *engine.lacking_features(scenario),
        *engine.prefixes_of_hybrids(scenario),
        *speculation.speculation_findings(scenario),
        *engine.unusable_cards(scenario),
        *engine.unusable_policy(scenario, scenario.routing.policy, ("routing", "policy")),
        *prices.prices_are_usual(scenario),
        *prices.draws_are_usual(scenario),
        *quality_findings(scenario.precisions, scenario.bands),
    ]


def _unusable_splits(scenario: Scenario) -> list[Finding]:
    has_fabric = any(node_type.fabric for node_type in scenario.node_types)
    if not has_fabric and max((1, *(scenario.pp or ()), *(scenario.ep or ()))) == 1:
        return []
    from fleetplan.scenario.checks.splits import split_findings  # NumPy is slow to import.

    return list(split_findings(scenario))


def contradictions(scenario: Scenario) -> list[Finding]:
    """The findings of the first stage that has any. A stored plan must pass only these."""
    for checks in STAGES:
        if findings := [finding for check in checks for finding in check(scenario)]:
            return findings
    return []
