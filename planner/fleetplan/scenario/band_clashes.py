"""The keys of one band that are missing, or that cannot go together."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from fleetplan.inputs.refusal import Finding
from fleetplan.scenario.lengths import FORMS

if TYPE_CHECKING:
    from fleetplan.scenario.bands import Band


def band_clashes(band: "Band") -> list[Finding]:
    return [*_session_clashes(band), *_request_clashes(band)]


def _request_clashes(band: "Band") -> Iterator[Finding]:
    for key in ("input_tokens", "output_tokens"):
        if band.trace and getattr(band, key):
            yield (key,), "the trace already gives the lengths", "remove one"
        if not band.trace and not getattr(band, key):
            yield (key,), "is missing", f"{FORMS}; or give the band a trace"
    if band.trace and band.arrival_cv != 1:
        yield ("arrival_cv",), "the trace already gives the arrivals", "remove it"
    if band.length_correlation and (band.trace or band.session):
        message = "does not apply to a trace or a session, which pair their own lengths"
        yield ("length_correlation",), message, "remove it"
    if band.input_tokens and band.shared_prefix_tokens >= band.input_tokens.max_tokens:
        fix = "count the prefix in input_tokens too"
        yield ("shared_prefix_tokens",), "is no shorter than the prompts", fix
    if band.deadline_hours and band.has_users_or_a_trace:
        message = "does not go with users, a session or a trace, which time their own requests"
        fix = "give the band requests_per_day, input_tokens and output_tokens"
        yield ("deadline_hours",), message, fix


def _session_clashes(band: "Band") -> Iterator[Finding]:
    if band.session and band.trace:
        fix = "remove it; prefix_hit_rate: auto follows the log's own sessions"
        yield ("session",), "the trace already gives the requests", fix
    elif band.session and not band.think_time_s:
        yield ("session",), "needs the pause between its turns", "add think_time_s to the band"
    if band.session and band.arrival_cv != 1:
        message = "does not apply to a session, whose turns follow its pauses"
        yield ("arrival_cv",), message, "remove it, and give think_time_s as quantiles"
    if band.simulates_cache and not (band.session or band.trace):
        message = "auto needs a session or a trace, to know which prompts repeat"
        yield ("prefix_hit_rate",), message, "add one of them, or state a share such as 60%"
    if band.simulates_cache and band.trace and band.shared_prefix_tokens:
        message = "cannot be added to a log's own prefixes, which prefix_hit_rate: auto follows"
        yield ("shared_prefix_tokens",), message, "remove it, or state a prefix_hit_rate"
    if band.simulates_cache and band.measured:
        message = "holds at one hit rate, and with prefix_hit_rate: auto that varies by pool"
        yield ("measured",), message, "state the prefix_hit_rate that you measured it at"
