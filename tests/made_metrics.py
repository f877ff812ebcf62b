"""What a fleet of vLLM servers would report of requests whose times and lengths are known."""

import json
from dataclasses import dataclass, field

import numpy as np

DAY_S = 86_400
MONDAY_S = 1_767_571_200  # 2026-01-05 00:00 UTC
# As vLLM has them: 1, 2, 5 and so on, up to max_model_len.
EDGES = [mantissa * 10**power for power in range(7) for mantissa in (1, 2, 5)]


@dataclass
class Traffic:
    arrival_s: np.ndarray
    prompts: np.ndarray
    replies: np.ndarray

    def __getitem__(self, rows):
        return Traffic(self.arrival_s[rows], self.prompts[rows], self.replies[rows])


def paced(rps_by_hour, start_s=MONDAY_S, prompt=700, reply=150, sigma=0.6):
    """Evenly spaced within each hour, so that every minute's rate is the hour's own."""
    hours = [
        h + np.arange(0.5, rps * 3600) / (rps * 3600) for h, rps in enumerate(rps_by_hour) if rps
    ]
    arrival_s, random = start_s + 3600 * np.concatenate(hours), np.random.default_rng(1)
    lengths = (random.lognormal(np.log(m), sigma, len(arrival_s)) for m in (prompt, reply))
    return Traffic(arrival_s, *map(np.ceil, lengths))


@dataclass
class Pod:
    labels: dict
    traffic: Traffic
    scrapes_s: np.ndarray
    restarts_s: tuple = ()
    max_model_len: int = 32_768
    hit_rate: float = 0.0
    others: dict = field(default_factory=dict)
    """More series by name, with a value for each scrape."""

    def series(self):
        """The labels and values of each."""
        ones, prompts = np.ones(len(self.traffic.arrival_s)), self.traffic.prompts
        stops = np.arange(len(ones)) % 4 > 0
        yield self._counter("request_success_total", stops, finished_reason="stop")
        yield self._counter("request_success_total", ~stops, finished_reason="length")
        for name, tokens in (("prompt", prompts), ("generation", self.traffic.replies)):
            yield self._counter(f"request_{name}_tokens_count", ones)
            yield self._counter(f"request_{name}_tokens_sum", tokens)
            for edge in [*(e for e in EDGES if e <= self.max_model_len), np.inf]:
                le = "+Inf" if edge == np.inf else f"{edge}.0"
                yield self._counter(f"request_{name}_tokens_bucket", tokens <= edge, le=le)
        if self.hit_rate:
            yield self._counter("prefix_cache_queries_total", prompts)
            yield self._counter("prefix_cache_hits_total", np.ceil(prompts * self.hit_rate))
        for name, values in self.others.items():
            yield {"__name__": f"vllm:{name}", **self.labels}, values

    def _counter(self, name, amounts, **labels):
        starts_s = np.array([0, *self.restarts_s])
        since_s = starts_s[np.searchsorted(starts_s, self.scrapes_s) - 1]
        totals = np.append(0, np.cumsum(amounts))
        now, then = (np.searchsorted(self.traffic.arrival_s, t) for t in (self.scrapes_s, since_s))
        return {"__name__": f"vllm:{name}", **self.labels, **labels}, totals[now] - totals[then]


def scrapes(hours, every_s=60, start_s=MONDAY_S):
    return start_s + np.arange(0, hours * 3600 + 1, every_s)


def open_metrics(pods):
    """For `promtool tsdb create-blocks-from openmetrics`."""
    lines = []
    for pod in pods:
        for labels, values in pod.series():
            name = labels.pop("__name__")
            pairs = ",".join(f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in labels.items())
            rows = zip(values.tolist(), pod.scrapes_s.tolist(), strict=True)
            lines += (f"{name}{{{pairs}}} {value} {time_s}\n" for value, time_s in rows)
    return "".join(lines) + "# EOF\n"


def answer(series):
    """The JSON of a range query, from labels, times and values."""
    result = [
        {
            "metric": labels,
            "values": [[int(t), str(v)] for t, v in zip(times_s, samples, strict=True)],
        }
        for labels, times_s, samples in series
    ]
    return json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}})


def saved(pods):
    return answer(
        (labels, pod.scrapes_s, samples) for pod in pods for labels, samples in pod.series()
    )
