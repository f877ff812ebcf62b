"""One replica's envelope in one screen."""

from itertools import groupby

from rich.text import Text

from fleetplan.operations.envelope import Curve, Envelope, Point, Reach
from fleetplan.plans.words import counted, limit_words, share_words, slo_words, value_words
from fleetplan.replica import Parallelism
from fleetplan.reports.formats import figure
from fleetplan.reports.terminal import say, show_table

HEADINGS = (">Prefill/s", ">Decode/s", ">Cache", ">Preempted", "SLO")


def show_envelope(envelope: Envelope) -> None:
    split, nodes = Parallelism(envelope.tp, envelope.pp, envelope.ep), envelope.nodes_per_replica
    across = f" across {nodes} nodes" if nodes > 1 else ""
    say(
        f"One replica of {envelope.model} on {envelope.gpu}, {split}{across}, "
        f"{envelope.precision} ({envelope.weights} weights, {envelope.kv_cache} cache), "
        f"{envelope.engine}.",
        "bold",
    )
    limits = ", ".join(map(" within ".join, slo_words(envelope.slo)))
    say(f"Replies of {envelope.output_tokens:,g} tokens; {limits}.")
    for note in envelope.notes:
        say(note)
    show_table(
        [">Prompt", ">Highest req/s", "Limited by", ">Token budget", "Evidence"],
        map(_curve_row, envelope.curves),
    )
    say()
    for reason, curves in groupby(envelope.curves, lambda curve: curve.reason):
        if reason:
            say(f"{' / '.join(f'{curve.input_tokens:,}' for curve in curves)} tokens: {reason}.")
    for reach in envelope.reach:
        say(_reach_words(reach))
    latencies = (f">{limit_words(key, envelope.percentile)}" for key in ("ttft_ms", "tpot_ms"))
    if rows := [_point_row(curve, point) for curve in envelope.curves for point in curve.points]:
        show_table([">Prompt", ">Req/s", *latencies, *HEADINGS], rows)
    say()
    say(
        "Simulated, with every step slowed by the margin beside its evidence. Prefill and decode "
        "are in tokens, cache use is its p99, and preemptions are per thousand requests.",
        "dim",
    )


def _curve_row(curve: Curve) -> list[str]:
    budget = curve.engine_args and curve.engine_args.max_num_batched_tokens
    drafts = curve.engine_args and curve.engine_args.num_speculative_tokens
    beside = f", {counted(drafts, 'draft')}" if drafts else ""
    return [
        f"{curve.input_tokens:,}",
        figure(curve.highest_rps) if curve.highest_rps else "none",
        curve.limited_by or "",
        f"{budget:,}{beside}" if budget else "",
        f"{curve.evidence}, {curve.margin:.0%}",
    ]


def _point_row(curve: Curve, point: Point) -> list[str | Text]:
    activity, cache = point.activity, point.activity.resident_tokens
    verdict = "met" if point.passed else "overloaded" if point.queue_grows else "missed"
    if activity.refused_share:
        verdict += f", {share_words(activity.refused_share)} refused"
    return [
        f"{curve.input_tokens:,}" if point is curve.points[0] else "",
        figure(point.rps),
        *(
            "-" if ms is None else value_words("ttft_ms", ms)
            for ms in (point.ttft_ms, point.tpot_ms)
        ),
        f"{activity.prefill_tokens_per_s:,.0f}",
        f"{activity.decode_tokens_per_s:,.0f}",
        f"{cache.p99 / max(cache.limit, 1):.0%}",
        f"{activity.preemptions_per_thousand_requests:,.0f}",
        verdict if point.passed else Text(verdict, "red"),
    ]


def _reach_words(reach: Reach) -> str:
    if reach.longest_input_tokens is None:
        return f"At {reach.rps:,g} req/s no prompt is short enough for the SLO."
    return (
        f"At {reach.rps:,g} req/s the SLO holds for prompts of up to "
        f"{reach.longest_input_tokens:,} tokens, a context of {reach.longest_context_tokens:,}."
    )
