"""What a step spends on messages between GPUs, in one node and across several."""

from math import log2
from typing import NamedTuple

import numpy as np

from fleetplan.arrays import Floats
from fleetplan.catalog.gpu import ALL_REDUCE_BYTES
from fleetplan.replica.parallelism import Fabric
from fleetplan.replica.replica import Replica
from fleetplan.replica.shard import WIDE_BYTES

ALL_REDUCES_PER_LAYER = 2  # after attention, and after the feed-forward block
HANDED_OVER_TENSORS = 2  # from one pipeline stage to the next: hidden states and residuals
# Gathering the ranks' tokens and scattering them again, however few they are. DeepEP's dispatch and
# combine take this long in one H100 node (aisimulate's SGLang table).
EXCHANGE_US = 30
BYTES_PER_US_PER_GB_S = 1e3


class Network(NamedTuple):
    hop_us: float
    gb_s: float
    """Of one link, one way."""
    has_link_per_gpu: bool
    """Otherwise the node has one."""


# The rates are those that llm-d measured on 400G InfiniBand, 100G RoCE and TCP. A hop takes what a
# second node adds to DeepEP on InfiniBand, and on RoCE what it does in NCCL's all-reduce over AWS's
# Ethernet (stas00/ml-engineering). Nobody measured TCP's, which is assumed to be thrice that.
NETWORKS: dict[Fabric, Network] = {
    "infiniband": Network(hop_us=30, gb_s=49.5, has_link_per_gpu=True),
    "roce": Network(hop_us=55, gb_s=12, has_link_per_gpu=True),
    "tcp": Network(hop_us=165, gb_s=4.8, has_link_per_gpu=False),
}


def interconnect_us(replica: Replica, tokens: Floats) -> Floats:
    """With so many tokens on each rank."""
    total_us = tensor_parallel_us(replica, tokens)
    if replica.ranks > 1:
        total_us += replica.model.expert_layers * exchange_us(replica, tokens)
    if replica.pp > 1:
        total_us += _hand_overs_us(replica, _message(replica, tokens))
    return total_us


def tensor_parallel_us(replica: Replica, tokens: Floats) -> Floats:
    if replica.tp == 1:
        return np.zeros_like(tokens)
    timing, message = replica.timing, _message(replica, tokens)
    outgrown = np.minimum(1.0, message / ALL_REDUCE_BYTES[1]) * log2(replica.tp)
    link_us = _all_reduce_us(replica, replica.tp, message)
    each_us = link_us * timing.all_reduce_multiple + outgrown * timing.all_reduce_us
    return ALL_REDUCES_PER_LAYER * replica.model.layers * each_us


def exchange_us(replica: Replica, tokens: Floats) -> Floats:
    """One layer's all-gather and reduce-scatter, which is vLLM's default all-to-all on Hopper.

    Together they move what an all-reduce of all the ranks' tokens does: in each node, and then
    round a ring of nodes.
    """
    message, nodes = _message(replica, tokens * replica.ranks), replica.nodes
    node_gpus = replica.gpus // nodes
    ring_us = 2 * (nodes - 1) * _hop_us(replica, node_gpus, message / nodes)
    return EXCHANGE_US + _all_reduce_us(replica, node_gpus, message) + ring_us


def _hand_overs_us(replica: Replica, message: Floats) -> Floats:
    """Each is costed as an all-reduce across a node's stages. Some also cross the fabric."""
    in_node_us = _all_reduce_us(replica, replica.gpus // replica.nodes, message)
    hop_us = _hop_us(replica, replica.tp, HANDED_OVER_TENSORS * message)
    return (replica.pp - 1) * in_node_us + (replica.nodes - 1) * hop_us


def _hop_us(replica: Replica, senders: int, message: Floats) -> Floats:
    """From one node to the next, with each of so many GPUs sending a slice."""
    if replica.fabric is None:
        return np.zeros_like(message)
    network = NETWORKS[replica.fabric]
    links = senders if network.has_link_per_gpu else 1
    return network.hop_us + message / (links * network.gb_s * BYTES_PER_US_PER_GB_S)


def _message(replica: Replica, tokens: Floats) -> Floats:
    return tokens * replica.model.hidden * WIDE_BYTES


def _all_reduce_us(replica: Replica, gpus: int, message: Floats) -> Floats:
    measured_us = replica.gpu.all_reduce_us(replica.link, gpus)
    beyond = np.maximum(1.0, message / ALL_REDUCE_BYTES[-1])
    return np.interp(message, ALL_REDUCE_BYTES, measured_us) * beyond
