"""A history from a server, whose `rate` mends each counter's resets before they are added."""

import json
import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from fleetplan.errors import InputError
from fleetplan.metrics.answers import Matrix, Samples
from fleetplan.metrics.client import Prometheus
from fleetplan.metrics.history import History, Reading
from fleetplan.metrics.measures import HISTOGRAMS, MODEL_LABEL, OF_DEMAND, Measure, metric_names
from fleetplan.metrics.options import MetricsOptions
from fleetplan.metrics.words import utc_words
from fleetplan.scenario.limits import MOST_BANDS
from fleetplan.traffic.reader import Progress
from fleetplan.traffic.trace import PEAK_WINDOW_S
from fleetplan.units import SECONDS_PER_DAY, SECONDS_PER_HOUR

# A day of minutes is far below Prometheus' cap of 11,000 points, and its cap on samples in memory.
PIECE_S = SECONDS_PER_DAY
LEAST_HOURS = 3  # A job that ran in fewer may have filled none, so they do not show its interval.


@dataclass(frozen=True)
class _Range:
    server: Prometheus
    start_s: int
    end_s: int

    def query(self, query: str, step_s: int) -> list[Samples]:
        """The query's values at the end of each step that starts in the range."""
        ends_s = range(self.start_s + step_s, self.end_s + step_s, step_s)
        points, pieces = PIECE_S // step_s, defaultdict(list)
        for first in range(0, len(ends_s), points):
            piece = ends_s[first : first + points]
            form = {"query": query, "start": piece[0], "end": piece[-1], "step": step_s}
            for samples in self.server.ask("query_range", form, Matrix).samples("--prometheus"):
                pieces[frozenset(samples.labels.items())].append(samples.values)
        return [Samples(dict(labels), pd.concat(parts)) for labels, parts in pieces.items()]


def read_server(url: str, options: MetricsOptions, progress: Progress | None = None) -> History:
    server = Prometheus(url)
    end_s = int(min(options.until or math.inf, time.time()) // PEAK_WINDOW_S * PEAK_WINDOW_S)
    asked = _Range(
        server, int((end_s - options.since) // SECONDS_PER_HOUR * SECONDS_PER_HOUR), end_s
    )
    form = {"start": asked.start_s, "end": asked.end_s}
    names = metric_names(set(server.ask("label/__name__/values", form, list[str])))
    if Measure.FINISHED not in names:
        raise _no_requests(asked, ())
    requests = _selector(names[Measure.FINISHED], options.match)
    labels = ", ".join(options.band_labels)
    scrapes = asked.query(
        f"max by (job, {labels}) (count_over_time({requests}[1h]))", SECONDS_PER_HOUR
    )
    if not scrapes:
        raise _no_requests(asked, options.match)
    _require_few_bands(server, scrapes, options.band_labels)
    with_data, (step_s, scrape_s) = _hours_with_data(asked, scrapes), _step_and_scrape_s(scrapes)
    readings: list[Reading] = []
    for done, (measure, name) in enumerate(names.items(), start=1):
        measure_step_s = step_s if measure in OF_DEMAND else SECONDS_PER_HOUR
        # The scrapes in a window of one step span less than the step, and would skip requests.
        query = _query(measure, name, options, measure_step_s + scrape_s)
        readings += (
            _reading(measure, samples, measure_step_s)
            for samples in with_data.query(query, measure_step_s)
        )
        if progress:
            progress(done / len(names))
    notes = [*_double_scrapes(with_data, requests), *dict.fromkeys(server.notes)]
    return History(readings, step_s, asked.start_s, asked.end_s, notes)


def _selector(name: str, matches: Sequence[tuple[str, str]]) -> str:
    """PromQL reads a string as JSON writes it, so a value can never end its quotes."""
    tests = (f"{label}={json.dumps(value, ensure_ascii=False)}" for label, value in matches)
    return f"{name}{{{', '.join(tests)}}}"


def _query(measure: Measure, name: str, options: MetricsOptions, window_s: int) -> str:
    labels, series = ", ".join(options.band_labels), _selector(name, options.match)
    if measure is Measure.WAITING:
        return f"sum by ({labels}) ({series})"
    if measure not in HISTOGRAMS:
        return f"sum by ({labels}) (rate({series}[{window_s}s]))"
    # Replicas with a shorter context lack the higher edges. So the counts under an edge cannot be
    # added up over replicas, but the counts over it can.
    whole = _selector(name, [*options.match, ("le", "+Inf")])
    over = f"rate({whole}[{window_s}s]) - ignoring (le) group_right rate({series}[{window_s}s])"
    return f"sum by ({labels}, le) ({over})"


def _reading(measure: Measure, samples: Samples, step_s: int) -> Reading:
    values = samples.values if measure is Measure.WAITING else samples.values * step_s
    return Reading(measure, samples.labels, values.set_axis(values.index - step_s))


def _hours_with_data(asked: _Range, scrapes: Sequence[Samples]) -> _Range:
    ends_s = pd.concat([job.values for job in scrapes]).index
    start_s, end_s = int(ends_s.min()) - SECONDS_PER_HOUR, int(ends_s.max())
    return replace(asked, start_s=start_s, end_s=min(end_s, asked.end_s))


def _step_and_scrape_s(scrapes: Sequence[Samples]) -> tuple[int, int]:
    """The finest step in whole minutes, and a time that the slowest job scrapes within."""
    usual = [job.values.median() for job in scrapes if len(job.values) >= LEAST_HOURS]
    per_hour = min(usual) if usual else max(job.values.max() for job in scrapes)
    # An hour that has a scrape at both of its ends counts one more.
    scrape_s = math.ceil(SECONDS_PER_HOUR / max(per_hour - 1, 1))
    return int(max(scrape_s // PEAK_WINDOW_S, 1) * PEAK_WINDOW_S), scrape_s


def _require_few_bands(
    server: Prometheus, scrapes: Sequence[Samples], labels: Sequence[str]
) -> None:
    count = len({tuple(map(job.labels.get, labels)) for job in scrapes})
    if count > MOST_BANDS:
        message = f"would give {count:,} bands, over the limit of {MOST_BANDS}"
        raise server.error(message, "choose fewer series with --match, or leave out --by")


def _double_scrapes(with_data: _Range, requests: str) -> Iterator[str]:
    jobs = (
        f"count by (instance, {MODEL_LABEL}) (count by (job, instance, {MODEL_LABEL}) ({requests}))"
    )
    if found := with_data.query(f"count({jobs} > 1)", SECONDS_PER_HOUR):
        yield (
            f"{found[0].values.max():.0f} of the instances are in several jobs. If a server is "
            "scraped twice, its requests count twice: choose one job with --match job=NAME"
        )


def _no_requests(asked: _Range, matches: Sequence[tuple[str, str]]) -> InputError:
    name = "vllm:request_success_total"
    series = _selector(name, matches) if matches else name
    message = f"has no {series} from {utc_words(asked.start_s)} to {utc_words(asked.end_s)}"
    fix = "check --match" if matches else "check that it scrapes vLLM's /metrics"
    return asked.server.error(message, f"{fix}, or choose another time with --since and --until")
