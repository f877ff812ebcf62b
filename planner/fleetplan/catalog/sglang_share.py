"""The share of memory that SGLang works out for itself, as read in its `server_args.py`."""

from fleetplan.catalog.versions import release
from fleetplan.units import MIB_PER_GIB

LARGE_CARD_GIB = 90
# Before 0.4.8, a share by the number of GPUs, or a reserve on a large card.
ONE_GPU_SHARE = 0.88
SHARE_PER_FURTHER_GPU = 0.01
FIRST_LARGE_RESERVE_GIB = 18
# Before 0.5.3, a reserve by the size of the card.
RESERVE_GIB = 9.5
LARGE_RESERVE_GIB = 12
RESERVE_PER_GPU_GIB = 0.5
# Since then, a reserve for what runs. Piecewise graphs are counted from 0.5.10.
BASE_MIB = 512
PER_TOKEN_MIB = 1.5
PER_GPU_MIB = 128
FEWEST_TOKENS = 2048
PER_GRAPH_SEQUENCE_MIB = 2
GRAPH_SEQUENCES = {"small": (32, 160), "usual": (256, 512)}  # below TP4, and from it
PIECEWISE_GRAPHS_MIB = 464
SMALL_CARD_GIB = 60
LEAST_RESERVE_GIB = 10  # on all but a small card
# With an image encoder it keeps more, and a tenth more for each ViT-L that the encoder adds.
VISION_FACTOR = 0.95
VIT_L_PARAMETERS = 302e6
PER_VIT_L = 0.1
LEAST_VISION_SCALE = 0.8
MOST_VISION_SCALE = 1.05
LEAST_SHARE = 0.01  # for a budget so large that its reserve would take the card


def sglang_share(
    version: str, memory_gib: float, tp: int, pp: int, budget_tokens: int, vision_parameters: int
) -> float:
    gpus, is_large = tp * pp, memory_gib >= LARGE_CARD_GIB
    if release(version) >= release("0.5.3"):
        share = 1 - _running_reserve_gib(version, memory_gib, tp, pp, budget_tokens) / memory_gib
    elif release(version) >= release("0.4.8"):
        reserve_gib = (LARGE_RESERVE_GIB if is_large else RESERVE_GIB) + RESERVE_PER_GPU_GIB * gpus
        share = 1 - reserve_gib / memory_gib
    elif is_large:
        share = 1 - FIRST_LARGE_RESERVE_GIB / memory_gib
    else:
        share = ONE_GPU_SHARE - SHARE_PER_FURTHER_GPU * (gpus - 1)
    if vision_parameters and release(version) >= release("0.5"):
        by_size = 1 - PER_VIT_L * (vision_parameters / VIT_L_PARAMETERS - 1)
        share *= VISION_FACTOR * min(max(by_size, LEAST_VISION_SCALE), MOST_VISION_SCALE)
    return max(round(share, 3), LEAST_SHARE)


def _running_reserve_gib(version: str, memory_gib: float, tp: int, pp: int, tokens: int) -> float:
    is_small = memory_gib < SMALL_CARD_GIB
    few, many = GRAPH_SEQUENCES["small" if is_small else "usual"]
    mib = BASE_MIB + PER_TOKEN_MIB * max(tokens, FEWEST_TOKENS) + PER_GPU_MIB * tp * pp
    mib += PER_GRAPH_SEQUENCE_MIB * (few if tp < 4 else many)
    if release(version) >= release("0.5.10"):
        mib += PIECEWISE_GRAPHS_MIB
    return max(mib / MIB_PER_GIB, 0 if is_small else LEAST_RESERVE_GIB)
