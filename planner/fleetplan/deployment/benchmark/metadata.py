"""What the exported benchmark records in its results, for `accept` and `calibrate` to read."""

from collections.abc import Iterator

from fleetplan.catalog import Gpu
from fleetplan.catalog.own_gpus import OwnGpu
from fleetplan.deployment.rollout import Rollout
from fleetplan.plans.drafts import draft_tokens
from fleetplan.plans.fleet import Pool

RUN_KEY = "acceptance_run"
PERIOD_KEY = "acceptance_period"
POINT_PREFIX = "fleetplan_"
TRAFFIC_KEY = "acceptance_traffic"


def deployment_facts(rollout: Rollout, pool: Pool) -> dict[str, str]:
    """What a result cannot know of its server, by field of a calibration point."""
    engine_args = {"gpu_memory_utilization", "max_num_seqs", "max_num_batched_tokens"}
    facts = {
        **pool.model_dump(include={"model", "weights", "kv_cache", "tp", "pp"}),
        **dict(_wide_facts(rollout, pool)),
        "gpu": _gpu_fact(rollout.gpu(pool)),
        "link": rollout.link(pool),
        "engine": rollout.scenario.engine.name,
        "engine_version": rollout.engine_version,
        **pool.engine_args.model_dump(include=engine_args, exclude_none=True),
    }
    if (speculative := rollout.scenario.engine.speculative) and draft_tokens(pool):
        facts |= {"spec_method": speculative.method, "draft_tokens": draft_tokens(pool)}
        facts |= {"draft_model": speculative.model.name} if speculative.model else {}
    return {POINT_PREFIX + key: str(value) for key, value in facts.items()}


def _wide_facts(rollout: Rollout, pool: Pool) -> Iterator[tuple[str, object]]:
    node_type = rollout.node_type(pool)
    if pool.ep > 1:
        yield from (("ep", pool.ep), ("attention_dp", pool.parallelism.ranks))
    if pool.nodes_per_replica > 1:
        yield from (("fabric", node_type.fabric), ("node_gpus", node_type.gpus))


def _gpu_fact(gpu: Gpu) -> str:
    """A card of the user's own is written whole, so that `calibrate` needs no other file."""
    return OwnGpu.of(gpu).model_dump_json(exclude_defaults=True) if gpu.like else gpu.name
