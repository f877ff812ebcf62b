"""What a pool's replicas load, and the name that they serve it under."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath

from fleetplan.catalog import Model
from fleetplan.deployment.names import stem_of
from fleetplan.deployment.rollout import Rollout
from fleetplan.deployment.served_pool import ServedPool
from fleetplan.errors import InputError, Problem
from fleetplan.inputs.refusal import quote
from fleetplan.plans.fleet import Pool
from fleetplan.reports.phrases import format_words

HUB_ID = re.compile(r"\w[\w.-]*/[\w.-]+(?<!\.json)")
NO_DRAFTER = "./drafter-is-not-set"  # No hub can have this name, so the engine stops and says so.
DRAFTER_KEY = "engine.speculative.checkpoint"


@dataclass(frozen=True)
class Checkpoint:
    """Either its `path`, or a sentence on what is `missing`."""

    path: str | None = None
    missing: str | None = None


def checkpoint_of(rollout: Rollout, pool: Pool) -> Checkpoint:
    scenario, model = rollout.scenario, _model_of(rollout, pool)
    precisions = {precision.name: precision for precision in scenario.precisions}
    stated = precisions[pool.precision].checkpoint
    is_main_model = model.name == scenario.model.name
    if stated and is_main_model:
        return Checkpoint(_checked(stated, f"precisions.{pool.precision}.checkpoint"))
    stored_in = model.quantization.weights if model.quantization else "bf16"
    if stored_in == pool.weights and HUB_ID.fullmatch(model.name):
        return Checkpoint(model.name)
    needed = f"a checkpoint of {model.name} with {format_words(pool.weights)} weights"
    where = f"set precisions.{pool.precision}.checkpoint, or " if is_main_model else ""
    return Checkpoint(missing=f"{needed} is missing: {where}pass it as CHECKPOINT")


def served_name(pool: Pool) -> str:
    """What clients ask for, whichever checkpoint answers."""
    if HUB_ID.fullmatch(pool.model):
        return pool.model
    return stem_of(PurePath(pool.model).name.removesuffix(".json"), "model")


def _model_of(rollout: Rollout, pool: Pool) -> Model:
    band_model = next(band.model for band in rollout.scenario.bands if band.name in pool.bands)
    return band_model or rollout.scenario.model


def _checked(checkpoint: str, field: str) -> str:
    """It goes on a command line, where a dash would make it a flag."""
    if checkpoint.startswith("-") or not checkpoint.isprintable():
        message = f"{quote(checkpoint)} is not a Hugging Face id or a path"
        fix = "write one line that starts with no dash"
        raise InputError(Problem(message, field=field, fix=fix))
    return checkpoint


def drafter_path(served: ServedPool) -> str | None:
    """The drafter's checkpoint, or None where the pool loads no separate one."""
    speculative = served.rollout.scenario.engine.speculative
    if not (served.replica.draft_tokens and speculative and speculative.has_checkpoint):
        return None
    return _checked(speculative.checkpoint or NO_DRAFTER, DRAFTER_KEY)


def drafter_cautions(served: ServedPool) -> Iterator[str]:
    if drafter_path(served) == NO_DRAFTER:
        yield f"{served.pool.name} does not start without its drafter: set {DRAFTER_KEY}"
