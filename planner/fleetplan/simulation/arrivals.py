"""Seeded requests for streams that are drawn from distributions."""

from functools import lru_cache

import numpy as np

from fleetplan.simulation.kernel.state import RAW_REQUEST, REQUEST, Records
from fleetplan.simulation.streams import Load, Stream
from fleetplan.simulation.user_streams import UserStream

LONGEST_CACHED = 2**15  # requests, or 3 MB


def with_rare_raised(load: Load, least_share: float) -> Load:
    """A stream with less than this share of the requests is raised to it, so it can be judged."""
    least_rps = least_share * sum(stream.mean_rps * amount for stream, amount in load)
    return tuple((stream, max(amount, least_rps / stream.mean_rps)) for stream, amount in load)


def steady_requests(load: Load, numbers: range, seed: int) -> Records:
    """These requests of a run, less those that users will send."""
    rates = np.array([stream.mean_rps * amount for stream, amount in load])
    shares = tuple(np.round(rates / rates.sum(), 9).tolist())
    asked = tuple(stream for stream, _ in load), shares, numbers, seed
    if len(numbers) > LONGEST_CACHED:
        requests = _one_a_second(*asked)
    else:
        requests = _cached(*asked).view(RAW_REQUEST).copy().view(REQUEST)
    requests["arrival_s"] /= rates.sum()
    return requests


def _one_a_second(
    streams: tuple[Stream, ...], shares: tuple[float, ...], numbers: range, seed: int
) -> Records:
    """A stream is seeded by its place, so every candidate for a load meets the same requests."""
    count = len(numbers)
    counts = [max(round(share * count), 1) for share in shares]
    counts[np.argmax(shares)] += count - sum(counts)
    parts = [
        draw(stream, stream_count, count, seed, place, numbers.start)
        for place, (stream, stream_count) in enumerate(zip(streams, counts, strict=True))
    ]
    requests = merge(parts)
    requests["arrival_s"] += numbers.start
    return requests


# A search for a capacity stretches the same requests again and again.
_cached = lru_cache(maxsize=32)(_one_a_second)


def draw(stream: Stream, count: int, duration_s: float, *seed: int) -> Records:
    """Gamma-distributed gaps, as `vllm bench serve --burstiness` draws them."""
    if isinstance(stream, UserStream):  # The kernel sends their requests.
        count = 0
    times, inputs, outputs = (np.random.default_rng([*seed, n]) for n in range(3))
    cv = stream.band.arrival_cv
    gaps = times.gamma(cv**-2, size=count + 1) if cv else np.ones(count + 1)
    # Stretched to the exact rate, which takes the largest noise out of a capacity.
    arrival_s = gaps.cumsum()[:-1] * (duration_s / max(gaps.sum(), np.finfo(float).tiny))
    return stream.draw(arrival_s, inputs.random(count), outputs.random(count))


def merge(parts: list[Records]) -> Records:
    """Merge new requests, a part for each band, into one array in order of arrival."""
    for band, part in enumerate(parts[1:], 1):  # New requests are of band 0 already.
        part["band"] = band
    if len(parts) == 1 and (np.diff(parts[0]["arrival_s"]) >= 0).all():
        return parts[0]
    merged = np.concatenate([part.view(RAW_REQUEST) for part in parts])
    order = np.argsort(merged.view(REQUEST)["arrival_s"], kind="stable")
    return merged.take(order).view(REQUEST)
