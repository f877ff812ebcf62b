"""Whether benchmark results show that a quarter's pools meet their limits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pydantic import ConfigDict, Field

from fleetplan.calibration.features import MOST_PLAIN_HIT_RATE
from fleetplan.deployment.acceptance.checks import MeasuredCheck, faults_of, measured_checks
from fleetplan.deployment.acceptance.results import Result
from fleetplan.deployment.benchmark.commands import deployment_facts
from fleetplan.deployment.benchmark.workloads import (
    Workload,
    bands_left_out,
    hardest_level,
    looser_than_planned,
    workloads,
)
from fleetplan.deployment.rollout import Rollout
from fleetplan.deployment.served_pool import ServedPool
from fleetplan.deployment.speculation import planned_acceptance
from fleetplan.errors import InputError, Problem, suggest
from fleetplan.inputs.refusal import quote
from fleetplan.inputs.section import Section
from fleetplan.plans.drafts import draft_tokens
from fleetplan.plans.fleet import Pool
from fleetplan.plans.users import cache_activities
from fleetplan.plans.words import hit_words

LEAST_OVERLAP = 0.8  # of a band's run, with each other band of its pool
ACCEPTANCE_NOISE = 0.03  # of a mean over a few thousand steps, or of one read from the token gaps


class AcceptedRun(Section):
    """One band on one pool, measured."""

    model_config = ConfigDict(populate_by_name=True, serialize_by_alias=True)

    pool: str
    band: str
    file: str | None = None
    replicas: int | None = None
    passed: bool = Field(alias="pass")
    faults: tuple[str, ...] = ()
    """Why the run does not count, whatever its latencies."""
    checks: tuple[MeasuredCheck, ...] = ()


class Acceptance(Section):
    model_config = ConfigDict(populate_by_name=True, serialize_by_alias=True)

    passed: bool = Field(alias="pass")
    period: str
    runs: tuple[AcceptedRun, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class _Placed:
    pool: str
    band: str
    result: Result


def judge(
    rollout: Rollout, results: Sequence[Result], pool: str | None, band: str | None
) -> Acceptance:
    """Every pool, or the one named. Results that do not name their run are of `pool` and `band`."""
    chosen = _chosen_pools(rollout, pool)
    tested = [hardest_level(rollout, own) for own in chosen]
    tests = [result for result in results if result.run or not result.facts]
    placed = [_place(rollout, result, [own for _, own in tested], band) for result in tests]
    planned = [
        (level, work)
        for level, own in tested
        for work in workloads(level, own, _replicas(own, placed))
    ]
    runs = [run for level, work in planned for run in _judge_band(level, work, placed)]
    looser = filter(None, (looser_than_planned(level, work) for level, work in planned))
    left_out = (words for own in chosen for words in bands_left_out(rollout, own))
    return Acceptance(
        passed=all(run.passed for run in runs),
        period=rollout.period.period,
        runs=tuple(runs),
        notes=tuple(dict.fromkeys([*_notes(rollout, placed), *looser, *left_out])),
    )


def _chosen_pools(rollout: Rollout, asked: str | None) -> list[Pool]:
    pools, slugs = rollout.period.pools, rollout.pool_slugs
    chosen = [own for own in pools if asked in (None, own.name)]
    if chosen := chosen or [own for own in pools if asked == slugs[own.name]]:
        return chosen
    if asked is None:
        raise InputError(Problem(f"{rollout.period.period} has no demand, and so no pool to test"))
    message = f"{quote(asked)} is not a pool of {rollout.period.period}"
    raise InputError(Problem(message, field="--pool", fix=suggest(asked, (p.name for p in pools))))


def _place(rollout: Rollout, result: Result, chosen: list[Pool], band: str | None) -> _Placed:
    if result.run is None:
        pairs = [(own.name, name) for own in chosen for name in own.bands if band in (None, name)]
        if len(pairs) != 1:
            fix = "name one pool with --pool, and one of its bands with --band"
            raise InputError(Problem("does not say what it tested", result.file, fix=fix))
        return _Placed(*pairs[0], result)
    for pool in rollout.period.pools:
        for name in pool.bands:
            if result.run == rollout.run_name(pool, name):
                return _Placed(pool.name, name, result)
    message = f"tests {quote(result.run)}, which {rollout.period.period} of this plan does not have"
    raise InputError(Problem(message, result.file, fix="name the plan and --period it was run for"))


def _replicas(pool: Pool, placed: list[_Placed]) -> int | None:
    """The fewest that any of its results records."""
    recorded = (own.result.replicas for own in placed if own.pool == pool.name)
    return min(filter(None, recorded), default=None)


def _judge_band(rollout: Rollout, work: Workload, placed: list[_Placed]) -> Iterator[AcceptedRun]:
    of_pool = [own for own in placed if own.pool == work.pool.name]
    results = [own.result for own in of_pool if own.band == work.band.name]
    others = [own.result for own in of_pool if own.band != work.band.name]
    if not results:
        faults = ("no result was given",)
        yield AcceptedRun(pool=work.pool.name, band=work.band.name, passed=False, faults=faults)
    yield from (_judge_run(rollout, work, result, others) for result in results)


def _judge_run(
    rollout: Rollout, work: Workload, result: Result, others: list[Result]
) -> AcceptedRun:
    checks = measured_checks(work, result)
    faults = [*_other_server(rollout, work, result), *faults_of(work, result)]
    faults += [*_flattered_hits(rollout, work, result), *_flattered_drafts(rollout, work, result)]
    if not all(_overlap(result, other) >= LEAST_OVERLAP for other in others):
        faults.append("it did not run at the same time as the pool's other bands")
    return AcceptedRun(
        pool=work.pool.name,
        band=work.band.name,
        file=result.file,
        replicas=result.replicas,
        passed=not faults and all(check.passed for check in checks),
        faults=tuple(faults),
        checks=tuple(checks),
    )


def _other_server(rollout: Rollout, work: Workload, result: Result) -> Iterator[str]:
    if result.replicas not in (None, work.replicas):
        yield f"it ran on {result.replicas:,} replicas, and the test is of {work.replicas:,}"
    for key, planned in deployment_facts(rollout, work.pool).items():
        if (tested := result.facts.get(key, planned)) != planned:
            yield f"its {key.partition('_')[2]} was {quote(tested)}, and the plan's is {planned}"


def _flattered_hits(rollout: Rollout, work: Workload, result: Result) -> Iterator[str]:
    if not work.flatters_hits:
        return
    planned = cache_activities(rollout.period.checks)[work.pool.name].prefix_hit_rate
    if not result.prefix_hit_rate:
        yield "it ran on a slice, which may hit more often than the whole, and shows no hit rate"
    elif result.prefix_hit_rate > planned + MOST_PLAIN_HIT_RATE:
        yield (
            f"its slice found {hit_words(result.prefix_hit_rate)} of prompt tokens cached, and the "
            f"whole pool is planned for {hit_words(planned)}; test more replicas"
        )


def _flattered_drafts(rollout: Rollout, work: Workload, result: Result) -> Iterator[str]:
    """A drafter guesses the loops that random prompts lead to far better than real text."""
    if not (draft_tokens(work.pool) and result.acceptance_length):
        return
    planned = planned_acceptance(ServedPool(rollout, work.pool))
    if result.acceptance_length > planned * (1 + ACCEPTANCE_NOISE):
        yield (
            f"its steps yielded {result.acceptance_length:.2f} tokens, and the plan's {planned:g}; "
            "fix the acceptance as the exported README.md shows"
        )


def _overlap(result: Result, other: Result) -> float:
    if not (result.ended_s and result.duration_s and other.ended_s and other.duration_s):
        return 0
    start_s = max(result.ended_s - result.duration_s, other.ended_s - other.duration_s)
    shared_s = min(result.ended_s, other.ended_s) - start_s
    return shared_s / min(result.duration_s, other.duration_s)


def _notes(rollout: Rollout, placed: list[_Placed]) -> Iterator[str]:
    tested = [hardest_level(rollout, pool) for pool in rollout.period.pools]
    alive = {pool.name: pool.replicas_alive for _, pool in tested}
    caches = cache_activities(check for level, pool in tested for check in level.checks_of(pool))
    for own in placed:
        if own.pool in caches and own.result.prefix_hit_rate:
            yield (
                f"{own.band} found {hit_words(own.result.prefix_hit_rate)} of its prompt tokens "
                f"cached; the plan has {hit_words(caches[own.pool].prefix_hit_rate)} in {own.pool}"
            )
        if own.result.acceptance_length:
            yield (
                f"{own.pool} speculates, and a benchmark shows only the speed of its steps; real "
                "prompts vary in acceptance, so measure that, and the TPOT tail, on your own"
            )
        is_paced = own.result.rps and not own.result.traffic
        if "arrival_cv" not in own.result.model_fields_set and is_paced:
            yield f"{own.result.file} does not record its arrivals; they are taken to be Poisson"
        if own.result.replicas is None:
            yield (
                f"{own.result.file} does not record its server; it is taken to be {own.pool} "
                f"as planned, on {alive[own.pool]:,} replicas"
            )
        elif own.result.replicas < alive[own.pool]:
            yield (
                f"{own.pool} was tested on {own.result.replicas:,} of {alive[own.pool]:,} "
                "replicas; a slice absorbs bursts less well, so it may fail where the whole passes"
            )
