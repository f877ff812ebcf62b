"""Drilling a fleet, and mapping one replica's envelope."""

from typing import Literal

from fleetplan.api.plans import DEFAULT_OPTIONS, fleets_to_run
from fleetplan.api.sources import Overrides, PathLike, scenario_and_plan
from fleetplan.capacities.candidates import Candidates
from fleetplan.errors import InputError, Problem
from fleetplan.inputs.arguments import require_count
from fleetplan.inputs.options import read_options
from fleetplan.inputs.refusal import raise_problems
from fleetplan.operations.drill import drill_fleet
from fleetplan.operations.drill_hour import at_hour
from fleetplan.operations.drill_result import Drill
from fleetplan.operations.envelope import Envelope, map_envelope
from fleetplan.operations.envelope_subject import EnvelopeOptions, scenario_for, subject_of
from fleetplan.operations.events import read_event
from fleetplan.plans.detection import detection_problems
from fleetplan.plans.plan import Plan
from fleetplan.replay.fleet import start_fleet
from fleetplan.replica import Fabric
from fleetplan.replica.named_replica import fit_named
from fleetplan.runtime.resources import Options, make_runtime
from fleetplan.scenario import Scenario, periods


def drill(
    source: Plan | Scenario | PathLike,
    overrides: Overrides = None,
    *,
    event: Literal["failure", "spike", "upgrade"] = "failure",
    factor: float | None = None,
    duration_s: float | None = None,
    drain_s: float | None = None,
    fleet: PathLike | None = None,
    period: str | None = None,
    hour: int | str | None = None,
    seed: int = 0,
    options: Options = DEFAULT_OPTIONS,
) -> Drill:
    """Take a plan's fleet, or a fleet file's, through an event at the peak of one quarter.

    A spike has a `factor` and a `duration_s`, and an upgrade a `drain_s`. With levels, it is the
    heaviest one, or that of an `hour` such as 3 or "Sat 14:00".
    """
    require_count("--seed", seed, 0)
    asked = read_event(event, factor=factor, duration_s=duration_s, drain_s=drain_s)
    scenario, given = scenario_and_plan(source, overrides)
    fleets = fleets_to_run(scenario, given, fleet, period)
    quarter, written = at_hour(fleets, hour)
    is_clear = period or len(periods(scenario)) == 1
    notes = [] if is_clear else [f"{quarter.name} is drilled; --period chooses another quarter"]
    if quarter.share_of_time < 1 and hour is None:
        notes.append("the heaviest level is drilled; --hour chooses another, such as --hour 03:00")
    with make_runtime(options) as runtime:
        candidates = Candidates(scenario)
        running = start_fleet(candidates, quarter, written, runtime)
        if asked.kind == "failure":
            slower = detection_problems(scenario.resilience, [running.filled.placement])
            notes += [f"{problem.message}, so the drill takes that long" for problem in slower]
        return drill_fleet(candidates, running, asked, runtime, seed, notes)


def envelope(
    source: Plan | Scenario | PathLike | None = None,
    overrides: Overrides = None,
    *,
    model: str | None = None,
    gpu: str | None = None,
    engine: str | None = None,
    fabric: Fabric | None = None,
    ttft_ms: float | str | None = None,
    tpot_ms: float | str | None = None,
    percentile: float | str | None = None,
    options: Options = DEFAULT_OPTIONS,
    **asked: object,
) -> Envelope:
    """One replica by prompt length and load: that of a `model` on a `gpu`, or else a `source`'s.

    `band`, `node_type`, `precision`, `tp`, `pp` and `ep` choose the replica. `input_tokens` and
    `rps` are lists, and `output_tokens` replaces the band's replies.
    """
    question = read_options(EnvelopeOptions, "envelope", **asked)
    if source is None:
        if not (model and gpu):
            fix = "name a plan or a scenario, or give --model and --gpu"
            raise InputError(Problem("there is no replica to simulate", fix=fix))
        size = question.tp or 1, question.pp or 1
        replica, _ = fit_named(model, gpu, question.precision, *size, engine, fabric=fabric)
        source = scenario_for(replica)
    else:
        named = {"--model": model, "--gpu": gpu, "--engine": engine, "--fabric": fabric}
        raise_problems(
            Problem("the scenario already gives it", field=option, fix="change it with --set")
            for option, value in named.items()
            if value
        )
    limits: dict[str, object] = {"ttft_ms": ttft_ms, "tpot_ms": tpot_ms, "percentile": percentile}
    subject = subject_of(*scenario_and_plan(source, overrides), question, limits)
    with make_runtime(options) as runtime:
        return map_envelope(subject, question, runtime)
