"""Whether benchmark results show that a quarter's pools meet their limits."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pydantic import ConfigDict, Field

from fleetplan.deployment.acceptance.checks import MeasuredCheck, measured_checks
from fleetplan.deployment.acceptance.faults import faults_of
from fleetplan.deployment.acceptance.results import Result
from fleetplan.deployment.benchmark.cautions import bands_left_out, looser_than_planned
from fleetplan.deployment.benchmark.workloads import Workload, hardest_level, workloads
from fleetplan.deployment.rollout import Rollout
from fleetplan.errors import InputError, Problem, suggest
from fleetplan.inputs.refusal import quote
from fleetplan.inputs.section import Section
from fleetplan.plans.fleet import Pool
from fleetplan.plans.users import cache_activities
from fleetplan.plans.words import hit_words

LEAST_OVERLAP = 0.8  # of a band's run, with each other band of its pool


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


class _Placed(NamedTuple):
    """A result, with the pool and the band that it tested."""

    pool: str
    band: str
    result: Result


def judge(
    rollout: Rollout, results: Sequence[Result], asked_pool: str | None, band: str | None
) -> Acceptance:
    """Judge every pool, or the one that is asked for.

    A result that does not name its run is taken to be of that pool and of `band`.
    """
    chosen = _chosen_pools(rollout, asked_pool)
    tested = [hardest_level(rollout, pool) for pool in chosen]
    # The exported runs for calibration record their server, but name no acceptance run.
    tests = [result for result in results if result.run or not result.facts]
    placed = [
        _place(rollout, result, [at_level for _, at_level in tested], band) for result in tests
    ]
    planned = [
        (level, workload)
        for level, pool in tested
        for workload in workloads(level, pool, _replicas(pool, placed))
    ]
    runs = [run for level, workload in planned for run in _judge_band(level, workload, placed)]
    looser = filter(None, (looser_than_planned(level, workload) for level, workload in planned))
    left_out = (words for pool in chosen for words in bands_left_out(rollout, pool))
    return Acceptance(
        passed=all(run.passed for run in runs),
        period=rollout.period.period,
        runs=tuple(runs),
        notes=tuple(dict.fromkeys([*_notes(rollout, placed), *looser, *left_out])),
    )


def _chosen_pools(rollout: Rollout, asked: str | None) -> list[Pool]:
    pools, slugs = rollout.period.pools, rollout.pool_slugs
    chosen = [pool for pool in pools if asked in (None, pool.name)]
    if chosen := chosen or [pool for pool in pools if asked == slugs[pool.name]]:
        return chosen
    if asked is None:
        raise InputError(Problem(f"{rollout.period.period} has no demand, and so no pool to test"))
    message = f"{quote(asked)} is not a pool of {rollout.period.period}"
    raise InputError(Problem(message, field="--pool", fix=suggest(asked, (p.name for p in pools))))


def _place(rollout: Rollout, result: Result, pools: list[Pool], band: str | None) -> _Placed:
    if result.run is None:
        pairs = [(pool.name, name) for pool in pools for name in pool.bands if band in (None, name)]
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
    """The fewest replicas that any of the pool's results records."""
    recorded = (entry.result.replicas for entry in placed if entry.pool == pool.name)
    return min(filter(None, recorded), default=None)


def _judge_band(
    rollout: Rollout, workload: Workload, placed: list[_Placed]
) -> Iterator[AcceptedRun]:
    of_pool = [entry for entry in placed if entry.pool == workload.pool.name]
    results = [entry.result for entry in of_pool if entry.band == workload.band.name]
    others = [entry.result for entry in of_pool if entry.band != workload.band.name]
    if not results:
        faults = ("no result was given",)
        yield AcceptedRun(
            pool=workload.pool.name, band=workload.band.name, passed=False, faults=faults
        )
    yield from (_judge_run(rollout, workload, result, others) for result in results)


def _judge_run(
    rollout: Rollout, workload: Workload, result: Result, others: list[Result]
) -> AcceptedRun:
    checks = measured_checks(workload, result)
    faults = list(faults_of(rollout, workload, result))
    if not all(_overlap(result, other) >= LEAST_OVERLAP for other in others):
        faults.append("it did not run at the same time as the pool's other bands")
    return AcceptedRun(
        pool=workload.pool.name,
        band=workload.band.name,
        file=result.file,
        replicas=result.replicas,
        passed=not faults and all(check.passed for check in checks),
        faults=tuple(faults),
        checks=tuple(checks),
    )


def _overlap(result: Result, other: Result) -> float:
    """The share of the shorter run during which both ran."""
    if not (result.ended_s and result.duration_s and other.ended_s and other.duration_s):
        return 0
    start_s = max(result.ended_s - result.duration_s, other.ended_s - other.duration_s)
    shared_s = min(result.ended_s, other.ended_s) - start_s
    return shared_s / min(result.duration_s, other.duration_s)


def _notes(rollout: Rollout, placed: list[_Placed]) -> Iterator[str]:
    tested = [hardest_level(rollout, pool) for pool in rollout.period.pools]
    alive = {pool.name: pool.replicas_alive for _, pool in tested}
    caches = cache_activities(check for level, pool in tested for check in level.checks_of(pool))
    for pool, band, result in placed:
        if pool in caches and result.prefix_hit_rate:
            yield (
                f"{band} found {hit_words(result.prefix_hit_rate)} of its prompt tokens "
                f"cached; the plan has {hit_words(caches[pool].prefix_hit_rate)} in {pool}"
            )
        if result.acceptance_length:
            yield (
                f"{pool} speculates, and a benchmark shows only the speed of its steps; real "
                "prompts vary in acceptance, so measure that, and the TPOT tail, on your own"
            )
        is_paced = result.rps and not result.traffic
        if "arrival_cv" not in result.model_fields_set and is_paced:
            yield f"{result.file} does not record its arrivals; they are taken to be Poisson"
        if result.replicas is None:
            yield (
                f"{result.file} does not record its server; it is taken to be {pool} "
                f"as planned, on {alive[pool]:,} replicas"
            )
        elif result.replicas < alive[pool]:
            yield (
                f"{pool} was tested on {result.replicas:,} of {alive[pool]:,} "
                "replicas; a slice absorbs bursts less well, so it may fail where the whole passes"
            )
