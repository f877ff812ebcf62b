"""What the user should be told about how their scenario was understood."""

from collections.abc import Iterator
from pathlib import PurePath

from fleetplan.scenario.assumed import assumed_figures
from fleetplan.scenario.bands import Band
from fleetplan.scenario.day_notes import day_notes
from fleetplan.scenario.demand import Demand
from fleetplan.scenario.forecast import Forecast
from fleetplan.scenario.forecast_table import short_quarters
from fleetplan.scenario.holdings import retirement_notes
from fleetplan.scenario.horizon import periods
from fleetplan.scenario.period import Period
from fleetplan.scenario.schema import Scenario


def scenario_notes(scenario: Scenario) -> list[str]:
    forecast, quarters = scenario.forecast or Forecast(), periods(scenario)
    notes = list(forecast.notes)
    if scenario.placeholders:
        notes.append(
            f"Still placeholders: {', '.join(scenario.placeholders)}. Put in your own figures, "
            "then remove `placeholders` from the scenario"
        )
    if short := short_quarters(forecast.table, scenario.finance.fiscal_year_start_month):
        notes.append(f"The forecast has only some of the months of {' and '.join(short)}")
    for band in scenario.bands:
        notes += (f"{band.name}: {note}" for note in _band_notes(band, forecast, quarters[0]))
        is_whole = band.session or any(band.name in period.cycles for period in quarters)
        if is_whole and scenario.routing.split_at_input_tokens:
            notes.append(f"{band.name}: users and sessions are not split by split_at_input_tokens")
        notes += _log_notes(band)
    notes += day_notes(scenario, quarters)
    return list(dict.fromkeys([*notes, *_cache_notes(scenario), *supply_notes(scenario)]))


def _cache_notes(scenario: Scenario) -> Iterator[str]:
    if not any(band.simulates_cache for band in scenario.bands):
        for node in (node for node in scenario.node_types if node.host_cache_gib):
            yield (
                f"{node.name}: its host_cache_gib changes nothing, since no band has a session or "
                "prefix_hit_rate: auto"
            )


def supply_notes(scenario: Scenario) -> list[str]:
    """What is assumed of the nodes that are owned or may be bought."""
    assumed = (
        f"{figure.key} is left out, so {figure.value:g} is assumed: {figure.source}. Give your own"
        for figure in assumed_figures(scenario)
    )
    return [*assumed, *retirement_notes(scenario)]


def _log_notes(band: Band) -> Iterator[str]:
    if not band.trace or not (facts := band.trace.facts):
        return
    yield from facts.notes
    if facts.shows_prefixes and "prefix_hit_rate" not in band.model_fields_set:
        yield (
            f"{PurePath(band.trace.file).name} has block hashes or session ids, but is planned "
            "with no cache hits. To simulate them, give its bands prefix_hit_rate: auto"
        )


def _band_notes(band: Band, forecast: Forecast, first: Period) -> Iterator[str]:
    rows = forecast.rows_of(band.name)
    if rows and (replaced := [unit for unit in band.stated_units() if unit != "mean_rps"]):
        yield f"the forecast's table gives its demand, in place of its own {replaced[0]}"
    if forecast.table and not rows:
        yield "the forecast's table has no rows for it, so it keeps its own rate and growth"
    if band.quarterly_factor is not None and not forecast.quarters and not forecast.table:
        yield "its growth has no effect without forecast.quarters"
    source: Demand = rows[0] if rows else band
    peak = f"a peak of {first.peak_rps[band.name]:,.2f} requests/s in {first.name}"
    if source.peak_concurrent_users is not None:
        if band.trace:
            yield (
                f"{peak} follows from peak_concurrent_users, think_time_s and the slowest reply "
                "that the limits allow; the log is replayed at that rate, and waits for no reply"
            )
    elif source.peak_rps is None and source.stated_units():
        if source.peak_to_mean or band.peak_to_mean:
            yield f"{peak} follows from {source.stated_units()[0]} and peak_to_mean"
        elif band.profile and not band.deadline_hours:
            yield f"{peak} follows from {source.stated_units()[0]} and its profile"
