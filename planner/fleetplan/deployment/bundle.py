"""The files that `fleetplan export` writes."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from fleetplan.deployment.acceptance.checks import limit_in_the_tool
from fleetplan.deployment.alerts import alert_rules, unwatched
from fleetplan.deployment.benchmark.commands import Run, acceptance_run, calibration_runs
from fleetplan.deployment.benchmark.durations import requests_to_judge
from fleetplan.deployment.benchmark.workloads import (
    Workload,
    bands_left_out,
    hardest_level,
    looser_than_planned,
    testable_replicas,
    untested_words,
    workloads,
)
from fleetplan.deployment.engines.checkpoints import Checkpoint, checkpoint_of
from fleetplan.deployment.engines.launch import Launch, launch_of
from fleetplan.deployment.kubernetes.manifests import manifests
from fleetplan.deployment.rollout import Rollout
from fleetplan.deployment.routing.gateway import gateway_warnings
from fleetplan.deployment.routing.router import require_achievable_detection, router_warnings
from fleetplan.deployment.routing.table import routing_table
from fleetplan.deployment.routing_context import routing_context
from fleetplan.deployment.schedule.cautions import schedule_warnings
from fleetplan.deployment.schedule.files import schedule_context, schedule_files
from fleetplan.deployment.schedule.timetable import Timetable
from fleetplan.deployment.template_values import cluster_context, cluster_warnings
from fleetplan.deployment.yaml_text import as_yaml
from fleetplan.errors import InputError, Problem
from fleetplan.inputs.arguments import as_path
from fleetplan.plans.fleet import Pool
from fleetplan.plans.words import counted, limit_words, refusal_words, value_words
from fleetplan.reports.rendering import render
from fleetplan.saving.guard import discard, save
from fleetplan.saving.kinds import BUNDLE
from fleetplan.scenario.quality import floor_words

SIGNATURE = "Written by `fleetplan export`"
# Not every bundle has these, and one that an earlier export left would be wrong to apply.
BY_THE_CLOCK = "schedule.yaml", "gateway.yaml", "gateway/level-*.yaml", "gateway/clock.yaml"


@dataclass(frozen=True)
class Export:
    period: str
    files: dict[str, str]
    """Their text, by path within the folder."""
    warnings: tuple[str, ...]
    logs: tuple[Path, ...] = ()
    """Those that the plan rests on, which no file may replace."""

    def write(self, folder: Path | str) -> list[Path]:
        """All the files or none. Only the unedited files of an earlier export are replaced."""
        files = {name: (BUNDLE[name.partition("/")[0]], text) for name, text in self.files.items()}
        save(place := as_path(folder), files, self.logs)
        for path in [path for pattern in BY_THE_CLOCK for path in place.glob(pattern)]:
            if (name := path.relative_to(place).as_posix()) not in files:
                discard(path, BUNDLE[name.partition("/")[0]], self.logs)
        return [Path(folder) / name for name in files]


@dataclass(frozen=True)
class _PoolFiles:
    pool: Pool
    slug: str
    checkpoint: Checkpoint
    launch: Launch
    tested: Rollout
    """The level that the benchmark is of."""
    workloads: list[Workload]
    acceptance: list[Run]
    calibration: list[Run]


def export_files(rollout: Rollout, most_replicas: int | None = None) -> Export:
    """`most_replicas` cuts the benchmark of a large pool down to a slice of it."""
    if not rollout.period.pools:
        fix = "choose another quarter with --period"
        raise InputError(Problem(f"{rollout.period.period} has no demand to serve", fix=fix))
    require_achievable_detection(rollout)
    timetable = Timetable(rollout)
    pools = [_pool_files(rollout, pool, most_replicas) for pool in rollout.period.pools]
    warnings = tuple(dict.fromkeys([*schedule_warnings(timetable), *_warnings(rollout, pools)]))
    context: dict[str, Any] = {
        **routing_context(rollout),
        **cluster_context(rollout),
        **schedule_context(timetable),
        "rollout": rollout,
        "pools": pools,
        "warnings": warnings,
        "unwatched": unwatched(rollout),
        "signature": SIGNATURE,
        "shell_words": shell_words,
        "pass_limits": _pass_limits,
        "floor_words": partial(floor_words, precision=rollout.scenario.precisions[0]),
        "looser": dict.fromkeys(
            words
            for own in pools
            for work in own.workloads
            if (words := looser_than_planned(own.tested, work))
        ),
    }
    rendered = ["README.md", "apply.sh", "benchmark.sh", "route.sh", "serve.sh"]
    files = {name: render(__package__, name, context) for name in rendered}
    files["kubernetes.yaml"] = as_yaml(*manifests(rollout))
    files |= schedule_files(timetable)
    files["alerts.yaml"] = alert_rules(rollout)
    files["routing.yaml"] = as_yaml(routing_table(rollout))
    files.update(run.requests_file for own in pools for run in own.acceptance if run.requests_file)
    if any(run.is_scripted for own in pools for run in own.acceptance):
        files["send_traffic.py"] = (
            Path(__file__).parent.joinpath("benchmark", "send_traffic.py").read_text()
        )
    logs = tuple(Path(band.trace.file) for band in rollout.scenario.bands if band.trace)
    return Export(rollout.period.period, files, warnings, logs)


def shell_words(arguments: Sequence[str]) -> str:
    """Quoted, with each flag and each item of metadata on a line of its own."""
    breaks = (" \\\n      " if word.startswith("--") or "=" in word else " " for word in arguments)
    return "".join(gap + shlex.quote(word) for gap, word in zip(breaks, arguments, strict=True))


def _pool_files(rollout: Rollout, pool: Pool, most_replicas: int | None) -> _PoolFiles:
    level, tested = hardest_level(rollout, pool)
    own = workloads(level, tested, most_replicas or testable_replicas(level, tested))
    return _PoolFiles(
        pool,
        rollout.pool_slugs[pool.name],
        checkpoint_of(rollout, pool),
        launch_of(rollout, pool),
        level,
        own,
        [acceptance_run(level, work) for work in own],
        [run for work in own for run in calibration_runs(level, work)],
    )


def _pass_limits(work: Workload) -> str:
    return ", ".join(
        f"{limit_words(limit.metric, limit.percentile)} "
        f"{value_words(limit.metric, limit_in_the_tool(work.band, limit))}"
        for limit in work.limits
    )


def _warnings(rollout: Rollout, pools: list[_PoolFiles]) -> Iterator[str]:
    yield from (words.removesuffix(".") for words in refusal_words(rollout.period.checks))
    yield from (own.checkpoint.missing for own in pools if own.checkpoint.missing)
    yield from router_warnings(rollout)
    yield from (words for level in rollout.levels for words in gateway_warnings(level))
    yield from (words for own in pools for words in own.launch.cautions)
    yield from cluster_warnings(rollout)
    yield from (words for own in pools for words in bands_left_out(rollout, own.pool))
    for work in (work for own in pools for work in own.workloads):
        yield from untested_words(rollout, work)
        if len(work.requests) < (needed := requests_to_judge(work.band)):
            sent = counted(len(work.requests), "request")
            yield (
                f"the benchmark sends {work.pool.name} only {sent} of {work.band.name}; "
                f"its percentiles need {needed:,} to be steady"
            )
    firsts = (own.workloads[0] for own in pools)
    if sliced := [own.pool.name for own in firsts if own.replicas < own.pool.replicas_alive]:
        yield (
            f"the benchmark tests only a slice of {', '.join(sliced)}, at its share of the rate; "
            "--replicas sets the size"
        )
