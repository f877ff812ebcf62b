"""How a pool's replicas start and stop, in any engine."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from fleetplan.catalog.features import FIRST_VERSIONS, Feature, checkpoint_sets_cache_type
from fleetplan.deployment.engines import COMMANDS
from fleetplan.deployment.engines.checkpoints import NO_DRAFTER, drafter_cautions, drafter_path
from fleetplan.deployment.engines.interface import Command
from fleetplan.deployment.rollout import Rollout
from fleetplan.deployment.served_pool import ServedPool
from fleetplan.plans.fleet import Pool
from fleetplan.scenario.checks.engine import lacking_features

# Left to choose, NCCL falls back on TCP without a word where it finds no RDMA device.
OVER_RDMA = {"NCCL_NET": "IB"}
TRUST_FLAGS = {
    "vllm": "--trust-remote-code",
    "sglang": "--trust-remote-code",
    "trtllm": "--trust_remote_code",
}


@dataclass(frozen=True, kw_only=True)
class Launch(Command):
    """An engine's command, with what a pod must know to start and stop it."""

    shutdown_s: int
    """The time that it is given to stop, which the longest planned request needs."""
    drains: bool
    """Whether the engine finishes its requests when it is told to stop."""
    host_cache_gib: float
    drafter: str | None
    """The checkpoint that it loads beside the model's."""


def launch_of(rollout: Rollout, pool: Pool) -> Launch:
    served = ServedPool(rollout, pool)
    engine = rollout.scenario.engine
    command = COMMANDS[engine.name](served)
    if engine.trust_remote_code:
        command = replace(command, arguments=(*command.arguments, TRUST_FLAGS[engine.name]))
    if command.joining and rollout.node_type(pool).fabric != "tcp":
        command = replace(command, env=command.env | OVER_RDMA)
    drafter = drafter_path(served)
    return Launch(
        **vars(replace(command, cautions=(*_cautions(served), *command.cautions))),
        shutdown_s=served.shutdown_s,
        drains=served.has(Feature.DRAINING),
        host_cache_gib=pool.engine_args.kv_offloading_size or 0,
        drafter=None if drafter == NO_DRAFTER else drafter,
    )


def _cautions(served: ServedPool) -> Iterator[str]:
    scenario, pool, engine = served.rollout.scenario, served.pool, served.engine_words
    if not served.has(Feature.KNOWN_COMMAND):
        oldest = FIRST_VERSIONS[scenario.engine.name][Feature.KNOWN_COMMAND]
        yield f"the commands are for version {oldest} and later, and may not start in {engine}"
    # Loading refuses these, so only a plan of 1.0.0 has any.
    yield from (message for _, message, _ in lacking_features(scenario))
    if scenario.routing.max_queued_requests and not served.max_queued_requests:
        yield f"{engine} cannot limit its queue: routing.max_queued_requests is left to you"
    if served.replica.model.has_own_code and not scenario.engine.trust_remote_code:
        yield (
            f"{pool.model} brings code of its own, and may not start without "
            f"{TRUST_FLAGS[scenario.engine.name]}, which these files leave out: read that code, "
            "and then plan with engine.trust_remote_code: true"
        )
    yield from drafter_cautions(served)
    if scenario.routing.max_long_requests:
        yield "no engine counts its long requests: routing.max_long_requests is left to you"
    is_unchecked = pool.weights != "bf16" or served.replica.precision.checkpoint
    is_bound = checkpoint_sets_cache_type(scenario.engine.name, served.rollout.engine_version)
    if pool.kv_cache == "bf16" and is_unchecked and is_bound:
        yield (
            f"{pool.name} is planned with a 16-bit cache, so its checkpoint must not declare an "
            f"FP8 one, which {engine} would follow"
        )
