"""What a version of an engine does at start-up, as read in its source.

No measurement changes these facts, so they stand outside profiles and hold for stored ones too.
"""

from functools import lru_cache
from typing import NamedTuple

from fleetplan.catalog.versions import release


class Behaviour(NamedTuple):
    frees_past_windows: bool = False
    """A sliding layer holds only its window. Otherwise it takes as much cache as a full one."""
    frees_past_chunks: bool = False
    """The same, for layers that attend within fixed chunks."""
    evens_layer_groups: bool = False
    """Similar numbers of sliding and full layers are padded to the larger."""
    pages_states: bool = False
    """Recurrent state takes the cache's blocks. Otherwise it is set aside for `max_num_seqs`."""
    widens_states: bool = False
    """Recurrent state is kept in 32 bits, also where the config does not ask for that."""
    reserves_steps_in_flight: bool = False
    """A sliding layer keeps room for every step that is scheduled, and not only for one."""
    stretches_context: bool = False
    """The factor of YaRN sets the longest context, and not `max_position_embeddings`."""
    unpacks_nvfp4: bool = False
    """It runs NVFP4 as weights only, on a card without 4-bit products."""
    measures_after_nccl: bool = False
    """The memory utilisation leaves out NCCL's first buffers."""
    checks_free_memory: bool = False
    """It refuses a memory utilisation above the share that is free when it starts."""
    sizes_cache_after_warm_up: bool = False
    """The cache takes what warm-up leaves, less a margin. Given no utilisation, it takes it all."""
    logs_whole_requests: bool = False
    """The logged size of the cache is `max_model_len` times the requests that fit."""


@lru_cache(maxsize=256)
def behaviour(engine: str, version: str) -> Behaviour:
    if engine == "trtllm":
        # It frees a window's cache only if told each layer's window, which no export can do.
        return Behaviour()
    if engine == "sglang":
        # Its pool for sliding layers has 80 to 100% of the full layers' tokens.
        return Behaviour(widens_states=True)

    def since(first: str) -> bool:
        return release(version) >= release(first)

    return Behaviour(
        frees_past_windows=since("0.9.1"),
        frees_past_chunks=since("0.14"),
        evens_layer_groups=since("0.12"),
        pages_states=since("0.10.2"),
        reserves_steps_in_flight=since("0.26"),
        stretches_context=not since("0.30"),
        unpacks_nvfp4=since("0.9"),
        measures_after_nccl=since("0.11"),
        checks_free_memory=since("0.9.1") and not since("0.34"),
        sizes_cache_after_warm_up=since("0.34"),
        logs_whole_requests=since("0.21"),
    )
