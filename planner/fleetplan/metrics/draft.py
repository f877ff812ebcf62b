"""The scenario that a survey of metrics gives."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from pathlib import Path

from fleetplan.errors import InputError, printable
from fleetplan.logs import template
from fleetplan.metrics.bands import ASSUMED_CORRELATION, MetricsBand
from fleetplan.metrics.lengths import high_tokens
from fleetplan.metrics.measures import MODEL_LABEL
from fleetplan.metrics.survey import UNKNOWNS, MetricsSurvey
from fleetplan.metrics.words import utc_words
from fleetplan.saving.guard import save_file

RATE_DIGITS = 3  # With four, a scenario could not tell 1.234 from 1,234.


def write_metrics_scenario(survey: MetricsSurvey, target: Path, force: bool) -> MetricsSurvey:
    if problem := survey.missing_lengths:
        raise InputError(problem)
    stand_in = template.placeholder_model(_longest_tokens([b for b in survey.bands if not b.model]))
    has_one_model = len({band.labels[MODEL_LABEL] for band in survey.bands}) == 1
    remarks = [
        f"From vLLM's metrics, {utc_words(survey.start_s)} to {utc_words(survey.end_s)}.",
        *UNKNOWNS,
    ]
    bands = [_band(band, None if has_one_model else stand_in) for band in survey.bands]
    text = template.scenario_text(
        survey.path.name if survey.path else "metrics",
        survey.bands[0].model or stand_in,
        [*(f"  # {line}" for line in remarks), *bands],
        template.day_text(survey.hours_from, survey.time_zone) if survey.profiles else "",
    )
    save_file(target, template.draft_kind(force), text, [survey.path] if survey.path else [])
    return replace(survey, written=(target,))


def _longest_tokens(bands: Sequence[MetricsBand]) -> int:
    pairs = [(band.input_tokens, band.output_tokens) for band in bands]
    return max(
        (sum(lengths.max_tokens for lengths in pair if lengths) for pair in pairs), default=0
    )


def _band(band: MetricsBand, stand_in: str | None) -> str:
    """A band's YAML. Given a `stand_in` for an unknown model, the band names a model of its own."""
    assert band.input_tokens and band.output_tokens
    labels = "".join(f"{label}={value}; " for label, value in band.labels.items() if value)
    lines = [f"# {printable(labels)}{band.requests:,} requests"]
    if stand_in:
        lines.append(f"model: {band.model}" if band.model else f"model: {stand_in}  # PLACEHOLDER")
    lines += [
        f"peak_rps: {_rounded(band.peak_rps, ROUND_CEILING)}",
        f"mean_rps: {_rounded(band.mean_rps, ROUND_FLOOR)}  # as counted, on all days",
        *(band.profile.lines if band.profile else ()),
        f"arrival_cv: {band.arrival_cv:.1f}  # assumed",
        f"input_tokens: {template.flow(band.input_tokens.model_dump(exclude_none=True))}",
        f"output_tokens: {template.flow(band.output_tokens.model_dump(exclude_none=True))}",
        f"length_correlation: {ASSUMED_CORRELATION}  # assumed",
    ]
    if band.prefix_hit_rate:
        lines.append(
            f"prefix_hit_rate: {band.prefix_hit_rate:.0%}  # {band.mean_hit_rate:.0%} in all. "
            "It holds only with routing and caches like today's"
        )
    return template.band_text(band.name, lines, high_tokens(band.input_tokens))


def _rounded(rate: float, rounding: str) -> str:
    return f"{Context(RATE_DIGITS, rounding).create_decimal_from_float(round(rate, 9)):f}"
