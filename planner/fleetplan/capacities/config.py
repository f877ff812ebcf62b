"""A replica on a node type, and what follows from the arguments that size it."""

from dataclasses import dataclass, replace
from functools import lru_cache

from fleetplan.catalog import Model, Precision
from fleetplan.plans.fleet import EngineArgs
from fleetplan.replica import MemoryFit, Parallelism, Replica, fit_memory
from fleetplan.scenario import Band, NodeType, Scenario
from fleetplan.scenario.splits import split_fault
from fleetplan.simulation import Server, build_server

SIZING_KEYS = ("max_num_batched_tokens", "max_num_seqs", "gpu_memory_utilization")
DRAFTS_KEY = "num_speculative_tokens"
MOST_CACHED = 2048

Sizing = tuple[tuple[str, float], ...]  # the engine arguments that memory and step time depend on


@dataclass(frozen=True, eq=False)
class Config:
    """A replica on a node type, before any engine argument is chosen."""

    node_type: NodeType
    replica: Replica

    @classmethod
    def of(
        cls,
        scenario: Scenario,
        node: NodeType,
        model: Model,
        precision: Precision,
        split: Parallelism,
    ) -> "Config":
        gpu, link = scenario.gpu_of(node), scenario.link_of(node)
        tp, pp, ep = split
        engine, place = scenario.engine, (node.gpus, node.fabric)
        return cls(node, Replica(model, gpu, link, precision, tp, engine, pp, ep, *place))

    @property
    def precision(self) -> str:
        return self.replica.precision.name

    def stated_rps(self, band: Band) -> float | None:
        """What the user measured one such replica to carry of this band."""
        key = (self.node_type.name, self.precision, self.replica.parallelism)
        stated = (m for m in band.measured if (m.node_type, m.precision, Parallelism(m.tp)) == key)
        return next((measured.rps_per_replica for measured in stated), None)

    def split_fault(self, band: Band) -> str | None:
        return split_fault(self.replica.engine, self.node_type, self.replica.parallelism, band)

    def __str__(self) -> str:
        return f"{self.node_type.name} in {self.precision} at {self.replica.parallelism}"


def sizing_of(args: EngineArgs) -> Sizing:
    return tuple(
        (key, value) for key in (*SIZING_KEYS, DRAFTS_KEY) if (value := getattr(args, key))
    )


# Many candidates share these, whatever their bands.
@lru_cache(maxsize=MOST_CACHED)
def sized_replica(config: Config, sizing: Sizing) -> Replica:
    settings = dict(sizing)
    draft_tokens = int(settings.pop(DRAFTS_KEY, 0))
    engine = config.replica.engine.model_copy(update=settings)
    return replace(config.replica, engine=engine, draft_tokens=draft_tokens)


@lru_cache(maxsize=MOST_CACHED)
def memory_fit(config: Config, sizing: Sizing, max_model_len: int) -> MemoryFit:
    return fit_memory(sized_replica(config, sizing), max_model_len)


@lru_cache(maxsize=MOST_CACHED)
def bare_server(config: Config, sizing: Sizing, max_model_len: int) -> Server:
    replica, fit = sized_replica(config, sizing), memory_fit(config, sizing, max_model_len)
    server = build_server(replica, fit, replica.max_num_batched_tokens, replica.max_num_seqs)
    return server._replace(max_model_len=fit.max_model_len)
