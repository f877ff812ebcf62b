"""What a pool with a simulated prefix cache gains from host memory, and loses in a failure."""

import math
from collections.abc import Sequence

from fleetplan.replica import MemoryFit, Replica
from fleetplan.replica.memory import token_gib
from fleetplan.scenario import NodeType
from fleetplan.simulation import Server
from fleetplan.simulation.streams import Stream
from fleetplan.units import GIB
from fleetplan_solvers.fleet import Cover

# From host memory to one GPU. Azure's AI benchmarking guide measured 51 GB/s over PCIe 5. Nobody
# measured PCIe 4, which has half its line rate.
HOST_BYTES_PER_S = {"pcie-5": 51e9, "pcie-4": 25.5e9}


def offloaded_gib(node_type: NodeType, replica: Replica, fit: MemoryFit) -> int | None:
    """A replica's share of its node's host cache.

    That holds a copy of what the GPUs do, so it is of no use unless it is the larger.
    """
    per_gpu_gib = math.floor(node_type.host_cache_gib / node_type.gpus)
    return per_gpu_gib * replica.gpus if per_gpu_gib > math.ceil(fit.kv_gib) else None


def with_host_cache(server: Server, replica: Replica, host_gib: float) -> Server:
    """Each GPU stores and reads its own part of a block."""
    block_gib = token_gib(replica) * server.block_tokens
    return server._replace(
        host_blocks=int(host_gib / replica.gpus / block_gib),
        host_read_s_per_block=block_gib * GIB / HOST_BYTES_PER_S[replica.gpu.pcie],
    )


def reuse_share(streams: Sequence[Stream]) -> float | None:
    """The highest hit rate that any could have. None unless a cache is simulated."""
    cached = (stream.unabridged for stream in streams if stream.band.simulates_cache)
    return max(
        (1 - whole.mean_new_tokens / whole.mean_input_tokens for whole in cached), default=None
    )


def lost_share(cover: Cover, replicas_per_node: int, alive: int) -> float:
    """The share of a pool's sessions that the worst failure takes, if a lost node was full."""
    lost = cover.nodes * replicas_per_node + cover.replicas
    lost += cover.zones * math.ceil((alive + lost) / (cover.of_zones - cover.zones))
    return lost / (alive + lost)
