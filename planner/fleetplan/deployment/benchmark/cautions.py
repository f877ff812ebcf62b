"""What the acceptance benchmark leaves untested."""

from collections.abc import Iterator, Sequence

from fleetplan.deployment.benchmark.durations import requests_to_judge
from fleetplan.deployment.benchmark.workloads import Workload, hardest_level
from fleetplan.deployment.rollout import Rollout
from fleetplan.plans.fleet import Pool
from fleetplan.plans.words import counted, duration_words, window_words


def bands_left_out(rollout: Rollout, pool: Pool) -> Iterator[str]:
    level, tested = hardest_level(rollout, pool)
    if others := [band for band in pool.bands if band not in tested.bands]:
        yield (
            f"the benchmark tests {pool.name} at level {level.level}, its hardest, which sends it "
            f"nothing of {', '.join(others)}"
        )


def looser_than_planned(rollout: Rollout, workload: Workload) -> str | None:
    """What to say of a run that outlasts the windows in which the plan judges its band."""
    for check in rollout.checks_of(workload.pool):
        if (
            check.band == workload.band.name
            and check.window_s
            and check.window_s < workload.duration_s
        ):
            return (
                f"the benchmark judges {workload.pool.name} over a whole run of "
                f"{duration_words(round(workload.duration_s, -1))}, which is looser than the plan: "
                f"that holds {window_words(check)}"
            )
    return None


def benchmark_warnings(rollout: Rollout, workloads: Sequence[Workload]) -> Iterator[str]:
    for pool in rollout.period.pools:
        yield from bands_left_out(rollout, pool)
    for workload in workloads:
        yield from _untested(rollout, workload)
    sliced = (
        workload.pool.name
        for workload in workloads
        if workload.replicas < workload.pool.replicas_alive
    )
    if names := ", ".join(dict.fromkeys(sliced)):
        yield (
            f"the benchmark tests only a slice of {names}, at its share of the rate; "
            "--replicas sets the size"
        )


def _untested(rollout: Rollout, workload: Workload) -> Iterator[str]:
    band, pool = workload.band, workload.pool
    if workload.script and band.stated_hit_rate:
        yield (
            f"the benchmark cannot test the prefix_hit_rate that {band.name} states: its prompts "
            "get their hits from one prefix, which also takes less memory than was planned"
        )
    if workload.flatters_hits:
        yield (
            f"a slice of {pool.name} may hit more often than the whole, so `accept` needs its "
            "hit rate: start the servers with --enable-prompt-tokens-details"
        )
    if band.simulates_cache and rollout.scenario.engine.name != "vllm":
        yield (
            f"only vLLM returns a reply's tokens, so the benchmark's next turns of {band.name} "
            "compute the last reply again, which is harder than the plan"
        )
    if len(workload.requests) < (needed := requests_to_judge(band)):
        yield (
            f"the benchmark sends {pool.name} only {counted(len(workload.requests), 'request')} "
            f"of {band.name}; its percentiles need {needed:,} to be steady"
        )
