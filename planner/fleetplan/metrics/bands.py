"""One band, as its metrics show it and as it is drafted."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from fleetplan.catalog.model_names import catalogued_model, unquantized_name
from fleetplan.logs.split import LEAST_REQUESTS
from fleetplan.metrics.demand import Arrivals
from fleetplan.metrics.history import History
from fleetplan.metrics.measures import MODEL_LABEL
from fleetplan.metrics.options import MetricsOptions
from fleetplan.metrics.tokens import TokenCounts, hit_rates
from fleetplan.scenario.lengths import Lengths
from fleetplan.traffic.profiles import HourlyProfile, hourly_profile

# Between the logarithms of prompt and reply, Azure's two traces and Mooncake's have 0.09 at most.
ASSUMED_CORRELATION = 0.5
NOTABLE_SHARE = 0.01  # of the time that has no data, or of the requests that were refused
NOTABLE_EXCESS = 1.1  # an hour's mean length over the drafted one
NOTABLE_CV = 4  # From here on, the draft may need several times the fleet that a log would.


@dataclass(frozen=True)
class MetricsBand:
    name: str
    labels: Mapping[str, str]
    model: str | None
    """The catalogue's name for what is served, if it has one."""
    requests: int
    mean_rps: float
    counted_peak_rps: float
    """In the busiest step."""
    peak_rps: float
    """With the allowances for a step of over a minute, and for hours of longer requests."""
    peak_start_s: float
    arrival_cv: float
    profile: HourlyProfile | None
    mean_input_tokens: float | None
    mean_output_tokens: float | None
    """Both are as counted. The means of the drafted lengths are never less."""
    input_tokens: Lengths | None
    output_tokens: Lengths | None
    mean_hit_rate: float | None
    prefix_hit_rate: float | None
    """The rate of its worse hours, which is the one that is drafted."""
    notes: tuple[str, ...]


def describe(
    name: str, labels: Mapping[str, str], history: History, options: MetricsOptions
) -> MetricsBand:
    model = catalogued_model(unquantized_name(labels.get(MODEL_LABEL, "")))
    arrivals, tokens = Arrivals(history), TokenCounts(history, options, model)
    drafted = tokens.weighed(arrivals.rates).mul(arrivals.peak_allowance)
    samples = zip(drafted.index, drafted, strict=True)
    mean_hit_rate, low_hit_rate = hit_rates(history)
    return MetricsBand(
        name=name,
        labels=labels,
        model=model.name if model else None,
        requests=round(arrivals.requests),
        mean_rps=arrivals.requests / arrivals.observed_s,
        counted_peak_rps=float(arrivals.rates.max()),
        peak_rps=float(drafted.max()),
        peak_start_s=arrivals.peak_start_s,
        arrival_cv=arrivals.arrival_cv,
        profile=hourly_profile(samples, history.step_s, options.time_zone),
        mean_input_tokens=tokens.means[0],
        mean_output_tokens=tokens.means[1],
        input_tokens=tokens.lengths[0],
        output_tokens=tokens.lengths[1],
        mean_hit_rate=mean_hit_rate,
        prefix_hit_rate=low_hit_rate,
        notes=tuple(f"{name}: {note}" for note in _notes(history, arrivals, tokens)),
    )


def _notes(history: History, arrivals: Arrivals, tokens: TokenCounts) -> Iterator[str]:
    if (unseen := 1 - arrivals.observed_s / (history.end_s - history.start_s)) >= NOTABLE_SHARE:
        yield f"{unseen:.0%} of the time has no data. It is left out, and a peak in it is missed"
    if arrivals.refused_share >= NOTABLE_SHARE:
        yield (
            f"{arrivals.refused_share:.0%} of the requests were refused. "
            "They count as demand, once for each try"
        )
    if (excess := tokens.excess.max()) >= NOTABLE_EXCESS:
        yield (
            f"in some hours its requests are up to {excess:.1f} times as long as drafted, "
            "so those hours' rates are raised to match"
        )
    if arrivals.arrival_cv >= NOTABLE_CV:
        yield (
            "it is very bursty, and the safe side may take several times the fleet that it needs. "
            "A request log of its busiest hours would size it closely"
        )
    if tokens.exceeds_context:
        yield "some requests are longer than the catalogue's context for its model"
    if arrivals.requests < LEAST_REQUESTS:
        yield f"under {LEAST_REQUESTS} requests, too few for a p99"
