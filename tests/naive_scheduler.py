"""The oracle: a scheduler that visits every sequence in every step, and a router on one clock."""

import math
from dataclasses import dataclass, field

import numpy as np

from fleetplan.replica import StepTime
from fleetplan.simulation import Server


def toy_server(step_s=0.01, token_s=1e-4, budget=64, seqs=8, blocks=10**6, time=None, **limits):
    """A step takes step_s, and token_s for each token in it."""
    parts = dict.fromkeys(StepTime._fields[1:], 0.0) | (time or {})
    step_time = StepTime(step_s + token_s * np.arange(budget + 1.0), **parts)
    return Server(step_time, budget, seqs, blocks, **{"block_tokens": 4} | limits)


@dataclass(eq=False)
class Sequence:
    index: int
    arrival_s: float
    prompt: int
    output: int
    cached: int
    shared: int
    samples: int
    priority: int
    stored: int = 0
    reserved: int = 0
    decoding: bool = False
    token_times_s: list = field(default_factory=list)

    @property
    def context(self):
        return self.prompt + len(self.token_times_s)

    @property
    def rank(self):
        return self.priority, self.index


class NaiveEngine:
    def __init__(self, server):
        self.server, self.now_s, self.preemptions = server, 0.0, 0
        self.waiting, self.running, self.done = [], [], []

    def blocks(self, sequence, tokens):
        server, length = self.server, sequence.prompt + sequence.output
        size = server.block_tokens
        tokens = length if server.reserves_output else tokens
        owners = {
            (start, None if start + size <= sequence.prompt else sample)
            for start in range(0, tokens, size)
            for sample in range(sequence.samples)
            if start + size > sequence.shared
        }
        windowed = sequence.samples * math.ceil(min(length, server.window_tokens) / size)
        return server.full_layers * len(owners) + server.window_layers * windowed

    def used(self, growing):
        return sum(
            self.blocks(s, s.stored + growing if s.decoding else s.reserved) for s in self.running
        )

    def can_admit(self, growing):
        if not self.waiting:
            return False
        head = min(self.waiting, key=lambda s: s.rank)
        return (
            sum(s.samples for s in [*self.running, head]) <= self.server.max_num_seqs
            and self.used(growing) + self.blocks(head, head.context) <= self.server.kv_blocks
        )

    def step(self):
        server, time = self.server, self.server.time
        has_prefill = any(not s.decoding for s in self.running) or self.can_admit(0)
        decodes = server.mixes_prefill or not has_prefill
        preempted = False
        while decodes and self.used(1) > server.kv_blocks:
            victim = max(self.running, key=lambda s: s.rank)
            self.running.remove(victim)
            self.waiting.append(victim)
            victim.decoding, preempted = False, True
            self.preemptions += 1
        scheduled = {s: 1 for s in self.running if s.decoding and decodes}
        tokens = decode_tokens = sum(s.samples for s in scheduled)
        duration_s = sum(
            s.samples
            * (
                time.per_sequence_s
                + time.per_context_token_s * s.context
                + time.per_window_token_s * min(s.prompt + s.output // 2, server.window_tokens)
            )
            for s in scheduled
        )
        prompts = [s for s in self.running if not s.decoding]
        while tokens < server.max_num_batched_tokens:
            if prompts:
                s = prompts.pop(0)
            elif not preempted and self.can_admit(int(decodes)):
                s = min(self.waiting, key=lambda s: s.rank)
                self.waiting.remove(s)
                self.running.append(s)
                s.stored, s.reserved = s.cached, s.context
            else:
                break
            room = server.max_num_batched_tokens - tokens
            chunk = scheduled[s] = min(
                s.context - s.stored, room, server.long_prefill_token_threshold
            )
            middle = s.stored + chunk / 2
            duration_s += time.per_sequence_s + chunk * middle * time.per_pair_s
            duration_s += chunk * min(middle, server.window_tokens) * time.per_window_pair_s
            tokens += chunk
        floor_s = time.prefill_floor_s if tokens > decode_tokens else 0
        self.now_s += max(duration_s + time.by_tokens_s[tokens], floor_s)
        for s, chunk in scheduled.items():
            s.stored += chunk
            if s.stored == s.context:
                s.decoding = True
                s.token_times_s.append(self.now_s)
                if len(s.token_times_s) == s.output:
                    self.running.remove(s)
                    self.done.append(s)

    def run_until(self, until_s):
        while (self.waiting or self.running) and self.now_s < until_s:
            self.step()

    def load(self, now_s):
        seen = [*self.waiting, *self.running, *self.done]
        tokens = [(s, sum(time_s <= now_s for time_s in s.token_times_s)) for s in seen]
        return sum(1 if n else self.server.unanswered_weight for s, n in tokens if n < s.output)

    def offer(self, s):
        server = self.server
        long = [o for o in self.waiting + self.running if o.prompt >= server.long_request_tokens]
        if (
            len(self.waiting) < server.max_queued_requests
            and (s.prompt < server.long_request_tokens or len(long) < server.max_long_requests)
            and s.samples <= server.max_num_seqs
            and s.prompt + s.output <= server.max_model_len
            and self.blocks(s, s.prompt + s.output) <= server.kv_blocks
        ):
            self.now_s = max(self.now_s, s.arrival_s)
            self.waiting.append(s)


def serve_naively(server, replicas, requests):
    """Every request's token times (none if it was refused), and the number of preemptions."""
    asked = ["arrival_s", "prompt_tokens", "output_tokens", "cached_tokens", "shared_tokens"]
    rows = requests[[*asked, "samples", "priority"]].tolist()
    sequences = [Sequence(index, *row) for index, row in enumerate(rows)]
    engines, last = [NaiveEngine(server) for _ in range(replicas)], -1
    for s in sequences:
        for engine in engines:
            engine.run_until(s.arrival_s)
        turn = [(last + 1 + offset) % replicas for offset in range(replicas)]
        last = (
            turn[0] if server.round_robin else min(turn, key=lambda n: engines[n].load(s.arrival_s))
        )
        engines[last].offer(s)
    for engine in engines:
        engine.run_until(math.inf)
    return [s.token_times_s for s in sequences], sum(engine.preemptions for engine in engines)
