"""Every size of every pool option, a row each, so that bounds are array operations."""

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from fleetplan_solvers.fleet import FleetProblem, PoolOption, Span
from fleetplan_solvers.partitions import Floats, Ints, Partitions, partitions_of

Mask = NDArray[np.bool_]
Pick = tuple[PoolOption, int]  # a pool, with its live replicas

ROUNDING = 1e-9  # far above the error of a sum of shares, and far below one replica's share
ROWS_PER_DOUBLING = 256  # so that a pool of a million replicas does not take a million rows


@dataclass(frozen=True)
class Sizes:
    """A row stands for `least` to `most` live replicas: the first's cost, and the last's share."""

    problem: FleetProblem
    partitions: Partitions
    option: Ints
    kind: Ints
    replica_gpus: Ints
    group: Ints
    price: Floats
    least: Ints
    most: Ints
    share: Floats

    @classmethod
    def of(cls, problem: FleetProblem) -> "Sizes":
        kinds = {kind.name: number for number, kind in enumerate(problem.node_kinds)}
        groups = {demands: number for number, demands in enumerate(problem.groups)}
        bits = {demand: 1 << number for number, demand in enumerate(problem.demands)}
        masks = tuple(sum(map(bits.__getitem__, demands)) for demands in groups)
        options = [
            (number, kinds[option.node_kind], option.gpus_per_replica, groups[option.demands])
            for number, option in enumerate(problem.options)
        ]
        rows = [_rows(option.spans) for option in problem.options]
        counts = [block.shape[1] for block in rows]
        columns = np.array(options, np.int64).reshape(-1, 4).T.repeat(counts, axis=1)
        prices = np.array([option.price for option in problem.options], float).repeat(counts)
        least, most, share = np.concatenate([np.empty((3, 0)), *rows], axis=1)
        option, kind, gpus, group = columns
        least, most = least.astype(np.int64), most.astype(np.int64)
        partitions = partitions_of(len(bits), masks)
        return cls(problem, partitions, option, kind, gpus, group, prices, least, most, share)

    def __len__(self) -> int:
        return len(self.option)

    @cached_property
    def rows_by_share(self) -> dict[int, Ints]:
        """The rows of each group that has any, from the smallest share up."""
        order = np.lexsort((self.share, self.group))
        groups, firsts = np.unique(self.group[order], return_index=True)
        return dict(zip(groups.tolist(), np.split(order, firsts)[1:], strict=True))

    def where(self, rows: Mask | Ints) -> "Sizes":
        columns = (getattr(self, column.name)[rows] for column in fields(self)[2:])
        return Sizes(self.problem, self.partitions, *columns)

    def gpus(self, paid_nodes: Floats) -> Floats:
        """Each row's GPUs, with the spare replicas that the cover takes on at most these nodes.

        Infinite for a pool that does not fit on them.
        """
        cover = self.problem.cover
        node_gpus = np.array([kind.gpus for kind in self.problem.node_kinds])[self.kind]
        nodes = (paid_nodes - cover.idle_nodes)[self.kind]
        replicas = self.least + cover.replicas
        densest = np.maximum(np.ceil(replicas / np.maximum(nodes - cover.nodes, ROUNDING)), 1)
        replicas = replicas + cover.nodes * densest
        replicas = replicas + cover.zones * np.ceil(replicas / (cover.of_zones - cover.zones))
        nodes_per_replica = np.ceil(self.replica_gpus / node_gpus)
        fits = replicas * nodes_per_replica <= nodes * np.maximum(node_gpus // self.replica_gpus, 1)
        return np.where(fits, replicas * self.replica_gpus, np.inf)

    def picks(self) -> list[Pick]:
        pairs = zip(self.option.tolist(), self.most.tolist(), strict=True)
        return [(self.problem.options[option], alive) for option, alive in pairs]

    def as_problem(self) -> FleetProblem:
        """The problem with only these options, each cut to the range of its rows."""
        options = []
        for number in np.unique(self.option):
            is_of_option, option = self.option == number, self.problem.options[number]
            spans = (
                _trimmed(span, self.least[is_of_option], self.most[is_of_option])
                for span in option.spans
            )
            options.append(replace(option, spans=tuple(span for span in spans if span)))
        return replace(self.problem, options=tuple(options))


@lru_cache(maxsize=8192)
def _rows(spans: tuple[Span, ...]) -> Floats:
    mosts = [_row_ends(span) for span in spans]
    leasts = [
        [span.least, *(row_ends[:-1] + 1)] for span, row_ends in zip(spans, mosts, strict=True)
    ]
    most = np.concatenate(mosts)
    ends = [(s.least, s.share_at_least) for s in spans] + [(s.most, s.share_at_most) for s in spans]
    sizes, shares = zip(*sorted(ends), strict=True)
    return np.array([np.concatenate(leasts), most, np.clip(np.interp(most, sizes, shares), 0, 1)])


def _row_ends(span: Span) -> Ints:
    if span.most <= 2 * ROWS_PER_DOUBLING:
        return np.arange(span.least, span.most + 1)
    count = math.ceil(math.log2(span.most / span.least) * ROWS_PER_DOUBLING) + 1
    ends = np.geomspace(span.least, span.most, count).round().astype(np.int64)
    return np.unique(np.append(ends, max(span.most - 1, span.least)))


def _trimmed(span: Span, leasts: Ints, mosts: Ints) -> Span | None:
    inside = (span.least <= leasts) & (mosts <= span.most)
    if not inside.any():
        return None
    least, most = int(leasts[inside].min()), int(mosts[inside].max())
    return Span(least, most, span.share_at(least), span.share_at(most), span.is_firm)
