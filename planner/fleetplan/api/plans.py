"""Making a plan, and replaying one."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from fleetplan.api.sources import Overrides, PathLike, as_scenario, plan_to_run, scenario_and_plan
from fleetplan.capacities.candidates import Candidates
from fleetplan.errors import InputError, Problem
from fleetplan.inputs.arguments import as_path, require_choice, require_count, require_number
from fleetplan.inputs.documents import Document
from fleetplan.inputs.refusal import raise_problems
from fleetplan.planning import make_plan
from fleetplan.planning.model_export import COMMENT_MARKS, fleet_model
from fleetplan.plans.audit import audit
from fleetplan.plans.detection import detection_problems
from fleetplan.plans.fleet_checks import fleet_findings
from fleetplan.plans.fleet_file import FleetFile, fleet_of
from fleetplan.plans.fleet_reader import load_fleets
from fleetplan.plans.level_demand import at_their_levels
from fleetplan.plans.plan import Plan, PlannedPeriod
from fleetplan.plans.plan_file import period_number, require_fleet
from fleetplan.plans.portable import with_short_model_names
from fleetplan.replay.fleet import Verification, joined, verify_fleets
from fleetplan.runtime.resources import Options, make_runtime
from fleetplan.scenario import LogOptions, Period, Scenario, periods
from fleetplan.scenario.levels import deadlines_of
from fleetplan.simulation.demand import Traffic

if TYPE_CHECKING:
    from fleetplan.traffic.trace import Trace

    Log = Mapping[str, Trace]

Fleets = list[tuple[Period, FleetFile]]

DEFAULT_OPTIONS = Options()
MOST_LENGTH = 100  # times the usual requests, which already takes minutes


def plan(
    scenario: Scenario | PathLike, overrides: Overrides = None, options: Options = DEFAULT_OPTIONS
) -> Plan:
    """The cheapest fleet, replayed. If there is none, the plan's `reasons` say why."""
    with make_runtime(options) as runtime:
        job = as_scenario(scenario, overrides)
        raise_problems(detection_problems(job.resilience))
        made = make_plan(job, runtime)
    placements = [level.placement for level in made.by_level]
    raise_problems(detection_problems(made.scenario.resilience, placements))
    return made


def export_model(
    plan: Plan | PathLike,
    form: Literal["lp", "mps"],
    period: str | None = None,
    options: Options = DEFAULT_OPTIONS,
) -> str:
    """One quarter's mixed-integer program, by default the first's, for another solver."""
    require_choice("form", form, COMMENT_MARKS)
    planned = with_short_model_names(plan_to_run(plan))
    require_fleet(planned)
    number = period_number((each.period for each in planned.periods), period)
    with make_runtime(options) as runtime:
        return fleet_model(planned, number, form, runtime)


def verify(
    source: Plan | Scenario | PathLike,
    overrides: Overrides = None,
    *,
    fleet: PathLike | None = None,
    period: str | None = None,
    seed: int = 0,
    length: float = 1,
    trace: PathLike | None = None,
    log_options: LogOptions | None = None,
    options: Options = DEFAULT_OPTIONS,
) -> Verification:
    """Replay a plan's fleets, or a fleet file against a scenario, healthy and degraded.

    No `seed` is one that the planner uses. `length` multiplies the requests simulated. A `trace`
    is replayed as recorded, in place of the bands' own traffic.
    """
    require_count("--seed", seed, 0)
    require_number("--length", length, 1, MOST_LENGTH)
    scenario, given = scenario_and_plan(source, overrides)
    log = None if trace is None else _read_log(as_path(trace), scenario, log_options)
    fleets = fleets_to_run(scenario, given, fleet, period)
    logged = (band.trace.facts for band in scenario.bands if band.trace and band.trace.facts)
    notes = [note for facts in (log.values() if log else logged) for note in facts.notes]
    if len(periods(scenario)) > 1 and not period and (fleet or trace):
        fleets = of_first_quarter(fleets)
        notes.append(f"only {fleets[0][0].name} is replayed; --period chooses another quarter")
    replays = _logs_by_level(scenario, log, fleets, notes) if log else [(None, fleets)]
    faults = audit(given) if given and not fleet else []
    with make_runtime(options) as runtime:
        parts = []
        for traces, on_fleets in replays:
            candidates = Candidates(scenario, Traffic(scenario, traces))
            parts.append(verify_fleets(candidates, on_fleets, runtime, seed, length, faults, notes))
    return joined(parts)


def _logs_by_level(
    scenario: Scenario, log: "Log", fleets: Fleets, notes: list[str]
) -> "list[tuple[Log | None, Fleets]]":
    """Each level's fleet gets the requests of its own hours."""
    from fleetplan.traffic.log_hours import log_during, shows_its_hours

    if all(fleet == fleets[0][1] for _, fleet in fleets):
        return [(log, fleets[:1])]
    if not all(map(shows_its_hours, log.values())):
        notes.append("the log has no dates, so it is replayed on the level with the most nodes")
        return [(log, [max(fleets, key=lambda level: sum((level[1].nodes or {}).values()))])]
    waiting = deadlines_of(scenario)
    replays: list[tuple[Log | None, Fleets]] = []
    for level, fleet in fleets:
        part = log_during(log, level.hours, scenario.day.time_zone)
        queued = [band for band in part if band in waiting and not level.peak_rps[band]]
        notes.extend(
            f"{band} is not replayed in the hours in which the plan queues it" for band in queued
        )
        if served := {band: trace for band, trace in part.items() if band not in queued}:
            replays.append((served, [(level, fleet)]))
    if not replays:
        message = "the log has only work that waits, in hours in which the plan queues it"
        raise InputError(Problem(message, fix="give a log of what the queue fed to the fleet"))
    return replays


def fleets_to_run(
    scenario: Scenario, given: Plan | None, fleet: PathLike | None, period: str | None
) -> Fleets:
    """The fleet file's; or else the plan's, in every quarter or in the one asked for.

    A quarter with levels is there once for each.
    """
    quarters = periods(scenario)
    names = [quarter.name for quarter in quarters]
    asked = period and names[period_number(names, period)]
    if fleet is not None:
        loaded = load_fleets(as_path(fleet), scenario, asked)
        stated = loaded.by_level[0].period if loaded.by_level[0].period in names else None
        return at_their_levels(scenario, quarters[period_number(names, asked or stated)], *loaded)
    if given is None:
        fix = "add --fleet FILE, or name a plan.json"
        raise InputError(Problem("a scenario has no fleet of its own", fix=fix))
    require_fleet(given)
    planned = {each.period: each for each in given.periods}
    wanted = [quarter for quarter in quarters if quarter.name == (asked or quarter.name)]
    raise_problems(
        Problem(f"the plan has no fleet for {quarter.name}", fix="plan again with these settings")
        for quarter in wanted
        if quarter.name not in planned
    )
    fleets = [
        pair for quarter in wanted for pair in _by_level(scenario, quarter, planned[quarter.name])
    ]
    raise_problems(
        Document(written.model_dump(mode="json"), level.name).problem(*finding)
        for level, written in fleets
        for finding in fleet_findings(written, scenario)
    )
    return fleets


def of_first_quarter(fleets: list[tuple[Period, FleetFile]]) -> list[tuple[Period, FleetFile]]:
    first, _ = fleets[0]
    return [(level, fleet) for level, fleet in fleets if level.name == first.name]


def _by_level(
    scenario: Scenario, quarter: Period, planned: PlannedPeriod
) -> list[tuple[Period, FleetFile]]:
    return at_their_levels(scenario, quarter, list(map(fleet_of, planned.by_level)), planned)


def _read_log(path: Path, scenario: Scenario, options: LogOptions | None) -> "Log":
    from fleetplan.traffic.traces import split_by_edges

    return split_by_edges(path, scenario, options)
