"""The GPUs that can be planned for."""

import re
import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from fleetplan.errors import InputError, Problem, suggest
from fleetplan.inputs.quantities import PositiveCount
from fleetplan.inputs.section import Section
from fleetplan.inputs.text import name_key
from fleetplan.units import TERA

DATA = Path(__file__).parent / "data"
ALL_REDUCE_BYTES = (2**14, 2**20, 2**26)
MOST_REPLICA_GPUS = 512  # as many as any model has experts

GpuCount = Annotated[PositiveCount, Field(le=MOST_REPLICA_GPUS)]
Link = Literal["nvswitch", "nvlink-pairs", "pcie"]
Fabric = Literal["infiniband", "roce", "tcp"]  # the network between nodes


class Gpu(Section):
    """One card. Peaks are dense, never "with sparsity"."""

    name: str
    like: str | None = None
    """For the user's own card, the GPU in the catalogue that it takes after."""
    aliases: tuple[str, ...] = ()
    products: tuple[str, ...] = ()
    """What its maker's node labeller calls it on Kubernetes, as public clusters show."""
    vendor: Literal["nvidia", "amd"] = "nvidia"
    chip: str
    cpu_arch: Literal["amd64", "arm64"] = "amd64"
    """Of its host, in Kubernetes' words."""
    bf16_tflops: float = Field(gt=0)
    fp8_tflops: float | None = None
    """None where FP8 is weight-only."""
    fp4_tflops: float | None = None
    """None where it has no 4-bit products."""
    int8_tops: float | None = None
    """None where the engines cannot run INT8 on it."""
    bandwidth_tb_s: float = Field(gt=0)
    memory_gib: float = Field(gt=0)
    power_w: float = Field(gt=0)
    rack_units: float = Field(default=1, gt=0)
    """Its share of a server's height. A DGX H100 takes 8U for eight."""
    compute_factor: float = Field(gt=0, le=1.2)
    """The share of its peak that it sustains, over the share that an H100 SXM does."""
    bandwidth_factor: float = Field(gt=0, le=1)
    latency_factor: float = Field(default=1, ge=1)
    """How much longer its smallest kernels take."""
    default_link: Link
    nvlink: str | None = None
    """Its entry in links.toml."""
    pcie: str

    @property
    def bytes_per_s(self) -> float:
        return self.bandwidth_tb_s * TERA * self.bandwidth_factor

    @property
    def can_be_switched(self) -> bool:
        """Whether a switch can join all the cards of a node."""
        return find_gpu(self.like or self.name).default_link == "nvswitch"

    def multiplies_in(self, weights: str) -> bool:
        """Whether its tensor cores take that format as it is."""
        return weights in self._peaks()

    def peak_flops(self, weights: str) -> float:
        return self._peaks().get(weights, self.bf16_tflops) * TERA

    def flops(self, weights: str) -> float:
        return self.peak_flops(weights) * self.compute_factor

    def all_reduce_us(self, link: Link, gpus: int) -> tuple[float, ...]:
        """The time at each of `ALL_REDUCE_BYTES`. A group wider than its NVLink crosses PCIe."""
        over_nvlink = link == "nvswitch" or (link == "nvlink-pairs" and gpus <= 2)
        rows = _links()[self.nvlink if self.nvlink and over_nvlink else self.pcie]
        size = next((size for size in rows if int(size) >= gpus), max(rows, key=int))
        return tuple(rows[size])

    def _peaks(self) -> dict[str, float]:
        peaks = {
            "bf16": self.bf16_tflops,
            "fp8": self.fp8_tflops,
            "int8": self.int8_tops,
            "nvfp4": self.fp4_tflops,
        }
        return {weights: peak for weights, peak in peaks.items() if peak}


@cache
def _links() -> dict[str, dict[str, list[float]]]:
    return tomllib.loads((DATA / "links.toml").read_text(encoding="utf-8"))


@cache
def all_gpus() -> tuple[Gpu, ...]:
    entries = tomllib.loads((DATA / "gpus.toml").read_text(encoding="utf-8"))
    return tuple(Gpu(name=name, **entry) for name, entry in entries.items())


def catalogued_gpu(name: str) -> Gpu | None:
    """The GPU of that name, however it is spaced or cased."""
    for gpu in all_gpus():
        if _plain(name) in map(_plain, (gpu.name, *gpu.aliases)):
            return gpu
    return None


def find_gpu(name: str, own_cards: Iterable[Gpu] = ()) -> Gpu:
    """Looks among the user's own cards first, and then in the catalogue."""
    by_key = {name_key(gpu.name): gpu for gpu in own_cards}
    if gpu := by_key.get(name_key(name)) or catalogued_gpu(name):
        return gpu
    fix = suggest(name, (gpu.name for gpu in (*by_key.values(), *all_gpus())))
    raise InputError(Problem(f"{name!r} is not a GPU in the catalogue", fix=fix))


def _plain(name: str) -> str:
    return re.sub(r"^nvidia|[^a-z0-9]", "", name.strip().lower())
