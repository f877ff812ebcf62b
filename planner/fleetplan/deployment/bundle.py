"""The files that `fleetplan export` writes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from fleetplan.deployment.acceptance.checks import limit_in_the_tool
from fleetplan.deployment.alerts import alert_rules, unwatched
from fleetplan.deployment.arguments import shell_words
from fleetplan.deployment.benchmark.cautions import benchmark_warnings, looser_than_planned
from fleetplan.deployment.benchmark.commands import (
    BenchmarkCommand,
    acceptance_run,
    calibration_runs,
)
from fleetplan.deployment.benchmark.workloads import (
    Workload,
    hardest_level,
    testable_replicas,
    workloads,
)
from fleetplan.deployment.engines.checkpoints import Checkpoint, checkpoint_of
from fleetplan.deployment.engines.launch import Launch, launch_of
from fleetplan.deployment.kubernetes.cautions import cluster_warnings
from fleetplan.deployment.kubernetes.manifests import manifests
from fleetplan.deployment.rollout import Rollout
from fleetplan.deployment.routing.gateway import gateway_warnings
from fleetplan.deployment.routing.router import require_achievable_detection, router_warnings
from fleetplan.deployment.routing.table import routing_table
from fleetplan.deployment.schedule.cautions import schedule_warnings
from fleetplan.deployment.schedule.files import schedule_files
from fleetplan.deployment.schedule.timetable import Timetable
from fleetplan.deployment.template_values import template_values
from fleetplan.deployment.yaml_text import as_yaml
from fleetplan.errors import InputError, Problem
from fleetplan.inputs.arguments import as_path
from fleetplan.plans.fleet import Pool
from fleetplan.plans.words import limit_words, refusal_words, value_words
from fleetplan.reports.rendering import render
from fleetplan.saving.guard import discard, save
from fleetplan.saving.kinds import BUNDLE
from fleetplan.scenario.quality import floor_words

CLIENT = Path(__file__).with_name("benchmark") / "send_traffic.py"
# Not every bundle has these, and one that an earlier export left would be wrong to apply.
BY_THE_CLOCK = "schedule.yaml", "gateway.yaml", "gateway/level-*.yaml", "gateway/clock.yaml"


@dataclass(frozen=True)
class Export:
    period: str
    files: dict[str, str]
    """Their text, by path within the folder."""
    warnings: tuple[str, ...]
    logs: tuple[Path, ...] = ()
    """The request logs that the plan rests on, which no file may replace."""

    def write(self, folder: Path | str) -> list[Path]:
        """Write all the files or none. Only an earlier export's unedited files are replaced."""
        files = {name: (BUNDLE[name.partition("/")[0]], text) for name, text in self.files.items()}
        save(place := as_path(folder), files, self.logs)
        for path in [path for pattern in BY_THE_CLOCK for path in place.glob(pattern)]:
            if (name := path.relative_to(place).as_posix()) not in files:
                discard(path, BUNDLE[name.partition("/")[0]], self.logs)
        return [Path(folder) / name for name in files]


@dataclass(frozen=True)
class _ExportedPool:
    """What the templates say of one pool."""

    pool: Pool
    slug: str
    checkpoint: Checkpoint
    launch: Launch
    tested: Rollout
    """The level that the benchmark is of."""
    workloads: list[Workload]
    acceptance: list[BenchmarkCommand]
    calibration: list[BenchmarkCommand]


def export_files(rollout: Rollout, most_replicas: int | None = None) -> Export:
    """The bundle. `most_replicas` cuts the benchmark of a large pool down to a slice of it."""
    if not rollout.period.pools:
        fix = "choose another quarter with --period"
        raise InputError(Problem(f"{rollout.period.period} has no demand to serve", fix=fix))
    require_achievable_detection(rollout)
    timetable = Timetable(rollout)
    pools = [_exported_pool(rollout, pool, most_replicas) for pool in rollout.period.pools]
    warnings = tuple(dict.fromkeys([*schedule_warnings(timetable), *_warnings(rollout, pools)]))
    runs = [run for exported in pools for run in exported.acceptance]
    has_scripts = any(run.is_scripted for run in runs)
    context: dict[str, Any] = {
        **template_values(timetable),
        "has_scripts": has_scripts,
        "rollout": rollout,
        "pools": pools,
        "warnings": warnings,
        "unwatched": unwatched(rollout),
        "shell_words": shell_words,
        "pass_limits": _pass_limits,
        "floor_words": partial(floor_words, precision=rollout.scenario.precisions[0]),
        "looser": dict.fromkeys(
            words
            for exported in pools
            for workload in exported.workloads
            if (words := looser_than_planned(exported.tested, workload))
        ),
    }
    rendered = ["README.md", "apply.sh", "benchmark.sh", "route.sh", "serve.sh"]
    files = {name: render(__package__, name, context) for name in rendered}
    files["kubernetes.yaml"] = as_yaml(*manifests(rollout))
    files |= schedule_files(timetable)
    files["alerts.yaml"] = alert_rules(rollout)
    files["routing.yaml"] = as_yaml(routing_table(rollout))
    files.update(run.requests_file for run in runs if run.requests_file)
    if has_scripts:
        files[CLIENT.name] = CLIENT.read_text(encoding="utf-8")
    logs = tuple(Path(band.trace.file) for band in rollout.scenario.bands if band.trace)
    return Export(rollout.period.period, files, warnings, logs)


def _exported_pool(rollout: Rollout, pool: Pool, most_replicas: int | None) -> _ExportedPool:
    level, tested = hardest_level(rollout, pool)
    loads = workloads(level, tested, most_replicas or testable_replicas(level, tested))
    return _ExportedPool(
        pool=pool,
        slug=rollout.pool_slugs[pool.name],
        checkpoint=checkpoint_of(rollout, pool),
        launch=launch_of(rollout, pool),
        tested=level,
        workloads=loads,
        acceptance=[acceptance_run(level, workload) for workload in loads],
        calibration=[run for workload in loads for run in calibration_runs(level, workload)],
    )


def _pass_limits(workload: Workload) -> str:
    return ", ".join(
        f"{limit_words(limit.metric, limit.percentile)} "
        f"{value_words(limit.metric, limit_in_the_tool(workload.band, limit))}"
        for limit in workload.limits
    )


def _warnings(rollout: Rollout, pools: list[_ExportedPool]) -> Iterator[str]:
    yield from (words.removesuffix(".") for words in refusal_words(rollout.period.checks))
    yield from filter(None, (exported.checkpoint.missing for exported in pools))
    yield from router_warnings(rollout)
    yield from (words for level in rollout.levels for words in gateway_warnings(level))
    yield from (words for exported in pools for words in exported.launch.cautions)
    yield from cluster_warnings(rollout)
    yield from benchmark_warnings(rollout, [w for exported in pools for w in exported.workloads])
