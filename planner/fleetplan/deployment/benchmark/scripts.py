"""What `send_traffic.py` plays: users who wait, sessions, and prompts that share their starts."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fleetplan.scenario.sessions import draw_turns
from fleetplan.simulation import make_requests
from fleetplan.simulation.kernel.state import Floats, Records
from fleetplan.simulation.streams import Stream
from fleetplan.simulation.user_streams import UserStream
from fleetplan.traffic.prefix_tree import NO_SEGMENT

LEAST_SESSIONS = 256  # drawn, so that their mean is near the band's
SPARE_TURNS = 4  # times those that a user sends at the slowest reply; a fast fleet is sent more
SEED = 0


@dataclass(frozen=True)
class Script:
    requests: Records
    """They are timed from the start of the warm-up. Only a user's first request has a time."""
    warm_up_s: float
    users: int = 0
    """The requests are divided evenly among them, in order."""
    pauses_s: Floats | None = None


def users_script(stream: UserStream, rps: float, warm_up_s: float, duration_s: float) -> Script:
    """Each user is met at some turn of a session, as on a fleet that has long been running."""
    rng, users = np.random.default_rng(SEED), stream.users(rps)
    turns_each = math.ceil(SPARE_TURNS * (warm_up_s + duration_s) / stream.slowest_cycle_s)
    requests = _turns(stream, users, turns_each, rng)
    requests["arrival_s"][::turns_each] = np.linspace(0, warm_up_s / 2, users, endpoint=False)
    pauses_s = stream.band.think_s_at(rng.random(len(requests)), stream.think_s)
    return Script(requests, warm_up_s, users, pauses_s)


def sessions_script(stream: UserStream, rps: float, warm_up_s: float, duration_s: float) -> Script:
    """Sessions at a rate: as in the plan, each reply is allowed a time, whatever the fleet does."""
    script = users_script(stream, rps, warm_up_s, duration_s)
    assert script.pauses_s is not None
    requests, by_user = script.requests, (script.users, -1)
    reply_s = stream.band.slowest_reply_s(stream.output_scale)
    allowed_s = reply_s * requests["output_tokens"] / stream.mean_output_tokens
    gaps_s = (script.pauses_s + allowed_s).reshape(by_user)
    starts_s = requests["arrival_s"].reshape(by_user)[:, :1]
    requests["arrival_s"] = (starts_s + gaps_s.cumsum(axis=1) - gaps_s).ravel()
    requests = requests[np.argsort(requests["arrival_s"], kind="stable")]
    needed = math.ceil(round(rps * duration_s, 6))
    first = min(int(np.searchsorted(requests["arrival_s"], warm_up_s)), len(requests) - needed)
    requests = requests[: first + needed]
    # Stretched to the exact rate, as the plan's drawn requests are.
    judged_s = requests["arrival_s"][first:]
    judged_s[:] = warm_up_s + (judged_s - judged_s[0]) * duration_s / (np.ptp(judged_s) or 1)
    return Script(requests, warm_up_s)


def script_lines(stream: Stream, script: Script) -> Iterator[str]:
    turns_each = len(script.requests) // (script.users or 1)
    for number, request in enumerate(script.requests):
        line: dict[str, object] = {
            key: int(request[key]) for key in ("prompt_tokens", "output_tokens", "session")
        }
        line["path"], time_s = _path(stream, request), round(float(request["arrival_s"]), 3)
        if script.pauses_s is None:
            line["at_s"] = time_s
        else:
            line |= {
                "user": number // turns_each,
                "pause_s": round(float(script.pauses_s[number]), 3),
            }
            line |= {} if number % turns_each else {"start_s": time_s}
        yield json.dumps(line, separators=(",", ":")) + "\n"


def _turns(stream: Stream, users: int, turns_each: int, rng: np.random.Generator) -> Records:
    band, count = stream.band, users * turns_each
    if not band.session:
        return stream.draw(np.zeros(count), rng.random(count), rng.random(count))
    sessions = max(math.ceil(count / band.session.turns.mean_tokens), LEAST_SESSIONS)
    prompts, replies, turn = draw_turns(
        band, sessions, rng, stream.input_scale, stream.output_scale
    )
    # Where each user begins is drawn, or a fixed number of turns would keep them all in step.
    rows = (rng.integers(len(turn), size=(users, 1)) + np.arange(turns_each)).ravel() % len(turn)
    requests = make_requests(np.zeros(count), prompts[rows], replies[rows])
    requests["session"] = np.cumsum((turn[rows] == 0) | (np.arange(count) % turns_each == 0))
    if not band.simulates_cache:
        stated = np.maximum(prompts[rows] * band.stated_hit_rate, band.shared_prefix_tokens)
        requests["cached_tokens"] = np.minimum(stated, prompts[rows] - 1)
    return requests


def _path(stream: Stream, request: np.void) -> list[tuple[str, int]]:
    """The named runs of tokens that a prompt starts with, and where each ends.

    Under a stated hit rate, all prompts share one run.
    """
    band, session = stream.band, int(request["session"])
    if not band.simulates_cache:
        return [("all", int(request["cached_tokens"]))] if request["cached_tokens"] else []
    if band.session:
        shared = [("all", band.shared_prefix_tokens)] if band.shared_prefix_tokens else []
        end = int(request["prompt_tokens"] + request["output_tokens"])
        return shared + ([(str(session), end)] if end > band.shared_prefix_tokens else [])
    assert stream.segments is not None
    path, segment, end = [], int(request["segment"]), int(request["reusable_tokens"])
    while end and segment != NO_SEGMENT:
        span = stream.segments[segment]
        if span["start_tokens"] < end:
            path.append((str(segment) if span["is_common"] else f"{segment}.{session}", end))
            end = int(span["start_tokens"])
        segment = int(span["parent"])
    return path[::-1]
