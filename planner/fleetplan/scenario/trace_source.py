"""Where a band's logged requests are, and how to read them."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from fleetplan.inputs.durations import Seconds
from fleetplan.inputs.quantities import Amount, Count, Keyword, Name, PositiveCount
from fleetplan.inputs.refusal import BadValueError
from fleetplan.inputs.section import Section
from fleetplan.scenario.limits import LONGEST_STATED_TICK_S

NO_COLUMN = "none"
TIME_UNIT_WORDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), "s"),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), "ms"),
    **dict.fromkeys(("us", "micros", "microseconds"), "us"),
    **dict.fromkeys(("ns", "nanos", "nanoseconds"), "ns"),
}

TimeUnit = Annotated[
    Literal["s", "ms", "us", "ns"],
    BeforeValidator(lambda word: TIME_UNIT_WORDS.get(str(word), word)),
    Keyword,
]
Placement = Annotated[Literal["inside", "apart"], Keyword]


class LogOptions(Section):
    """What the reader cannot tell from the log itself."""

    time_column: Name | None = None
    """The column of arrival times. Nested keys are dotted: `usage.prompt_tokens`."""
    input_column: Name | None = None
    """The column of prompt lengths."""
    output_column: Name | None = None
    """The column of reply lengths."""
    time_unit: TimeUnit | None = None
    """The unit of times that are plain numbers."""
    tick_s: Annotated[Seconds, Field(le=LONGEST_STATED_TICK_S)] | None = None
    """The logger's tick, over which requests with one timestamp are spread. Left out, one
    of up to 5 s is detected; 0 keeps the times as they are."""
    id_column: Name | None = None
    """The column whose value is the same on all rows of one request; `none` if every row is one."""
    session_column: Name | None = None
    """The column whose value is the same on all rows of one conversation, or `none`."""
    counts: Annotated[Literal["per-request", "running", "new-turn"], Keyword] | None = None
    """What a row's lengths count: one whole request, its session so far, or a turn without its
    history. Left out, you are asked unless they look like the first."""
    cached_tokens: Placement | None = None
    """Whether the input includes the cached tokens, or they are to be added."""
    reasoning_tokens: Placement | None = None
    """Whether the output includes the reasoning tokens, or they are to be added."""
    rest_of_total: Annotated[Literal["input", "output", "ignore"], Keyword] | None = None
    """Where tokens belong that are in a row's total and in none of its parts."""
    requests: Annotated[Literal["demand", "served", "all"], Keyword] | None = None
    """Which count. Left out, `demand`: those served, and those refused or dropped by the server.
    `all` adds clients' faults, other failures and a gateway's cache hits."""
    session_gap_s: Seconds | None = None
    """For times that start from 0 in each session, the mean time between sessions' starts."""


class TraceFacts(Section):
    """What the trace was found to hold, so that a plan can be reported without the file."""

    requests: PositiveCount
    """The band's requests."""
    peak_rps: Amount
    """Their rate in the busiest 60 s."""
    mean_rps: Amount
    """Their rate over the whole log."""
    mean_input_tokens: Amount
    """Their mean prompt."""
    mean_output_tokens: Amount
    """Their mean reply."""
    notes: tuple[str, ...] = ()
    """What the reader dropped or changed."""
    shows_prefixes: bool = False
    """Whether the log has block hashes or session ids, as `prefix_hit_rate: auto` needs."""


class TraceSource(LogOptions):
    """A request log. A bare path is short for `{file: path}`."""

    file: str
    """CSV, JSON or Parquet, plain or gzipped."""
    sha256: str | None = None
    """Filled in on loading. A file that no longer matches is refused."""
    facts: TraceFacts | None = None
    """Filled in on loading."""

    @property
    def options(self) -> LogOptions:
        return LogOptions(**self.model_dump(include=set(LogOptions.model_fields)))

    @model_validator(mode="before")
    @classmethod
    def _accept_a_path(cls, given: Any) -> Any:
        return {"file": given} if isinstance(given, str) and given else given


class Edges(Section):
    """Which of a log's requests are the band's. Limits are inclusive, and all must hold."""

    min_input_tokens: Count | None = None
    """The shortest prompt."""
    max_input_tokens: Count | None = None
    """The longest prompt."""
    min_output_tokens: Count | None = None
    """The shortest reply."""
    max_output_tokens: Count | None = None
    """The longest reply."""
    column: Name | None = None
    """A column of the log, such as a model or a tenant."""
    value: str | None = None
    """What that column holds, in any letter case."""

    @model_validator(mode="after")
    def _can_hold(self) -> Self:
        if (self.column is None) != (self.value is None):
            raise BadValueError("column and value go together", "give both or neither")
        for side in ("input", "output"):
            low, high = getattr(self, f"min_{side}_tokens"), getattr(self, f"max_{side}_tokens")
            if None not in (low, high) and low > high:
                raise BadValueError(f"min_{side}_tokens is above max_{side}_tokens", "swap them")
        return self
