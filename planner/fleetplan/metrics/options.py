"""What the user says about the metrics."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from fleetplan.inputs.arguments import as_list
from fleetplan.inputs.dates import parse_moment
from fleetplan.inputs.durations import PositiveSeconds, read_duration
from fleetplan.inputs.refusal import BadValueError, quote
from fleetplan.inputs.section import Section
from fleetplan.metrics.measures import EDGE_LABEL, MODEL_LABEL, NAME_LABEL
from fleetplan.scenario.lengths import Tokens
from fleetplan.scenario.profiles import TimeZone
from fleetplan.traffic.formats import is_epoch
from fleetplan.units import SECONDS_PER_DAY, SECONDS_PER_HOUR

USUAL_DAYS = 14  # the least that gives a weekly profile; Prometheus keeps 15 by default
MOST_DAYS = 366
# These would part a server's requests from their lengths.
LABELS_OF_ONE_METRIC = (EDGE_LABEL, NAME_LABEL, "finished_reason", "reason")


def _read_since(given: object) -> float:
    if isinstance(given, timedelta):
        given = f"{given.total_seconds():.0f}s"
    if str(given).strip().isdecimal():
        raise BadValueError(f"{quote(given)} has no unit", "write it as 14d, 2w or 36h")
    seconds = read_duration(given, "second")
    if not SECONDS_PER_HOUR <= seconds <= MOST_DAYS * SECONDS_PER_DAY:
        message = f"{quote(given)} is not between an hour and {MOST_DAYS} days"
        raise BadValueError(message, "write it as 14d, 2w or 36h")
    return seconds


def _read_until(given: object) -> float:
    text = str(given)
    is_unix = re.fullmatch(r"\d+(\.\d+)?", text)
    time_s = float(text) if is_unix else parse_moment(text, None).timestamp()
    if not is_epoch(time_s):
        today = datetime.now(UTC).date()
        raise BadValueError(f"{quote(given)} is not a time since 2014", f"write it as {today}")
    return time_s


def _label_name(name: str) -> str:
    """Only such a name is safe to put in a query."""
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or name in LABELS_OF_ONE_METRIC:
        fix = "name a label of vLLM's series, such as namespace"
        raise BadValueError(f"{quote(name)} is not a label to choose by", fix)
    return name


def _read_matches(given: Any) -> tuple[tuple[str, str], ...]:
    texts = [f"{k}={v}" for k, v in given.items()] if isinstance(given, Mapping) else as_list(given)
    pairs = [str(text).partition("=") for text in texts]
    for name, equals, value in pairs:
        if not equals or value.startswith("~") or not value.isprintable():
            fix = "write a label and its exact value, as in namespace=prod"
            raise BadValueError(f"{quote(name + equals + value)} is not LABEL=VALUE", fix)
    return tuple((_label_name(name.strip()), value) for name, _, value in pairs)


class MetricsOptions(Section):
    since: Annotated[float, BeforeValidator(_read_since)] = USUAL_DAYS * SECONDS_PER_DAY
    """How many seconds to read."""
    until: Annotated[float, BeforeValidator(_read_until)] | None = None
    """A Unix time. Left out, now."""
    match: Annotated[tuple[tuple[str, str], ...], BeforeValidator(_read_matches)] = ()
    by: Annotated[str, AfterValidator(_label_name)] | None = None
    input_tokens: Tokens | None = None
    output_tokens: Tokens | None = None
    rate_per: Annotated[PositiveSeconds, Field(le=SECONDS_PER_DAY)] | None = None
    """The time in which a file's unnamed series count their requests."""
    time_zone: TimeZone = "UTC"

    @property
    def band_labels(self) -> tuple[str, ...]:
        """The labels whose values make a band. Two models never share one."""
        return tuple(dict.fromkeys(filter(None, [MODEL_LABEL, self.by])))

    def admits(self, labels: Mapping[str, str]) -> bool:
        return all(labels.get(name, "") == value for name, value in self.match)
