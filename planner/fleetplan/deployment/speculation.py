"""The drafter that a pool loads, and the acceptance that its benchmark and alerts hold it to."""

import math
from collections.abc import Iterator

from fleetplan.deployment.served_pool import ServedPool
from fleetplan.errors import InputError, Problem
from fleetplan.inputs.refusal import quote
from fleetplan.plans.drafts import acceptance_by_band

NO_DRAFTER = "./drafter-is-not-set"  # No hub can have this name, so the engine stops and says so.
CHECKPOINT_KEY = "engine.speculative.checkpoint"


def drafter_path(served: ServedPool) -> str | None:
    """None where the pool loads no drafter of its own."""
    speculative = served.rollout.scenario.engine.speculative
    if not (served.replica.draft_tokens and speculative and speculative.has_checkpoint):
        return None
    path = speculative.checkpoint or NO_DRAFTER
    if path.startswith("-") or not path.isprintable():
        message = f"{quote(path)} is not a Hugging Face id or a path"
        fix = "write one line that starts with no dash"
        raise InputError(Problem(message, field=CHECKPOINT_KEY, fix=fix))
    return path


def planned_acceptance(served: ServedPool) -> float:
    """The pool's tokens over its steps, at the peak. It is rounded down to a hundredth."""
    lengths = acceptance_by_band(served.rollout.scenario, served.pool)
    tokens = {s: s.mean_output_tokens * rps for s, rps in served.peak_rates.items()}
    steps = sum(own / lengths[stream.band.name] for stream, own in tokens.items())
    return math.floor(round(100 * sum(tokens.values()) / steps, 6)) / 100


def drafter_cautions(served: ServedPool) -> Iterator[str]:
    if drafter_path(served) == NO_DRAFTER:
        yield f"{served.pool.name} does not start without its drafter: set {CHECKPOINT_KEY}"
