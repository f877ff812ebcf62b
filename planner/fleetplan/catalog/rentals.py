"""The usual rented node of each GPU, for those who have no quote yet."""

import tomllib
from functools import cache
from typing import NamedTuple

from fleetplan.catalog.gpu import DATA, Gpu

US_DOLLAR_LABELS = ("USD", "$", "US$")


class Rental(NamedTuple):
    gpus: int
    usd_per_gpu_hour: float
    source: str


@cache
def usual_rental(gpu: str) -> Rental:
    """`gpu` is a name as the catalogue spells it."""
    entries = tomllib.loads((DATA / "rentals.toml").read_text(encoding="utf-8"))
    return Rental(**entries[gpu])


def usual_node_gpus(gpu: Gpu) -> int:
    """As in a node type that states none: a GB200 tray has four, and most nodes eight."""
    return usual_rental(gpu.like or gpu.name).gpus


def is_usd(currency: str) -> bool:
    return currency.strip().upper() in US_DOLLAR_LABELS
