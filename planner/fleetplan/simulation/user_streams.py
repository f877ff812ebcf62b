"""Bands whose requests follow replies: a closed population of users, sessions, or both."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fleetplan.scenario.sessions import Turns, draw_turns, longest_session_tokens
from fleetplan.scenario.users import UserCycle
from fleetplan.simulation.kernel.session_state import BAND, QUANTILES, SESSION_BITS, USER
from fleetplan.simulation.kernel.state import PARTS_PER_TOKEN, Records
from fleetplan.simulation.streams import Load, Stream
from fleetplan.units import MS_PER_S
from fleetplan_solvers.sizes import ROUNDING

TYPICAL_TURNS = 2**16  # A session's turns are much alike, so it takes more to stand for them.
LEAST_TYPICAL_SESSIONS = 256
SHORTEST_THINK_S = 0.001  # The kernel advances by at least this much.
SHARES = (np.arange(QUANTILES) + 0.5) / QUANTILES


@dataclass(frozen=True, eq=False)
class UserStream(Stream):
    """Its amount is requests a second, as any drawn stream's. For users, that is the promise."""

    cycle: UserCycle | None = None
    """Of a closed population. Without one, sessions keep to their rate whatever the fleet does."""

    @cached_property
    def shape(self) -> str:
        turns = self.band.model_dump_json(include={"session", "think_time_s"})
        return repr((super().shape, turns, self.cycle))

    @property
    def has_session_ids(self) -> bool:
        return self.band.session is not None

    @cached_property
    def typical(self) -> Records:
        if not self.band.session:
            return super().typical
        prompts, outputs, turn = self._turns
        requests = self._requests(np.zeros(len(turn)), prompts, outputs)
        if self.band.simulates_cache:  # No cache can hit more than this.
            earlier = np.where(turn > 0, np.roll(prompts + outputs, 1), 0)
            requests["cached_tokens"] = np.maximum(requests["cached_tokens"], earlier)
        return requests

    @cached_property
    def longest_tokens(self) -> int:
        if not self.band.session:
            return super().longest_tokens
        return longest_session_tokens(self.band, self.input_scale, self.output_scale)

    @property
    def think_s(self) -> float:
        """The mean pause between a reply and the next request."""
        return self.cycle.think_s if self.cycle else self.band.mean_think_s

    @property
    def slowest_cycle_s(self) -> float:
        return self.think_s + self.band.slowest_reply_s(self.output_scale)

    def users(self, amount: float) -> int:
        """How many users, or sessions at a rate, are active at once, by Little's law."""
        return int(np.ceil(amount * self.slowest_cycle_s - ROUNDING))

    def population(self, amount: float, random: np.random.Generator) -> Records:
        """Users as a moment would find them: amid a session, and more likely in a long pause."""
        users = np.zeros(self.users(amount), USER)
        cycles_s = self.table["think_s"] + self.slowest_cycle_s - self.think_s
        found_s = random.choice(cycles_s, len(users), p=cycles_s / cycles_s.sum())
        users["due_s"] = found_s * random.random(len(users))
        if self.band.session:
            rows = random.integers(len(self._turns.turn), size=len(users))
            starts = np.flatnonzero(np.append(self._turns.turn, 0) == 0)
            users["turns_left"] = starts[np.searchsorted(starts, rows, "right")] - rows - 1
            users["context_tokens"] = self._turns.context_tokens[rows]
            users["session"] = random.integers(1, 2**SESSION_BITS, len(users))
        return users

    @cached_property
    def table(self) -> Records:
        """What the kernel draws its turns from."""
        band, row = self.band, np.zeros((), BAND)
        row["waits"], row["has_sessions"] = self.cycle is not None, band.session is not None
        row["samples"], row["priority"] = band.sequences, band.priority
        row["acceptance"] = (band.acceptance_length or 0) * PARTS_PER_TOKEN
        row["hit_rate"] = band.stated_hit_rate
        row["shared_prefix_tokens"] = band.shared_prefix_tokens
        row["longest_tokens"], row["turns"] = self.longest_tokens, 1
        row["first_prompt_tokens"], row["output_tokens"] = self._lengths_at(SHARES, SHARES)
        if band.session:
            row["added_tokens"] = self._scaled(band.session.added_tokens.at(SHARES), SHARES)[0]
            row["turns"] = band.session.turns.at(SHARES)
        slowest_s = band.slowest_reply_s(self.output_scale)
        row["allowed_s"] = min(band.slowest_reply_s(0), slowest_s)
        row["allowed_s_per_token"] = (slowest_s - row["allowed_s"]) / row["output_tokens"].mean()
        pauses_s = band.think_s_at(SHARES, self.think_s) + band.ttft_overhead_ms / MS_PER_S
        row["think_s"] = np.maximum(pauses_s, SHORTEST_THINK_S)
        return row

    @cached_property
    def _turns(self) -> Turns:
        assert self.band.session
        count = round(TYPICAL_TURNS / self.band.session.turns.mean_tokens)
        count, random = max(count, LEAST_TYPICAL_SESSIONS), np.random.default_rng(0)
        return draw_turns(self.band, count, random, self.input_scale, self.output_scale)


def is_closed(stream: Stream) -> bool:
    return isinstance(stream, UserStream) and stream.cycle is not None


def simulates_cache(load: Load) -> bool:
    return any(stream.band.simulates_cache for stream, _ in load)


def user_streams(load: Load) -> list[tuple[int, UserStream, float]]:
    """The streams that the kernel draws, each with its place in the load and its amount."""
    return [(n, s, amount) for n, (s, amount) in enumerate(load) if isinstance(s, UserStream)]
