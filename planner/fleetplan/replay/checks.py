"""Turning a simulated sample into checks and a pool's activity."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fleetplan.plans.fleet import Activity, Check, Streaming
from fleetplan.plans.words import share_words
from fleetplan.replay.sessions import cache_activity, spread, throughput_of
from fleetplan.simulation.kernel.state import Floats
from fleetplan.simulation.limit_values import finite, statistic, value_of
from fleetplan.simulation.log_replay import LogSample
from fleetplan.simulation.sample import Sample
from fleetplan.simulation.tally import Limit, Tally, limits_of, percentile_of, window_s
from fleetplan.simulation.worst_window import Readings
from fleetplan.units import MS_PER_S


def checks_of(sample: Sample, replicas: int) -> list[Check]:
    """The checks name no period, state or pool yet. The sample may be of a slice of `replicas`."""
    activity = activity_of(sample, replicas)
    return [_check(sample, tally, activity) for tally in sample.tallies]


def _check(sample: Sample, tally: Tally, activity: Activity) -> Check:
    band, limit = [stream for stream, _ in sample.load].index(tally.stream), tally.limit
    value, notes = value_of(sample, band, limit), []
    if tally.stream.input_range:
        notes.append(tally.stream.name)
    if sample.queue_grows:
        notes.append("the queue grows without end")
    refused_share = sample.refused_share(band)
    refused_because = _cause_of_refusals(sample, band) if refused_share else None
    if value is None and tally.share and refused_share:
        notes.append(f"{share_words(refused_share)} of requests are refused, {refused_because}")
    elif value is None and not tally.share:
        notes.append("no request has this")
    return Check(
        period="",
        state="healthy",
        band=tally.stream.band.name,
        pool=None,
        metric=limit.metric,
        percentile=limit.percentile,
        value=rounded(value),
        limit=limit.value,
        passed=tally.excess <= 0 and not sample.queue_grows,
        note="; ".join(notes) or None,
        refused_share=rounded(refused_share) or 0,
        refused_because=refused_because,
        queue_grows=sample.queue_grows,
        activity=activity,
        streaming=_streaming(sample, band),
        **_particulars(sample, band, limit, activity.replicas),
    )


def _particulars(sample: Sample, band: int, limit: Limit, replicas: int) -> dict[str, Any]:
    if limit.metric == "mean_reply_ms":
        return {"users": throughput_of(sample, band, replicas)}
    return _windows(sample, band, limit) if isinstance(sample, LogSample) else {}


def _streaming(sample: Sample, band: int) -> Streaming | None:
    """How fast the served replies stream, for a band that has no limit on token gaps."""
    slos = sample.load[band][0].band.slo
    if sample.load[band][0].band.searches_beams or any(slo.tpot_ms or slo.itl_ms for slo in slos):
        return None
    gaps_ms, percentile = sample.values(band, "tpot_ms"), max(slo.percentile for slo in slos)
    gaps_ms = gaps_ms[np.isfinite(gaps_ms) & (gaps_ms > 0)]
    if not len(gaps_ms):
        return None
    median, slow = (round(MS_PER_S / percentile_of(gaps_ms, rank), 2) for rank in (50, percentile))
    return Streaming(median_tokens_per_s=median, percentile=percentile, slow_tokens_per_s=slow)


def _cause_of_refusals(sample: Sample, band: int) -> str:
    fates, context = sample.fates[band], sample.runs[0].server.max_model_len
    if not fates["too_long"]:
        return "for want of room in a queue or a cache"
    some = "" if fates["too_long"] == fates["refused"] else "some "
    return f"{some}for being longer than the max_model_len of {context:,}"


def _windows(sample: LogSample, band: int, limit: Limit) -> dict[str, Any]:
    """The keys of a check that only a log has."""
    stream, windows = sample.load[band][0], sample.worst_windows(band, limit)
    if not all(len(window.values) for window in windows):
        return {}
    minute = Readings.joined(sample.worst_minutes(band, limit)).statistic
    keys: dict[str, Any] = {"worst_minute": rounded(finite(minute))}
    if math.isfinite(least_s := window_s(stream.band)):
        seconds = max(windows, key=lambda window: window.statistic).seconds
        start_s = math.floor(sample.replays[0].playback.time_in_log(stream, seconds[0]))
        length_s = max(float(seconds[-1] - seconds[0]) + 1, least_s)
        keys |= {"window_s": least_s, "worst_window_s": (start_s, start_s + length_s)}
    return keys


def activity_of(sample: Sample, replicas: int) -> Activity:
    server, engines = sample.runs[0].server, sample.runs[0].engines
    seconds = sum(float(np.ptp(run.requests["arrival_s"][sample.judged])) for run in sample.runs)
    pool_scale = replicas / len(engines) / sample.kept_share
    prefill_per_s, decode_per_s = _tokens_per_s(sample) * pool_scale
    preemptions = sum(run.engines["preemptions"].sum() for run in sample.runs)
    queue_ms, tokens_per_block = sample.column("queue_ms"), server.tokens_in(1)
    return Activity(
        replicas=replicas,
        requests=int(sample.fates["sent"].sum()),
        queue_p50_ms=rounded(statistic(queue_ms, 50)),
        queue_p99_ms=rounded(statistic(queue_ms, 99)),
        prefill_tokens_per_s=round(prefill_per_s, 1),
        decode_tokens_per_s=round(decode_per_s, 1),
        goodput_rps=round(
            float((~missed_requests(sample)).sum()) * pool_scale / max(seconds, 1), 4
        ),
        preemptions_per_thousand_requests=round(1000 * preemptions / sample.requests, 3),
        refused_share=rounded(sample.refused_share()) or 0,
        resident_tokens=spread(sample.column("seen_blocks"), server.kv_blocks, tokens_per_block),
        active_sequences=spread(sample.column("seen_sequences"), server.max_num_seqs),
        **cache_activity(sample),
    )


def missed_requests(sample: Sample) -> NDArray[np.bool_]:
    """A request misses if it is refused, or beyond the loosest limit on some metric."""
    missed = np.isinf(sample.column("finished_s"))
    for band, (stream, _) in enumerate(sample.load):
        for metric in ("ttft_ms", "tpot_ms", "e2e_ms"):
            if limits := [
                limit.value for limit in limits_of(stream.band) if limit.metric == metric
            ]:
                missed |= sample.values(band, metric) > max(limits)
    return missed


def _tokens_per_s(sample: Sample) -> Floats:
    """Prefilled and decoded. They count when they are done, so overload cannot flatter them."""
    tokens, seconds = np.zeros(2), 0.0
    for run in sample.runs:
        requests, finished_s = run.requests, run.requests["finished_s"]
        start_s, stop_s = requests["arrival_s"][sample.judged][[0, -1]]
        if not sample.is_steady:
            stop_s = finished_s.max(initial=stop_s, where=np.isfinite(finished_s))
        prefilled = requests["prompt_tokens"] - requests["cached_tokens"]
        decoded = requests["output_tokens"] * requests["samples"].astype(float)
        tokens += [
            counts.sum(dtype=float, where=(start_s <= done_s) & (done_s <= stop_s))
            for counts, done_s in ((prefilled, requests["first_token_s"]), (decoded, finished_s))
        ]
        seconds += stop_s - start_s
    return tokens / max(seconds, 1)


def rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.5g}")
