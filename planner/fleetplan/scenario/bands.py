"""A band: one class of traffic, with its demand, lengths and objectives."""

from contextlib import suppress
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, TypeAdapter, model_validator

from fleetplan.catalog.model_names import NamedModel
from fleetplan.catalog.speculation import AcceptanceLength
from fleetplan.inputs.durations import Milliseconds, PositiveHours, PositiveSeconds, read_duration
from fleetplan.inputs.quantities import (
    Count,
    Growth,
    Keyword,
    Name,
    OneOrMore,
    PositiveAmount,
    PositiveCount,
    Ratio,
    Share,
)
from fleetplan.inputs.refusal import BadValueError, FindingsError, quote
from fleetplan.inputs.section import Section
from fleetplan.scenario.band_clashes import band_clashes
from fleetplan.scenario.demand import Demand, Growing, Rates
from fleetplan.scenario.lengths import Lengths
from fleetplan.scenario.limits import MOST_CV, MOST_PRIORITY, MOST_SAMPLES, MOST_SLOS
from fleetplan.scenario.profiles import HourlyRates, week_shares
from fleetplan.scenario.reply_time import slowest_reply_s
from fleetplan.scenario.slo import Slo
from fleetplan.scenario.trace_source import Edges, TraceSource
from fleetplan.scenario.users import Session, ThinkTimes
from fleetplan.units import HOURS_PER_WEEK, SECONDS_PER_DAY

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

SLO_WINDOW_S = 300.0  # the usual period of an alert on latency
NEARLY_A_DAY = 0.9  # A log of one day begins and ends some way inside it.
WAITING_PRIORITY = 100  # behind any that a user is likely to give another band


def _read_hit_rate(given: object) -> object:
    """Read as one form or the other, so that a slip gets one complaint and not two."""
    if str(given).strip().lower() == "auto":
        return "auto"
    if isinstance(given, bool) or str(given).isalpha():
        raise BadValueError(
            f"{quote(given)} is not a hit rate", "write a share such as 60%, or auto"
        )
    return TypeAdapter(StatedHitRate).validate_python(given)


StatedHitRate = Annotated[Share, Field(lt=1)]
HitRate = Annotated[float | Literal["auto"], BeforeValidator(_read_hit_rate)]


class Measured(Section):
    """A capacity that you measured for this band, inside its SLO."""

    node_type: Name
    """One of the scenario's node types."""
    precision: Name
    """One of the scenario's precisions."""
    tp: PositiveCount
    """GPUs in the replica."""
    rps_per_replica: PositiveAmount
    """What one replica carried."""


class _Named(Section):
    name: Name
    """Names the band in forecasts and plans."""


class Band(Growing, Demand, _Named):
    input_tokens: Lengths | None = None
    """Prompt lengths, unless a trace gives them. With `session`, those of the first turn."""
    output_tokens: Lengths | None = None
    """Reply lengths, unless a trace gives them."""
    length_correlation: Annotated[Ratio, Field(le=1)] = 0
    """Between the logarithms of a request's prompt and reply. At 0 they are independent, and at 1
    the longest prompts get the longest replies, which takes the most cache."""
    session: Session | None = None
    """Requests come in runs of turns, each of which extends the last. It needs `think_time_s`."""
    profile: HourlyRates | None = None
    """Relative rates for 24 hours from midnight, or for 168 from midnight on Monday; or
    `{file: rates.csv}`. The highest is the band's peak. Left out, it may peak in any hour."""
    deadline_hours: Annotated[PositiveHours, Field(ge=1, le=HOURS_PER_WEEK)] | None = None
    """For work that can wait: how soon after its arrival a request must be done. It is queued, and
    fed to the fleet in the troughs. It needs no `slo` and no peak."""
    input_growth_per_quarter: Growth = 0
    """Compound growth of prompt lengths, their maximum included."""
    output_growth_per_quarter: Growth = 0
    """Likewise for replies."""
    arrival_cv: Annotated[Ratio, Field(le=MOST_CV)] = 1
    """Spread of the gaps between arrivals over their mean: 1 is Poisson, more is burstier."""
    edges: Edges | None = None
    """Which requests of its trace, or of a log given to `verify --trace`, are this band's."""
    trace: TraceSource | None = None
    """A log that gives the lengths and arrivals."""
    trace_copies: Annotated[Literal["in-phase", "independent"], Keyword] = "in-phase"
    """How a trace grows: copies in phase, so that bursts grow too, or shifted in time."""
    slo: Annotated[tuple[Slo, ...], Field(min_length=1, max_length=MOST_SLOS), OneOrMore]
    """The objectives: one set of limits, or a list for several percentiles."""
    slo_window_s: Annotated[Literal["all"] | PositiveSeconds, Keyword] = SLO_WINDOW_S
    """Where a log is replayed, each percentile must hold in every stretch of this length, or as
    much longer as holds ten allowed misses. `all` judges it over the whole log."""
    ttft_overhead_ms: Milliseconds = 0
    """Network and retrieval time, counted against the limits."""
    prefix_hit_rate: HitRate = 0.0
    """The share of prompt tokens that are already cached. With `auto` the caches are simulated,
    from `session` or from a trace. Left out, it is `auto` with `session`, and otherwise 0."""
    shared_prefix_tokens: Count = 0
    """A prefix common to all the band's requests, which a replica's cache holds once."""
    samples: Annotated[PositiveCount, Field(le=MOST_SAMPLES)] = 1
    """Replies generated for each request."""
    beam_width: Annotated[PositiveCount, Field(le=MOST_SAMPLES)] = 1
    """Above 1, its requests use beam search. Nothing streams, so TTFT is the whole reply."""
    acceptance_length: AcceptanceLength | None = None
    """Its own, in place of that of `engine.speculative`, and for the same draft length."""
    priority: Annotated[int, Field(ge=-MOST_PRIORITY, le=MOST_PRIORITY)] = 0
    """In a shared pool, the lower number goes first."""
    model: NamedModel | None = None
    """Its own model, in place of the scenario's."""
    precisions: Annotated[tuple[Name, ...], Field(min_length=1), OneOrMore] | None = None
    """The only precisions that may serve it."""
    min_quality: Ratio | None = None
    """The least `quality` that a precision must state to serve it: a score, or a share of the
    16-bit score. Left out, any may serve but one that states less than 95% of that."""
    measured: tuple[Measured, ...] = ()
    """Capacities that you measured yourself."""

    @property
    def searches_beams(self) -> bool:
        return self.beam_width > 1

    @property
    def sequences(self) -> int:
        """The sequences that one request decodes side by side."""
        return self.samples * self.beam_width

    @property
    def simulates_cache(self) -> bool:
        return self.prefix_hit_rate == "auto"

    @property
    def week_shares(self) -> tuple[float, ...]:
        return week_shares(self.profile)

    @property
    def peak_over_mean(self) -> float | None:
        if self.peak_to_mean or not (self.profile or self.deadline_hours):
            return self.peak_to_mean
        if not self.trace or not (facts := self.trace.facts):
            return 1 / fmean(self.week_shares)
        # A log of a day has the day's shape in its own mean. A shorter one stands for one hour.
        is_a_day = facts.requests / facts.mean_rps >= SECONDS_PER_DAY * NEARLY_A_DAY
        return facts.peak_rps / facts.mean_rps / (1 if is_a_day else fmean(self.week_shares))

    @property
    def has_users_or_a_trace(self) -> bool:
        return bool(self.peak_concurrent_users or self.session or self.trace)

    @property
    def stated_hit_rate(self) -> float:
        return 0.0 if self.prefix_hit_rate == "auto" else self.prefix_hit_rate

    @property
    def mean_lengths(self) -> tuple[float, float]:
        """Input and output tokens of the average request."""
        return self.mean_lengths_at(1, 1)

    def mean_lengths_at(self, input_scale: float, output_scale: float) -> tuple[float, float]:
        """A session's prompts hold its replies too, so they follow both scales."""
        if self.session:
            from fleetplan.scenario.sessions import mean_turn_lengths  # NumPy is slow to import.

            return mean_turn_lengths(self, input_scale, output_scale)
        if self.trace and (facts := self.trace.facts):
            return facts.mean_input_tokens * input_scale, facts.mean_output_tokens * output_scale
        assert self.input_tokens and self.output_tokens
        inputs, outputs = self.input_tokens.mean_tokens, self.output_tokens.mean_tokens
        return inputs * input_scale, outputs * output_scale

    def slowest_reply_s(self, output_scale: float = 1) -> float:
        """The mean reply time that its limits allow."""
        outputs = self.output_tokens.mean_tokens if self.output_tokens else self.mean_lengths[1]
        return slowest_reply_s(self.slo, outputs * output_scale)

    def think_s_at(
        self, shares: "NDArray[np.float64]", mean_s: float | None = None
    ) -> "NDArray[np.float64]":
        """The quantile function of its pauses, stretched to a forecast's own mean if given."""
        import numpy as np

        if isinstance(self.think_time_s, ThinkTimes):
            return self.think_time_s.at(shares) * (mean_s or self.mean_think_s) / self.mean_think_s
        return -np.log1p(-shares) * (mean_s or self.mean_think_s)

    @property
    def own_rates(self) -> Rates:
        return self.own_rates_at(1)

    def own_rates_at(self, output_scale: float) -> Rates:
        """The rates that the band states, or that its trace has. Longer replies slow users down."""
        peak, mean = self.rates(sum(self.mean_lengths), self.slowest_reply_s(output_scale))
        if not self.trace or not (facts := self.trace.facts):
            return Rates(peak, mean)
        if not self.stated_units() or (
            self.stated_units() == ["mean_rps"] and not self.peak_to_mean
        ):
            peak = facts.peak_rps
        if peak is not None and mean is None:
            mean = peak / (self.peak_over_mean or facts.peak_rps / facts.mean_rps)
        return Rates(peak, mean)

    @model_validator(mode="before")
    @classmethod
    def _sessions_are_cached(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.get("prefix_hit_rate") is not None:
            return given
        stated = {key: value for key, value in given.items() if key != "prefix_hit_rate"}
        return stated | {"prefix_hit_rate": "auto"} if given.get("session") else stated

    @model_validator(mode="before")
    @classmethod
    def _waiting_work_goes_last(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.get("deadline_hours") is None:
            return given
        deadline_hours = 1.0
        with suppress(ValueError):  # The key's own reader says what is wrong, in its place.
            deadline_hours = max(read_duration(given["deadline_hours"], "hour"), deadline_hours)
        return {"slo": {"e2e_ms": f"{deadline_hours} h"}, "priority": WAITING_PRIORITY} | given

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if findings := band_clashes(self):
            raise FindingsError(findings)
        return self
