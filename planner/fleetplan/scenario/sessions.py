"""Drawing the turns of a band's sessions, and the figures that follow from them."""

from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fleetplan.scenario.lengths import Lengths
from fleetplan.scenario.users import Session

if TYPE_CHECKING:
    from fleetplan.scenario.bands import Band

Counts = NDArray[np.int64]

WHOLE_SESSIONS = 0.99  # the rest end early, as a length is clipped at its `max`
REFERENCE_TURNS = 2**18  # that stand for a band in its means, to about 1%
LEAST_REFERENCE_SESSIONS = 256  # so that some lie beyond that quantile


class Turns(NamedTuple):
    """Whole sessions, one after another."""

    prompt_tokens: Counts
    output_tokens: Counts
    turn: Counts
    """Counted from 0 in each session."""

    @property
    def context_tokens(self) -> Counts:
        return self.prompt_tokens + self.output_tokens

    def within(self, tokens: int) -> "Turns":
        """Contexts only grow, so this ends sessions early and leaves no gap in one."""
        kept = (self.context_tokens <= tokens) | (self.turn == 0)
        return Turns(*(column[kept] for column in self))


class Outgrowth(NamedTuple):
    share: float
    """Of the sessions."""
    turn: int
    """At which the median one of them does, counted from 1."""


class _Shape(NamedTuple):
    session: Session
    inputs: Lengths
    outputs: Lengths
    input_scale: float
    output_scale: float


def draw_turns(
    band: "Band",
    sessions: int,
    rng: np.random.Generator,
    input_scale: float = 1,
    output_scale: float = 1,
) -> Turns:
    """`input_scale` stretches the first prompt and what each turn adds."""
    shape = _shape(band, input_scale, output_scale)
    return _endless_turns(shape, sessions, rng).within(_figures(shape)[0])


def longest_session_tokens(band: "Band", input_scale: float = 1, output_scale: float = 1) -> int:
    """No turn's prompt and reply exceed this."""
    return _figures(_shape(band, input_scale, output_scale))[0]


def mean_turn_lengths(band: "Band", input_scale: float, output_scale: float) -> tuple[float, float]:
    return _figures(_shape(band, input_scale, output_scale))[1:]


def longest_first_turn_tokens(band: "Band", input_scale: float, output_scale: float) -> int:
    return _longest_first_turn(_shape(band, input_scale, output_scale))


def outgrowth(band: "Band", input_scale: float, output_scale: float, tokens: int) -> Outgrowth:
    """How many sessions would pass this many tokens if nothing cut them short, and when."""
    turns = _reference(_shape(band, input_scale, output_scale))
    is_over = turns.context_tokens > tokens
    passing = turns.turn[is_over & ((turns.turn == 0) | ~np.roll(is_over, 1))]
    share = len(passing) / np.count_nonzero(turns.turn == 0)
    return Outgrowth(float(share), int(np.median(passing)) + 1 if len(passing) else 1)


def _shape(band: "Band", input_scale: float, output_scale: float) -> _Shape:
    assert band.session and band.input_tokens and band.output_tokens
    return _Shape(band.session, band.input_tokens, band.output_tokens, input_scale, output_scale)


@lru_cache(maxsize=1024)
def _figures(shape: _Shape) -> tuple[int, float, float]:
    """The longest context, and the mean prompt and reply of the turns within it."""
    turns = _reference(shape)
    final_tokens = turns.context_tokens[np.roll(turns.turn == 0, -1)]
    usual = int(np.quantile(final_tokens, WHOLE_SESSIONS, method="higher"))
    longest = max(min(usual, shape.session.max_tokens or usual), _longest_first_turn(shape))
    kept = turns.within(longest)
    return longest, float(kept.prompt_tokens.mean()), float(kept.output_tokens.mean())


def _longest_first_turn(shape: _Shape) -> int:
    prompt, reply = np.array([shape.inputs.max_tokens]), np.array([shape.outputs.max_tokens])
    return int((_scaled(prompt, shape.input_scale) + _scaled(reply, shape.output_scale))[0])


def _reference(shape: _Shape) -> Turns:
    sessions = round(REFERENCE_TURNS / shape.session.turns.mean_tokens)
    return _endless_turns(shape, max(sessions, LEAST_REFERENCE_SESSIONS), np.random.default_rng(0))


def _endless_turns(shape: _Shape, sessions: int, rng: np.random.Generator) -> Turns:
    """Draws sessions with no limit on their context."""
    counts = shape.session.turns.at(rng.random(sessions))
    total, starts = int(counts.sum()), np.cumsum(counts) - counts
    added = shape.session.added_tokens.at(rng.random(total))
    added[starts] = shape.inputs.at(rng.random(sessions))
    added = _scaled(added, shape.input_scale)
    replies = _scaled(shape.outputs.at(rng.random(total)), shape.output_scale)
    earlier = np.cumsum(added + replies) - added - replies
    prompts = earlier - np.repeat(earlier[starts], counts) + added
    return Turns(prompts, replies, np.arange(total) - np.repeat(starts, counts))


def _scaled(tokens: Counts, scale: float) -> Counts:
    return np.asarray(np.maximum(np.rint(tokens * scale), 1), np.int64)
