"""Oracles for wide replicas: a naive scheduler for each rank, and a pipeline stage by stage."""

import math

import numpy as np

from fleetplan.simulation.kernel.server import Server
from naive_scheduler import NaiveEngine, Sequence, tokens_in


class NaiveRank(NaiveEngine):
    def blocks(self, sequence, tokens):
        """The base class lists them one by one, which is too slow for a real cache."""
        return self.server.full_layers * math.ceil(tokens / self.server.block_tokens)


class NaiveRanks:
    def __init__(self, server: Server):
        self.server, ranks = server, server.ranks
        rank_server = server._replace(
            max_num_batched_tokens=server.max_num_batched_tokens // ranks,
            max_num_seqs=server.max_num_seqs // ranks,
            kv_blocks=server.kv_blocks // ranks,
        )
        self.ranks, self.now_s, self.turn = [NaiveRank(rank_server) for _ in range(ranks)], 0.0, 0

    def offer(self, sequence):
        """As vLLM's balancer scores its engines, from one that moves on with every request."""

        def score(rank):
            usage = rank.used({}) / rank.server.kv_blocks
            waiting = len(rank.waiting)
            return len(rank.running) + waiting + waiting * 6 * max(0, usage - 0.5)

        self.turn = (self.turn + 1) % len(self.ranks)
        rank = min(self.ranks[self.turn :] + self.ranks[: self.turn], key=score)
        sequence.place = next(rank.places)
        rank.waiting.append(sequence)

    def duration_s(self, steps):
        time, ranks = self.server.time, len(self.ranks)
        tokens = [tokens_in(step, 1) for step in steps]
        if max(tokens) <= self.server.largest_graph_tokens:
            tokens = [max(tokens)] * ranks
        own_s = [
            time.per_rank_token_s * (count - np.mean(tokens)) + ranks * attention_s(time, step)
            for step, count in zip(steps, tokens, strict=True)
        ]
        has_prefill = any(not s.decoding for step in steps for s in step)
        floor_s = time.prefill_floor_s if has_prefill else 0
        return max(time.by_tokens_s[sum(tokens)] + max(own_s), floor_s)

    def step(self):
        steps = [rank.schedule() for rank in self.ranks]
        self.now_s += self.duration_s(steps)
        for rank, step in zip(self.ranks, steps, strict=True):
            _store(step, self.now_s)
            rank.running = [s for s in rank.running if not s.is_complete]

    def run_until(self, until_s):
        while self.now_s < until_s and any(rank.running or rank.waiting for rank in self.ranks):
            self.step()


def serve_in_lock_step(server, requests):
    """Every request's TTFT and TPOT, in ms, under a synchronous scheduler."""
    rows = requests[["arrival_s", "prompt_tokens", "output_tokens"]].tolist()
    sequences, group = [Sequence(*row, 0, 0, 1, 0) for row in rows], NaiveRanks(server)
    for s in sequences:
        group.run_until(s.arrival_s)
        group.now_s = max(group.now_s, s.arrival_s)
        group.offer(s)
    group.run_until(np.inf)
    return _latencies_ms(sequences, server.time)


def serve_in_stages(time, stages, budget, requests):
    """The same for a pipeline with a roomy cache: one scheduler, and a batch in flight a stage.

    `time` is of one batch through all the stages. A prompt's chunks may follow each other closely.
    """
    rows = requests[["arrival_s", "prompt_tokens", "output_tokens"]].tolist()
    sequences = [Sequence(*row, 0, 0, 1, 0) for row in rows]
    coming, running, in_flight = sequences[::-1], [], []
    free_s, now_s = [0.0] * stages, 0.0
    while coming or running:
        while coming and coming[-1].arrival_s <= now_s:
            running.append(coming.pop())
        in_flight = [end_s for end_s in in_flight if end_s > now_s]
        batch = _next_batch(running, now_s, budget) if len(in_flight) < stages else {}
        if not batch:
            now_s = min([*in_flight, *(s.arrival_s for s in coming[-1:])])
            continue
        whole_s = time.by_tokens_s[tokens_in(batch, 1)] + attention_s(time, batch)
        if any(not s.decoding for s in batch):
            whole_s = max(whole_s, time.prefill_floor_s)
        end_s = now_s
        for stage in range(stages):
            end_s = free_s[stage] = max(end_s, free_s[stage]) + whole_s / stages
        in_flight.append(end_s)
        _store(batch, end_s)
        running = [s for s in running if not s.is_complete]
    return _latencies_ms(sequences, time)


def _next_batch(running, now_s, budget):
    batch = {s: 1 for s in running if s.decoding and s.token_times_s[-1] <= now_s}
    for s in running:
        if not s.decoding and (chunk := min(s.prompt - s.stored, budget - tokens_in(batch, 1))) > 0:
            batch[s] = chunk
    return batch


def attention_s(time, step):
    return sum(
        time.per_sequence_s + time.per_context_token_s * s.context
        if s.decoding
        else time.per_sequence_s + time.per_pair_s * chunk * (s.stored + chunk / 2)
        for s, chunk in step.items()
    )


def _store(step, end_s):
    for s, chunk in step.items():
        s.stored += chunk
        if s.stored == s.context:
            s.decoding = True
            s.token_times_s.append(end_s)


def _latencies_ms(sequences, time):
    ttft_s = [s.token_times_s[0] - s.arrival_s + time.added_ttft_s for s in sequences]
    tpot_s = [np.diff(s.token_times_s).mean() for s in sequences]
    return 1000 * np.array(ttft_s), 1000 * np.array(tpot_s)
