"""The GPUs that can be planned for."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import Field

from fleetplan.errors import InputError, Problem, suggest
from fleetplan.inputs.section import Section

DATA = Path(__file__).parent / "data"

Link = Literal["nvswitch", "nvlink-pairs", "pcie"]


class Gpu(Section):
    """One card. Peaks are dense, never "with sparsity"."""

    name: str
    aliases: tuple[str, ...] = ()
    chip: str
    bf16_tflops: float = Field(gt=0)
    fp8_tflops: float | None = None
    """None where FP8 is weight-only."""
    int8_tops: float = Field(gt=0)
    bandwidth_tb_s: float = Field(gt=0)
    memory_gib: float = Field(gt=0)
    power_w: float = Field(gt=0)
    sustained_share: float = Field(gt=0, le=1)
    """What its power cap leaves of the matrix rate that an H100 SXM would reach at this peak."""
    default_link: Link
    nvlink_gb_s: float | None = None
    """Bus bandwidth of a large all-reduce over NVLink."""
    pcie_gb_s: float = Field(gt=0)
    """The same over PCIe."""


@cache
def all_gpus() -> tuple[Gpu, ...]:
    entries = tomllib.loads((DATA / "gpus.toml").read_text(encoding="utf-8"))
    return tuple(Gpu(name=name, **entry) for name, entry in entries.items())


def find_gpu(name: str) -> Gpu:
    """The GPU of that name, however it is spaced or cased."""
    for gpu in all_gpus():
        if _plain(name) in map(_plain, (gpu.name, *gpu.aliases)):
            return gpu
    fix = suggest(name, (gpu.name for gpu in all_gpus()))
    raise InputError(Problem(f"{name!r} is not a GPU in the catalogue", fix=fix))


def _plain(name: str) -> str:
    return re.sub(r"^nvidia|[^a-z0-9]", "", name.strip().lower())
