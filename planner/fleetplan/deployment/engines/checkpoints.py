"""What a pool's replicas load, and the name that they serve it under."""

import re
from dataclasses import dataclass
from pathlib import PurePath

from fleetplan.catalog import Model
from fleetplan.deployment.names import stem_of
from fleetplan.deployment.rollout import Rollout
from fleetplan.errors import InputError, Problem
from fleetplan.inputs.refusal import quote
from fleetplan.plans.fleet import Pool
from fleetplan.reports.phrases import format_words

HUB_ID = re.compile(r"\w[\w.-]*/[\w.-]+(?<!\.json)")


@dataclass(frozen=True)
class Checkpoint:
    """Either `path`, or what is `missing`."""

    path: str | None = None
    missing: str | None = None


def checkpoint_of(rollout: Rollout, pool: Pool) -> Checkpoint:
    scenario, model = rollout.scenario, _model_of(rollout, pool)
    stated = next(own.checkpoint for own in scenario.precisions if own.name == pool.precision)
    is_main_model = model.name == scenario.model.name
    if stated and is_main_model:
        return Checkpoint(_plain(stated, pool.precision))
    stored_in = model.quantization.weights if model.quantization else "bf16"
    if stored_in == pool.weights and HUB_ID.fullmatch(model.name):
        return Checkpoint(model.name)
    needed = f"a checkpoint of {model.name} with {format_words(pool.weights)} weights"
    where = f"set precisions.{pool.precision}.checkpoint, or " * is_main_model
    return Checkpoint(missing=f"{needed} is missing: {where}pass it as CHECKPOINT")


def served_name(pool: Pool) -> str:
    """What clients ask for, whichever checkpoint answers."""
    if HUB_ID.fullmatch(pool.model):
        return pool.model
    return stem_of(PurePath(pool.model).name.removesuffix(".json"), "model")


def flags(values: dict[str, object]) -> list[str]:
    """Each flag and its value in turn, but for those with none."""
    stated = {key: value for key, value in values.items() if value is not None}
    return [w for key, value in stated.items() for w in (f"--{key.replace('_', '-')}", str(value))]


def _model_of(rollout: Rollout, pool: Pool) -> Model:
    own = next(band.model for band in rollout.scenario.bands if band.name in pool.bands)
    return own or rollout.scenario.model


def _plain(checkpoint: str, precision: str) -> str:
    if checkpoint.startswith("-") or not checkpoint.isprintable():
        message = f"{quote(checkpoint)} is not a Hugging Face id or a path"
        field = f"precisions.{precision}.checkpoint"
        raise InputError(
            Problem(message, field=field, fix="write one line that starts with no dash")
        )
    return checkpoint
