"""The oracle: a scheduler that visits every sequence in every step, and routers on one clock."""

import heapq
import itertools
import math
from dataclasses import dataclass, field

import numpy as np

from fleetplan.replica import StepTime
from fleetplan.simulation import Server
from fleetplan.simulation.kernel.server import POLICY_CODES
from fleetplan.simulation.kernel.state import PARTS_PER_TOKEN


def toy_server(step_s=0.01, token_s=1e-4, budget=64, seqs=8, blocks=10**6, time=None, **limits):
    """A step takes step_s, and token_s for each token in it."""
    parts = dict.fromkeys(StepTime._fields[1:], 0.0) | (time or {})
    step_time = StepTime(step_s + token_s * np.arange(budget + 1.0), **parts)
    policy = {"policy": POLICY_CODES[limits.get("policy", "least-loaded")]}
    usual = {"block_tokens": 4}
    return Server(step_time, budget, seqs, blocks, **usual | limits | policy)


@dataclass(eq=False)
class Sequence:
    arrival_s: float
    prompt: int
    output: int
    cached: int
    shared: int
    samples: int
    priority: int
    pace: float = 1  # tokens a step
    router: int = 0
    place: int = 0  # in the order of arrival at its engine
    stored: int = 0
    decoding: bool = False
    token_times_s: list = field(default_factory=list)
    gained: float = 0  # by speculation, since `stored` was last brought up to date

    @property
    def context(self):
        return self.prompt + len(self.token_times_s)

    @property
    def is_complete(self):
        return len(self.token_times_s) == self.output

    @property
    def rank(self):
        return self.priority, self.place

    def settle(self):
        if self.gained:
            self.stored, self.gained = self.context - 1, 0


def tokens_in(scheduled, per_decode):
    return sum(s.samples * per_decode if s.decoding else chunk for s, chunk in scheduled.items())


class NaiveEngine:
    def __init__(self, server):
        self.server, self.now_s, self.preemptions = server, -math.inf, 0
        self.waiting, self.running, self.done = [], [], []
        self.in_flight = []  # the ends of the steps that the scheduler has not yet heard back from
        self.depth = 2 if server.schedules_ahead else 1
        self.scheduler_s, self.places = 0.0, itertools.count()

    def blocks(self, sequence, tokens):
        server, length = self.server, sequence.prompt + sequence.output
        size = server.block_tokens
        tokens = length if server.reserves_output else tokens
        owners = {
            (start, None if start + size <= sequence.prompt else sample)
            for start in range(0, tokens + server.drafts.cache_tokens, size)
            for sample in range(sequence.samples)
            if start + size > sequence.shared
        }
        windowed = sequence.samples * math.ceil(min(length, server.window_tokens) / size)
        states = sequence.samples * server.state_blocks
        return server.full_layers * len(owners) + server.window_layers * windowed + states

    def used(self, scheduled):
        """The blocks in use once these tokens are stored."""
        server, blocks, gained = self.server, 0, 0
        for s in self.running:
            if s.decoding and server.drafts.tokens:  # What they gain fills blocks together.
                blocks += self.blocks(s, s.stored)
                gained += s.samples * (s.gained + s.pace * scheduled.get(s, 0))
            elif s.decoding or server.mixes_prefill:
                blocks += self.blocks(s, s.stored + scheduled.get(s, 0))
            else:  # Such an engine sets a whole prompt's blocks aside.
                blocks += self.blocks(s, s.context)
        if server.reserves_output:
            return blocks
        return blocks + server.full_layers * (gained // server.block_tokens)

    def budget_left(self, scheduled):
        taken = tokens_in(scheduled, self.server.drafts.budget_tokens)
        return self.server.max_num_batched_tokens - taken

    def can_admit(self, scheduled):
        if not self.waiting:
            return False
        head = min(self.waiting, key=lambda s: s.rank)
        return (
            sum(s.samples for s in [*self.running, head]) <= self.server.max_num_seqs
            and self.used(scheduled) + self.blocks(head, head.context) <= self.server.kv_blocks
        )

    def chunk(self, s, scheduled):
        server = self.server
        is_exempt = len(self.waiting + self.running) == 1 and not server.caps_lone_prefill
        cap = math.inf if is_exempt else server.long_prefill_token_threshold
        return min(s.context - s.stored, self.budget_left(scheduled), cap)

    def schedule_running(self, decodes):
        scheduled = {s: 1 for s in self.running if s.decoding and decodes and not s.is_complete}
        for s in self.running:
            if not s.decoding and (chunk := self.chunk(s, scheduled)):
                scheduled[s] = chunk
        return scheduled

    def schedule(self):
        server, preempted = self.server, False
        has_prefill = any(not s.decoding for s in self.running) or self.can_admit({})
        decodes = server.mixes_prefill or not has_prefill
        while self.used(scheduled := self.schedule_running(decodes)) > server.kv_blocks:
            victim = max(self.running, key=lambda s: s.rank)
            self.running.remove(victim)
            (self.done if victim.is_complete else self.waiting).append(victim)
            victim.decoding, preempted = False, True
            victim.settle()
            self.preemptions += 1
        while not preempted and self.budget_left(scheduled) > 0 and self.can_admit(scheduled):
            s = min(self.waiting, key=lambda s: s.rank)
            self.waiting.remove(s)
            self.running.append(s)
            s.stored = s.cached
            scheduled[s] = self.chunk(s, scheduled)
        return scheduled

    def duration_s(self, scheduled):
        time, window_tokens = self.server.time, self.server.window_tokens
        drafts = self.server.drafts.tokens
        duration_s, floor_s = time.by_tokens_s[tokens_in(scheduled, 1 + drafts)], 0
        for s, chunk in scheduled.items():
            if s.decoding:
                duration_s += s.samples * (
                    time.per_sequence_s
                    + time.per_context_token_s * (s.context + s.gained % 1)
                    + time.per_window_token_s * min(s.prompt + s.output // 2, window_tokens)
                )
            else:
                middle, floor_s = s.stored + chunk / 2, time.prefill_floor_s
                duration_s += time.per_sequence_s + chunk * middle * time.per_pair_s
                duration_s += chunk * min(middle, window_tokens) * time.per_window_pair_s
        return max(duration_s, floor_s)

    def step(self):
        if scheduled := self.schedule():
            self.now_s += self.duration_s(scheduled)
        for s, chunk in scheduled.items():
            if s.decoding and self.server.drafts.tokens:
                bunch = math.floor(s.gained + s.pace) - math.floor(s.gained)
                s.gained += s.pace
                s.token_times_s += [self.now_s] * min(bunch, s.output - len(s.token_times_s))
                if s.is_complete:
                    s.settle()
                continue
            s.stored += chunk
            if s.stored == s.context:
                s.decoding = True
                s.token_times_s.append(self.now_s)
        self.in_flight.append(self.now_s)

    def wait_for_oldest_step(self):
        self.scheduler_s = self.in_flight.pop(0)
        for s in list(self.running):
            if s.is_complete and s.token_times_s[-1] <= self.scheduler_s:
                self.running.remove(s)
                self.done.append(s)

    def run_until(self, until_s):
        while (self.waiting or self.running) and self.scheduler_s < until_s:
            self.step()
            if len(self.in_flight) == self.depth:
                self.wait_for_oldest_step()

    def unfinished(self, now_s):
        seen = [*self.waiting, *self.running, *self.done]
        return [s for s in seen if not s.is_complete or s.token_times_s[-1] > now_s]

    def can_ever_serve(self, s):
        server = self.server
        return (
            s.samples <= server.max_num_seqs
            and s.prompt + s.output <= server.max_model_len
            and self.blocks(s, s.prompt + s.output) <= server.kv_blocks
        )

    def offer(self, s, now_s):
        server = self.server
        long = [o for o in self.waiting + self.running if o.prompt >= server.long_request_tokens]
        is_taken = (
            len(self.waiting) < server.max_queued_requests
            and (s.prompt < server.long_request_tokens or len(long) < server.max_long_requests)
            and self.can_ever_serve(s)
        )
        if is_taken:
            if self.now_s <= now_s:
                self.now_s = self.scheduler_s = now_s
                self.in_flight.clear()
            s.place = next(self.places)
            self.waiting.append(s)
        return is_taken


def splitmix64():
    """The simulator's random numbers for seed 0."""
    for count in itertools.count(1):
        bits = count * 0x9E3779B97F4A7C15 % 2**64
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        yield ((bits ^ bits >> 31) >> 11) / 2**53


class NaivePool:
    """Routers that run every engine, and count its requests afresh, before each choice."""

    BACKOFFS_S = (0.05, 0.075, 0.112, 0.168)

    def __init__(self, server, replicas):
        self.server, self.random = server, splitmix64()
        self.policy = next(name for name, code in POLICY_CODES.items() if code == server.policy)
        self.engines = [NaiveEngine(server) for _ in range(replicas)]
        self.orders = [range(replicas), np.random.default_rng(1).permutation(replicas)]
        self.turns, self.last, self.retries = [0, 0], -1, []
        self.closed, self.stopped_s = set(), {}  # replicas; and by engine, when it hung

    def send(self, s, now_s):
        self.retry_before(now_s)
        if self.policy != "least-loaded":
            s.router = self.draw(self.server.routers)
        self.attempt(s, now_s, 0)

    def retry_before(self, until_s):
        while self.retries and self.retries[0][0] < until_s:
            due_s, failures, s = heapq.heappop(self.retries)
            self.attempt(s, due_s, failures)

    def run_until(self, until_s):
        for number, engine in enumerate(self.engines):
            engine.run_until(min(until_s, self.stopped_s.get(number, math.inf)))

    def attempt(self, s, now_s, failures):
        self.run_until(now_s)
        engine = self.choose(s.router, now_s)
        if engine and engine.offer(s, now_s):
            return
        if self.policy != "least-loaded" and failures < 4 and self.engines[0].can_ever_serve(s):
            wait_s = self.BACKOFFS_S[failures] * (0.8 + 0.4 * next(self.random))
            heapq.heappush(self.retries, (now_s + wait_s, failures + 1, s))

    def draw(self, count):
        return int(next(self.random) * count)

    def choose(self, router, now_s):
        def load(replica):
            held = self.engines[replica].unfinished(now_s)
            return sum(s.router == router for s in held)

        if not (order := [n for n in self.orders[router] if n not in self.closed]):
            return None
        match self.policy:
            case "least-loaded":
                return self.least_loaded(now_s)
            case "round-robin":
                replica = order[self.turns[router] % len(order)]
                self.turns[router] += 1
            case "random":
                replica = order[self.draw(len(order))]
            case "power-of-two":
                first = self.draw(len(order))
                others = order[first + 1 :] + order[:first] or order
                replica = min(order[first], others[self.draw(len(others))], key=load)
            case "least-requests":
                replica = min(order, key=load)
        return self.engines[replica]

    def least_loaded(self, now_s):
        def load(number):
            held = self.engines[number].unfinished(now_s)
            return sum(1 if s.token_times_s and s.token_times_s[0] <= now_s else 4 for s in held)

        count = len(self.engines)
        turn = [(self.last + 1 + offset) % count for offset in range(count)]
        self.last = min((n for n in turn if n not in self.closed), key=load)
        return self.engines[self.last]

    def drain(self):
        self.retry_before(math.inf)
        self.run_until(math.inf)


def serve_naively(server, replicas, requests):
    """Every request's token times (none if it was refused), and the number of preemptions.

    With speculation, the requests must have been given their paces.
    """
    asked = ["arrival_s", "prompt_tokens", "output_tokens", "cached_tokens", "shared_tokens"]
    rows = requests[[*asked, "samples", "priority"]].tolist()
    paces = (requests["pace"] / PARTS_PER_TOKEN).tolist()
    sequences = [Sequence(*row, pace) for row, pace in zip(rows, paces, strict=True)]
    pool = NaivePool(server, replicas)
    for s in sequences:
        pool.send(s, s.arrival_s)
    pool.drain()
    return [s.token_times_s for s in sequences], sum(engine.preemptions for engine in pool.engines)
