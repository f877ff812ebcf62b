"""A survey of metrics on the terminal."""

from rich.console import Console

from fleetplan.logs import display
from fleetplan.metrics.bands import MetricsBand
from fleetplan.metrics.lengths import high_tokens
from fleetplan.metrics.survey import UNKNOWNS, MetricsSurvey
from fleetplan.metrics.words import utc_words
from fleetplan.plans.words import duration_words
from fleetplan.scenario.lengths import Lengths


def show_metrics(survey: MetricsSurvey, console: Console) -> None:
    requests = sum(band.requests for band in survey.bands)
    span = f"{duration_words(survey.end_s - survey.start_s)} from {utc_words(survey.start_s)}"
    display.say(console, [f"{requests:,} requests in {span} (metrics)"])
    display.show_bands(console, {band.name: _figures(survey, band) for band in survey.bands})
    if survey.profiles:
        display.say(console, display.profile_lines(survey.profiles, survey.hours_from))
    display.say(console, UNKNOWNS)
    if problem := survey.missing_lengths:
        display.say(console, [f"{problem.message}. To write a scenario, {problem.fix}."])
    else:
        display.say(console, display.next_steps(survey.written))


def _figures(survey: MetricsSurvey, band: MetricsBand) -> dict[str, str]:
    return {
        "Requests": f"{band.requests:,}",
        "Mean requests/s": f"{band.mean_rps:,.2f}",
        f"Peak, busiest {survey.step_s:g} s": f"{band.counted_peak_rps:,.2f}",
        "  which starts": utc_words(band.peak_start_s, "%m-%d %H:%M UTC"),
        "  as drafted": f"{band.peak_rps:,.2f}",
        "Gap CV, assumed": f"{band.arrival_cv:.1f}",
        **_lengths("Input", band.mean_input_tokens, band.input_tokens),
        **_lengths("Output", band.mean_output_tokens, band.output_tokens),
        "Prefix hits": display.optional(band.mean_hit_rate, ".0%"),
        "  in worse hours": display.optional(band.prefix_hit_rate, ".0%"),
    }


def _lengths(side: str, mean: float | None, drafted: Lengths | None) -> dict[str, str]:
    figures = f"{drafted.mean_tokens:,.0f} / {high_tokens(drafted):,}" if drafted else ""
    return {f"{side} mean": display.optional(mean, ",.0f"), f"{side} drafted / p99": figures}
