"""How far measured runs go: on which chips, and to which budgets, caches and loads."""

from collections.abc import Sequence

from fleetplan.catalog import Gpu, all_gpus, shipped_profile
from fleetplan.catalog.coverage import Coverage, Reach
from fleetplan.catalog.profile import ENGINES
from fleetplan.replica.evidence import Evidence
from fleetplan.replica.replica import Replica


def has_measured_chip(gpu: Gpu) -> bool:
    """Under any engine. The user's own card only borrows the name of a chip."""
    profiles = map(shipped_profile, ENGINES)
    return not gpu.like and any(_on_chip(p.published + p.published_later, gpu) for p in profiles)


def reach_of(replica: Replica, found: Evidence) -> Reach | None:
    """Published runs of any class show what a budget or a batch does on their GPU."""
    profile, gpu = replica.profile, replica.gpu
    on_its_gpu = [runs for runs in profile.published if gpu.name in runs.gpus]
    speaking = [runs for runs in (found.calibrated, found.published) if runs]
    if found.published:
        speaking += on_its_gpu
    elif not speaking and not _on_chip(profile.published, gpu):
        speaking = _on_chip(profile.published_later, gpu)
    loaded = [runs for runs in profile.published if runs.under_load]
    return _widest([runs.reach for runs in speaking or on_its_gpu + loaded])


def _on_chip(classes: Sequence[Coverage], gpu: Gpu) -> list[Coverage]:
    names = {each.name for each in all_gpus() if each.chip == gpu.chip}
    return [runs for runs in classes if names.intersection(runs.gpus)]


def _widest(reaches: Sequence[Reach | None]) -> Reach | None:
    known = [reach for reach in reaches if reach]
    if not known or len(known) < len(reaches):
        return None
    return Reach(
        least_budget_tokens=min(reach.least_budget_tokens for reach in known),
        least_cache_gib=min(reach.least_cache_gib for reach in known),
        most_sequences=max(reach.most_sequences for reach in known),
        most_saturation=max(reach.most_saturation for reach in known),
    )
