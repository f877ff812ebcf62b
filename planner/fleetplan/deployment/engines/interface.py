"""What each engine's module gives: the command of a pool, and the names of its metrics."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from fleetplan.catalog.features import Feature
from fleetplan.deployment.served_pool import ServedPool
from fleetplan.plans.fleet import Metric

HOST = "0.0.0.0"


@dataclass(frozen=True)
class Joining:
    """How each node of a replica is told its place. The first is the leader, and alone serves."""

    leader_flag: str
    leader_suffix: str = ""
    worker_flags: tuple[str, ...] = ()

    def words(self, leader: str, rank: str) -> list[str]:
        return [self.leader_flag, leader + self.leader_suffix, "--node-rank", rank]


@dataclass(frozen=True)
class Command:
    program: tuple[str, ...]
    """The words that come before the checkpoint."""
    arguments: tuple[str, ...]
    """The words that come after it."""
    image: str
    env: dict[str, str] = field(default_factory=dict)
    config: str | None = None
    """The text of a file whose path must follow `config_flag`."""
    config_flag: str = ""
    health_path: str = "/health"
    metrics_path: str = "/metrics"
    benchmark_env: tuple[str, ...] = ()
    benchmark_arguments: tuple[str, ...] = ()
    """With these and that environment, it accepts as many drafts as planned, whatever the text."""
    cautions: tuple[str, ...] = ()
    """What this command cannot do as planned."""
    joining: Joining | None = None
    """It is None unless a replica has several nodes."""


@dataclass(frozen=True)
class Histogram:
    name: str
    usual_edges_s: tuple[float, ...]

    def edges_with(self, limits_s: Iterable[float]) -> list[float] | None:
        """The usual edges and the limits. None if the limits are among them already."""
        edges_s = sorted({*self.usual_edges_s, *limits_s})
        return edges_s if len(edges_s) > len(self.usual_edges_s) else None


@dataclass(frozen=True)
class Metrics:
    """Counters and histograms, by their names in Prometheus. None where the engine has none."""

    requests: str
    """The counter of finished requests."""
    latencies: dict[Metric, Histogram]
    prompt_tokens: str | None = None
    reply_tokens: str | None = None
    cached_tokens: tuple[str, str] | None = None
    """The counters of tokens found in the prefix cache, and of those looked for."""
    accepted_tokens: str | None = None
    acceptance_gauge: str | None = None
    """The tokens in a step, where accepted drafts are not counted."""
    prefix: str = ""
    """What some releases, but not all, put before every name."""


def cache_types(served: ServedPool, fp8_name: str) -> dict[str, str]:
    """The flags for the cache's type.

    `auto` takes the type that the checkpoint declares, and a 16-bit cache needs the model's type.
    """
    if served.pool.kv_cache == "fp8":
        return {"kv_cache_dtype": fp8_name}
    if served.has(Feature.FORCED_16_BIT_CACHE):
        return {"dtype": "bfloat16", "kv_cache_dtype": "bfloat16"}
    return {"kv_cache_dtype": "auto"}


def accepting_any_field(protocol: str, entry: str) -> tuple[str, ...]:
    """The `serve` command of the module `entry`, for an engine that refuses unknown fields.

    vllm-router adds fields of its own to every request. Its one path that leaves a body alone
    does not retry, so the engine is told to accept them, as vLLM does from 0.6.5.
    """
    lines = (
        "import sys",
        "sys.path[:] = filter(None, sys.path)",  # The working folder must not shadow the engine.
        f"from {protocol} import ChatCompletionRequest, CompletionRequest",
        "for request in ChatCompletionRequest, CompletionRequest:",
        '    request.model_config["extra"] = "allow"',
        "    request.model_rebuild(force=True)",
        f"from {entry} import main",
        "sys.exit(main())",
    )
    return "python3", "-c", "\n".join(lines), "serve"


def image_tag(version: str) -> str:
    """Images are tagged with three numbers, and a tag cannot hold a local version."""
    public = version.partition("+")[0]
    return f"{public}.0" if public.count(".") == 1 else public
