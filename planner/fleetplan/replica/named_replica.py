"""A replica from names and values, as a command line or a caller gives them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import get_args

from fleetplan.catalog import Engine, Model, Precision, Profile, find_model
from fleetplan.catalog.gpu import MOST_REPLICA_GPUS
from fleetplan.catalog.own_gpus import named_gpu
from fleetplan.catalog.precision import CACHE_SUFFIX
from fleetplan.catalog.profile import as_profile
from fleetplan.catalog.rentals import usual_node_gpus
from fleetplan.errors import InputError, Problem
from fleetplan.inputs.arguments import require_choice, require_count
from fleetplan.inputs.documents import Document
from fleetplan.inputs.refusal import raise_problems
from fleetplan.replica.cache_layout import cache_layout
from fleetplan.replica.memory import MemoryFit, fit_memory
from fleetplan.replica.parallelism import Fabric
from fleetplan.replica.replica import Replica


def fit_named(
    model: str,
    gpu: str,
    precision: str | None = None,
    tp: int = 1,
    pp: int = 1,
    engine: str | None = None,
    engine_version: str | None = None,
    profile: Profile | Path | str | None = None,
    *,
    ep: int = 1,
    fabric: Fabric | None = None,
    node_gpus: int | None = None,
    **engine_arguments: float | str | None,
) -> tuple[Replica, MemoryFit]:
    """Without a `max_model_len`, the fit is for the longest request that the cache can hold."""
    for option, count in (("--tp", tp), ("--pp", pp), ("--ep", ep)):
        require_count(option, count, most=MOST_REPLICA_GPUS)
    if fabric is not None:
        require_choice("--fabric", fabric, get_args(Fabric))
    if node_gpus is not None:
        require_count("--node-gpus", node_gpus, most=MOST_REPLICA_GPUS)
    problems: list[Problem] = []
    with _problems_of_flag(problems, "model"):
        found = find_model(model, Path())
        precision = precision or _stored_precision(found)
    with _problems_of_flag(problems, "gpu"):
        card = named_gpu(gpu)
    with _problems_of_flag(problems, "precision"):
        formats = Document({"name": precision or "fp16"}).validate(Precision)
    with _problems_of_flag(problems, "engine"):
        given_profile = as_profile(profile)
        name = engine or (given_profile.engine if given_profile else "vllm")
        values = {
            "name": name,
            "version": engine_version,
            "profile": given_profile,
            **engine_arguments,
        }
        settings = Document(values).validate(Engine)
    raise_problems(problems)
    if fabric and not node_gpus:
        node_gpus = usual_node_gpus(card)
    link = card.default_link
    replica = Replica(found, card, link, formats, tp, settings, pp, ep, node_gpus, fabric).unpinned
    return replica, fit_memory(replica, settings.max_model_len or _longest_request(replica))


@contextmanager
def _problems_of_flag(problems: list[Problem], name: str) -> Iterator[None]:
    """Collects the problems with one flag, so that all are reported at once."""
    try:
        yield
    except InputError as error:
        for problem in error.problems:
            key = {None: name, "name": name, "version": "engine-version"}.get(problem.field)
            field = f"--{key or problem.field}".replace("_", "-")
            problems.append(problem if problem.file else replace(problem, field=field))


def _stored_precision(model: Model) -> str:
    if not (stored := model.quantization):
        return "fp16"
    return stored.weights + (CACHE_SUFFIX if stored.kv_cache == "fp8" else "")


def _longest_request(replica: Replica) -> int:
    limit = replica.max_context_tokens
    kv_tokens = fit_memory(replica, limit).kv_tokens
    return cache_layout(replica).longest_request(kv_tokens, limit) or limit
