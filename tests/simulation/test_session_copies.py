"""Scaling, repeating and cutting a log must keep its sessions whole."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pytest

from fleetplan.scenario import Band
from fleetplan.simulation.playback import Playback
from fleetplan.simulation.streams import Stream
from fleetplan.traffic.lead_ins import warm_excerpt
from fleetplan.traffic.prefix_tree import NO_SEGMENT
from fleetplan.traffic.traces import band_trace, with_facts
from fleetplan.traffic.windows import Window
from request_logs import conversations, hashed_log

SHORT, LONG = {"max_input_tokens": 512}, {"min_input_tokens": 513}


@pytest.fixture(scope="module")
def stream_of(tmp_path_factory):
    path = tmp_path_factory.mktemp("sessions") / "log.jsonl"
    path.write_text(hashed_log(conversations(300, span_s=3000), with_ids=True))

    def stream_of(name="all", **keys):
        keys = {"trace": str(path), "slo": {"ttft_ms": 1000}, "prefix_hit_rate": "auto"} | keys
        band = Band.model_validate({"name": name, **keys})
        band = band.model_copy(update={"trace": with_facts(band, path)})
        return Stream(band, band_trace(band))

    return stream_of


def sessions_of(requests):
    """How often each run of prompts and replies comes under one key."""
    runs = defaultdict(list)
    for request in requests:
        runs[request["session"]].append(
            (int(request["prompt_tokens"]), int(request["output_tokens"]))
        )
    return Counter(map(tuple, runs.values()))


def lap(load, seed=0):
    playback = Playback(load, 1, seed)
    return playback.between(0, playback.lap_s)


@pytest.mark.parametrize("copies", ["in-phase", "independent"])
@pytest.mark.parametrize("amount", [0.3, 1, 2.5])
def test_sessions_stay_whole_across_bands_copies_and_laps(stream_of, amount, copies):
    logged = sessions_of(lap(((stream_of(), 1),)))
    parts = [stream_of(str(n), edges=e, trace_copies=copies) for n, e in enumerate((SHORT, LONG))]
    assert parts[0].segments is parts[1].segments
    playback = Playback(tuple((part, amount) for part in parts), 1, 3)
    span_s = playback.lap_s
    requests = playback.between(0, 4 * span_s)
    middle = requests[(requests["arrival_s"] > span_s) & (requests["arrival_s"] < 3 * span_s)]
    played = sessions_of(requests[np.isin(requests["session"], middle["session"])])
    assert played.keys() <= logged.keys()
    assert len(middle) == pytest.approx(2 * amount * len(parts[0].trace.log[0]), rel=0.04)
    assert requests["session"].all()
    assert len(np.unique(requests["arrival_s"])) == len(requests)
    pieces = [stretch for stretch, _ in playback.stretches(0, 777)] + [
        playback.between(777, 4 * span_s)
    ]
    assert np.concatenate(pieces).tolist() == requests.tolist()


def test_thinning_is_within_a_session_of_the_amount(stream_of):
    stream = stream_of()
    largest = np.bincount(stream.trace.tree.turns["session"]).max()
    for seed in range(20):
        assert abs(len(lap(((stream, 0.1),), seed)) - 0.1 * len(stream.trace)) <= largest


def test_two_bands_that_replay_the_same_requests_are_different_users(stream_of):
    requests = lap(((stream_of("a"), 1), (stream_of("b"), 1)))
    assert not np.intersect1d(*(requests["session"][requests["band"] == n] for n in (0, 1))).size


@pytest.mark.parametrize("scale", [0.004, 1, 1.7])
def test_prefixes_grow_with_the_prompts(stream_of, scale):
    stream = replace(stream_of(), input_scale=scale)
    requests = lap(((stream, 1),))
    sharing = requests[requests["reusable_tokens"] > 0]
    assert (stream.segments["start_tokens"][sharing["segment"]] < sharing["reusable_tokens"]).all()
    assert (sharing["segment"] != NO_SEGMENT).all()
    assert (requests["cached_tokens"] < requests["prompt_tokens"]).all()
    common_tokens = np.minimum(round(128 * scale), requests["prompt_tokens"] - 1)
    assert (requests["cached_tokens"] >= common_tokens).all()
    unscaled = stream_of().typical["reusable_tokens"]
    assert requests["reusable_tokens"] == pytest.approx(unscaled * scale, abs=0.5)


def test_a_stated_rate_stands_and_follows_nothing(stream_of):
    stream = stream_of(prefix_hit_rate=0.5)
    requests = lap(((stream, 1),))
    assert (stream.segments, stream.trace.tree, stream.has_session_ids) == (None, None, False)
    assert (requests["cached_tokens"] == requests["prompt_tokens"] // 2).all()
    assert not requests["reusable_tokens"].any()


def test_an_excerpt_brings_the_earlier_turns_of_its_sessions(stream_of):
    whole = stream_of()
    trace, tree = whole.trace, whole.trace.tree
    windows = [Window(trace.start_s + s, trace.start_s + s + 300) for s in (1000, 2200)]
    cut = warm_excerpt(trace, windows, [tree])
    inside = [n for n, t in enumerate(tree.arrival_s) if any(a <= t < b for a, b in windows)]
    sessions = tree.turns["session"]
    wanted = {m for n in inside for m in np.flatnonzero(sessions[: n + 1] == sessions[n])}
    assert cut.tree_rows.tolist() == sorted(wanted)
    assert len(inside) < len(cut) < len(trace) / 2
    played = lap(((Stream(whole.band, cut, whole_trace=trace), 1),))
    for name in ("prompt_tokens", "reusable_tokens", "segment"):
        assert (played[name] == whole.typical[name][cut.tree_rows]).all()
    assert cut.digest != replace(cut, tree=None).digest
