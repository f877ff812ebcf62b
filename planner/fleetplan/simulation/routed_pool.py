"""A pool's engines, routers, users and caches, at one moment of a run."""

import copy
import math

import numpy as np
from numpy.typing import NDArray

from fleetplan.simulation.kernel.server import Server
from fleetplan.simulation.kernel.server_record import as_record
from fleetplan.simulation.kernel.state import (
    ENGINE,
    KNOWN_LOAD,
    RAW_REQUEST,
    REQUEST,
    ROUTING,
    Floats,
    PoolState,
    Records,
)
from fleetplan.simulation.session_tables import (
    forget,
    last_turns,
    lay_out,
    needs_sessions,
    with_users,
)
from fleetplan.simulation.streams import Load
from fleetplan.simulation.user_streams import user_streams

DRAWS_PER_SEED = 1 << 40  # more than any run takes
INDEX_FIELDS = ("first_waiting", "last_waiting", "finish_heap", "prefill_order", "leaving_order")
LEAST_FREE_ROWS = 2**12  # Users' requests cannot be counted beforehand.
SPARE_ROWS = 2**17  # Rows that are never filled take no memory.
NO_REQUESTS = np.zeros(0, REQUEST)


class RoutedPool:
    """The kernel is imported only where it runs, so a plan from the cache need not load numba."""

    def __init__(
        self,
        server: Server,
        replicas: int,
        seed: int = 0,
        load: Load = (),
        lost_share: float = 0,
        start_s: float = 0,
    ) -> None:
        """`load` gives the users, who are there from `start_s`, and the prefixes of requests."""
        self.server, self._record = server, as_record(server)
        self.engines = np.zeros(replicas, ENGINE)
        self.is_open = np.ones(replicas, bool)
        """The routers send only to these replicas."""
        self._known_loads, self._routing = (
            np.zeros(len(self.engines), KNOWN_LOAD),
            np.zeros(1, ROUTING),
        )
        self.engines["number"] = np.arange(len(self.engines))
        self._known_loads["valid_until_s"] = -math.inf  # Time may be below 0.
        self.engines["now_s"] = self.engines["link_free_s"] = -math.inf
        self._routing["draws"] = int(seed) * DRAWS_PER_SEED % (1 << 64)
        self._orders = _orders(server.routers, replicas)
        self._rows, self._sent = NO_REQUESTS, 0
        self._undrained: tuple[NDArray[np.int64], Records] | None = None
        self._random, self._sessions = np.random.default_rng(seed), None
        if needs_sessions(server, load):
            self._sessions = lay_out(server, replicas, load, lost_share)
            self._sessions.counts["draws"] = self._routing["draws"] + DRAWS_PER_SEED // 2
            self.add_users(load, start_s)
            self._warm_up()

    @property
    def requests(self) -> Records:
        """The requests that were sent and not released, in order of arrival."""
        return self._rows[: self._sent]

    def serve(self, timed: Records, gaps: Floats, until_s: float) -> None:
        """Send these requests, which become the pool's own, and run up to `until_s`."""
        if self._undrained is not None:
            self._make_room(len(timed))
        if self._sessions is not None:
            self._converse(timed, gaps, until_s)
            return
        from fleetplan.simulation.kernel.router import route

        first = self._sent
        if not first:
            self._rows = timed
        elif len(timed):
            self._make_room(len(timed))
            self._rows.view(RAW_REQUEST)[first : first + len(timed)] = timed.view(RAW_REQUEST)
        self._sent += len(timed)
        # An int for the time would compile the whole kernel again.
        route(self._state, self.requests, self._record, gaps, first, self._sent, float(until_s))

    def drained(self, gaps: Floats) -> "RoutedPool":
        """A copy that has served every request to its end. This one can still go on."""
        drained = copy.copy(self)
        drained.engines, drained._known_loads = _copied(self.engines), _copied(self._known_loads)
        drained._routing = self._routing.copy()
        if sessions := self._sessions:
            drained._sessions = sessions._replace(
                thinking=_copied(sessions.thinking),
                counts=_copied(sessions.counts),
                entries=_copied(sessions.entries),
                lists=_copied(sessions.lists),
            )
        rows = np.flatnonzero(np.isinf(self.requests["finished_s"]))
        self._undrained = rows, self._rows.view(RAW_REQUEST)[rows]
        drained.serve(NO_REQUESTS, gaps, math.inf)
        return drained

    def release(self, count: int) -> Records:
        """Let go of the first requests, which must have ended."""
        released, self._rows = self._rows[:count], self._rows[count:]
        self._sent -= count
        self.requests["next_waiting"] -= count
        self._routing["first_retrying"] -= count
        for field in INDEX_FIELDS:  # An index is also the low bits of a heap's key.
            self.engines[field] -= count
        return released

    def restart(self, replicas: range, time_s: float) -> None:
        """They come back with no request and nothing cached, and the routers take them for new."""
        rows = slice(replicas.start, replicas.stop)
        kept = self.engines[["number", "preemptions"]][rows].copy()
        self.engines[rows] = np.zeros(1, ENGINE)
        self.engines[["number", "preemptions"]][rows] = kept
        self.engines["now_s"][rows] = self.engines["link_free_s"][rows] = time_s
        if self._sessions is not None:
            forget(self._sessions, replicas)

    def add_users(self, load: Load, time_s: float) -> None:
        if self._sessions is not None:
            self._sessions = with_users(self._sessions, load, time_s, self._random)

    def dismiss_users(self, load: Load) -> None:
        """As many as `add_users` brings will leave, each in place of a next turn."""
        for band, stream, amount in user_streams(load):
            assert self._sessions
            self._sessions.bands["surplus_users"][band] += stream.users(amount)

    def forget_stated_hits(self, share: float, tokens: float) -> None:
        """This share of the requests misses, until it has computed so many tokens again."""
        routing = self._routing[0]
        if routing["forgotten_tokens"] > 0:  # In a rolling upgrade, the moves overlap.
            share, tokens = share + routing["moved_share"], tokens + routing["forgotten_tokens"]
        routing["moved_share"], routing["forgotten_tokens"] = min(share, 1), tokens

    @property
    def _state(self) -> PoolState:
        """For the kernel, which changes it in place."""
        open_replicas = self._orders[self.is_open[self._orders]].reshape(len(self._orders), -1)
        return PoolState(self.engines, self._known_loads, self._routing, open_replicas)

    def _warm_up(self) -> None:
        from fleetplan.simulation.kernel.conversation import warm_up

        assert self._sessions
        if len(earlier := last_turns(self._sessions.thinking)):
            warm_up(self._state, self._sessions, earlier, self._record)

    def _converse(self, timed: Records, gaps: Floats, until_s: float) -> None:
        from fleetplan.simulation.kernel.conversation import converse

        assert self._sessions
        while True:
            self._make_room(len(timed) + LEAST_FREE_ROWS)
            state, sessions, server = self._state, self._sessions, self._record
            self._sent, taken = converse(
                state, sessions, timed, self._rows, self._sent, server, gaps, float(until_s)
            )
            if self._sent < len(self._rows):
                return
            timed = timed[taken:]

    def _make_room(self, count: int) -> None:
        """A drained copy keeps the old rows, and this pool takes back their state from before."""
        if self._sent + count <= len(self._rows) and self._undrained is None:
            return
        spare = 0 if self._sessions is None else SPARE_ROWS
        rows = np.empty(max(self._sent + count, 2 * self._sent) + spare, RAW_REQUEST)
        rows[: self._sent] = self.requests.view(RAW_REQUEST)
        if self._undrained is not None:
            rows[self._undrained[0]] = self._undrained[1]
        self._rows, self._undrained = rows.view(REQUEST), None


def _copied(records: Records) -> Records:
    """numpy copies records field by field, slowly."""
    return records.view(np.uint8).copy().view(records.dtype)


def _orders(routers: int, replicas: int) -> NDArray[np.int64]:
    """vllm-router keeps its workers in a hash map, under random ids. The first numbers them."""
    others = (np.random.default_rng(router).permutation(replicas) for router in range(1, routers))
    return np.array([np.arange(replicas), *others], np.int64)
