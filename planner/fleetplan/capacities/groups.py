"""Which streams may share a pool. It never depends on the order or the names of bands."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, groupby, pairwise

from fleetplan.catalog import Model
from fleetplan.scenario import Band
from fleetplan.simulation.playback import lap_s
from fleetplan.simulation.run_lengths import LONGEST_REPLAY
from fleetplan.simulation.streams import Load, Stream, unabridged
from fleetplan.simulation.tally import limits_of

Group = tuple[Stream, ...]
Positions = tuple[int, ...]

MOST_GROUPED_FREELY = 5  # Five streams have 31 groups, and each further one doubles that.
MOST_GROUPED_BY_LIMITS = 12  # The ways to combine tiers grow as the product of their sizes.
# A new tier starts where a limit is this many times the last. Token gaps bind a pool the most.
TIER_STEPS = {("tpot_ms", "itl_ms"): 1.5, ("ttft_ms", "e2e_ms"): 4}


def groups_of(load: Load, model_of: Callable[[Band], Model]) -> list[Group]:
    """The groups to try. The load must be in order of model, and then of prompt length."""
    return [
        tuple(stream for stream, _ in part)
        for peers in _by_model(load, model_of)
        for positions in _family([stream for stream, _ in peers])
        if _can_be_routed(part := tuple(peers[n] for n in positions)) and _can_be_replayed(part)
        if decode_alike([stream.band for stream, _ in part])
    ]


def restrictions_on(load: Load, model_of: Callable[[Band], Model]) -> Iterator[str]:
    """What keeps some groupings of whole bands from being tried."""
    for peers in _by_model(load, model_of):
        if len(peers) > MOST_GROUPED_FREELY:
            alike = "length or in limits" if len(peers) <= MOST_GROUPED_BY_LIMITS else "length"
            yield (
                f"of more than {MOST_GROUPED_FREELY} bands, only neighbours in {alike} were tried "
                "in one pool"
            )
        if not decode_alike([stream.band for stream, _ in peers]):
            yield "a band with beam search was not tried in one pool with a band without it"
        if not _can_be_replayed(peers):
            yield "a long log was not tried in one pool with a busy band that has none as long"


def decode_alike(bands: Sequence[Band]) -> bool:
    """A pool of beam searches has blocks and a rhythm of its own, so it takes no other band."""
    return len({band.searches_beams for band in bands}) == 1


def _by_model(load: Load, model_of: Callable[[Band], Model]) -> list[Load]:
    return [tuple(pairs) for _, pairs in groupby(load, lambda pair: model_of(pair[0].band).name)]


def _family(streams: Sequence[Stream]) -> list[Positions]:
    """Every set of a few streams. Of more, the runs of neighbours: in all, and in each tier."""
    everyone = tuple(range(len(streams)))
    if len(streams) <= MOST_GROUPED_FREELY:
        return sorted(
            positions for size in everyone for positions in combinations(everyone, size + 1)
        )
    rows = [everyone, *(_tiers(streams) if len(streams) <= MOST_GROUPED_BY_LIMITS else ())]
    return sorted({row[a:b] for row in rows for a, b in combinations(range(len(row) + 1), 2)})


def _tiers(streams: Sequence[Stream]) -> Iterator[Positions]:
    for metrics, step in TIER_STEPS.items():
        limits = [_tightest(stream.band, metrics) for stream in streams]
        starts = [high for low, high in pairwise(sorted(set(limits))) if high >= step * low]
        tiers = [sum(limit >= start for start in starts) for limit in limits]
        for tier in set(tiers):
            yield tuple(position for position, tier_there in enumerate(tiers) if tier_there == tier)


def _tightest(band: Band, metrics: tuple[str, ...]) -> float:
    return min(
        (limit.value for limit in limits_of(band) if limit.metric in metrics), default=math.inf
    )


def _can_be_routed(load: Load) -> bool:
    """A pool takes one unbroken range of each band's prompts."""
    parts = sorted((s.band.name, s.input_range) for s, _ in load if s.input_range)
    return all(a != b or low[1] + 1 == high[0] for (a, low), (b, high) in pairwise(parts))


def _can_be_replayed(load: Load) -> bool:
    """While the longest log plays, drawn streams run on and shorter logs repeat."""
    length_s = lap_s(whole := unabridged(load))
    filler_requests = (
        stream.mean_rps * amount * (length_s - (stream.trace.span_s if stream.trace else 0))
        for stream, amount in whole
    )
    return sum(filler_requests) <= LONGEST_REPLAY
