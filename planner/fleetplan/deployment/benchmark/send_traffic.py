"""Sends a band's requests as fleetplan scripted them, and writes a result for `fleetplan accept`.

`vllm bench serve` cannot wait for a reply and then pause, name a session in a header, or put a
reply into the next prompt. This needs only Python's own library, and is exported as it stands.

A line of the script is a request. It is sent `at_s` into the run, or `pause_s` after its `user`'s
last reply. Its `path` lists the runs of tokens that it starts with, each with where that ends.
"""

import argparse
import json
import math
import os
import random
import sys
import threading
import time
import urllib.request
import uuid
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from http.client import HTTPException
from itertools import count, pairwise
from pathlib import Path
from typing import Any

Json = dict[str, Any]

PLAIN_TOKEN_IDS = range(1000, 20_000)  # inside any vocabulary, and clear of its special tokens
SILENCE_S = 600  # after which a request has failed
MS_PER_S = 1000
LEAD_S = 0.5  # by which a prompt is made before it is due


class Prompts:
    """Random tokens, made once for each run of them, so that prompts share what was planned."""

    def __init__(self) -> None:
        self._runs: dict[tuple[int, str], array[int]] = defaultdict(lambda: array("I"))
        self._lock = threading.Lock()

    def make(self, request: Json, lap: int) -> list[int]:
        tokens: list[int] = []
        with self._lock:
            for name, end in request["path"]:
                tokens += self._runs[lap, name][: end - len(tokens)]
                if len(tokens) < end:
                    break
            del tokens[request["prompt_tokens"] :]
            tokens += random.choices(PLAIN_TOKEN_IDS, k=request["prompt_tokens"] - len(tokens))
            self._extend(request, lap, tokens)
        return tokens

    def remember(self, request: Json, lap: int, context: list[int]) -> None:
        with self._lock:
            self._extend(request, lap, context)

    def _extend(self, request: Json, lap: int, tokens: list[int]) -> None:
        start = 0
        for name, end in request["path"]:
            run = self._runs[lap, name]
            run.extend(tokens[start + len(run) : end])
            start = end


@dataclass
class Reply:
    due_s: float
    """Latencies count from here, so a client that lags cannot flatter the server."""
    chunks_s: "array[float]" = field(default_factory=lambda: array("d"))
    usage: Json = field(default_factory=dict)
    error: str | None = None


class Run:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.prompts, self.name = options, Prompts(), uuid.uuid4().hex
        self.judged: list[Reply] = []
        self.end_s, self._start_s = options.warm_up_s + options.duration_s, time.monotonic()

    def now_s(self) -> float:
        return time.monotonic() - self._start_s

    def sleep_until(self, time_s: float) -> None:
        time.sleep(max(time_s - self.now_s(), 0))

    def play(self, script: Sequence[Json]) -> None:
        by_user: dict[int, list[Json]] = defaultdict(list)
        for request in (line for line in script if "user" in line):
            by_user[request["user"]].append(request)
        threads = [_started(self._be_a_user, turns) for turns in by_user.values()]
        for request in (line for line in script if "at_s" in line):
            self.sleep_until(request["at_s"] - LEAD_S)
            threads.append(_started(self._ask, request, 0, request["at_s"]))
        for thread in threads:
            thread.join()

    def _be_a_user(self, turns: Sequence[Json]) -> None:
        """A user who runs out of turns begins again, with other tokens."""
        due_s = turns[0]["start_s"]
        for lap in count():
            for request in turns:
                if due_s >= self.end_s:
                    return
                self._ask(request, lap, due_s)
                due_s = self.now_s() + request["pause_s"]

    def _ask(self, request: Json, lap: int, due_s: float) -> None:
        reply = Reply(due_s, error="the client did not finish it")
        if due_s >= self.options.warm_up_s:
            self.judged.append(reply)
        self.sleep_until(due_s - LEAD_S)
        context = self.prompts.make(request, lap)
        sending = self._http_request(request, lap, context)
        self.sleep_until(due_s)
        try:
            for chunk in _chunks(sending):
                reply.usage = chunk.get("usage") or reply.usage
                for choice in chunk.get("choices", ()):
                    reply.chunks_s.append(self.now_s())
                    if not choice.get("index"):
                        context += choice.get("token_ids") or ()
        except (OSError, HTTPException, ValueError) as error:
            reply.error = str(error)
            return
        is_whole = reply.usage.get("completion_tokens", 0) >= request["output_tokens"]
        reply.error = None if is_whole and reply.chunks_s else "the reply was cut short"
        self.prompts.remember(request, lap, context)

    def _http_request(self, request: Json, lap: int, prompt: list[int]) -> urllib.request.Request:
        body = {"model": self.options.served_model_name, "prompt": prompt, "temperature": 0}
        body |= {"max_tokens": request["output_tokens"], "ignore_eos": True, "stream": True}
        body |= {"stream_options": {"include_usage": True}, **self.options.extra_body}
        session = f"{self.name}-{lap}-{request['session'] or uuid.uuid4().hex}"
        headers = {"Content-Type": "application/json", "x-session-id": session}
        if key := os.environ.get("OPENAI_API_KEY"):
            headers["Authorization"] = f"Bearer {key}"
        url = self.options.base_url.rstrip("/") + "/v1/completions"
        return urllib.request.Request(url, json.dumps(body).encode(), headers)


def _started(function: Any, *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def _chunks(request: urllib.request.Request) -> Iterator[Json]:
    with urllib.request.urlopen(request, timeout=SILENCE_S) as response:
        if response.headers.get_content_type() == "application/json":  # Beam search cannot stream.
            yield json.load(response)
        for line in response:
            if line.startswith(b"data:") and line[5:].strip() != b"[DONE]":
                yield json.loads(line[5:])


def result_of(run: Run, has_users: bool) -> Json:
    """The result, in the keys that `vllm bench serve` writes."""
    options, done = run.options, [reply for reply in run.judged if not reply.error]
    details = [reply.usage.get("prompt_tokens_details") or {} for reply in done]
    return {
        "date": time.strftime("%Y%m%d-%H%M%S"),
        **dict(item.split("=", 1) for item in options.metadata),
        "request_rate": None if has_users else len(run.judged) / options.duration_s,
        "duration": max(run.now_s() - options.warm_up_s, options.duration_s),
        "num_prompts": len(run.judged),
        "completed": len(done),
        "first_error": next((reply.error for reply in run.judged if reply.error), None),
        "total_input_tokens": sum(reply.usage["prompt_tokens"] for reply in done),
        "total_output_tokens": sum(reply.usage["completion_tokens"] for reply in done),
        "cache_report": {"total_cached_tokens": sum(d.get("cached_tokens") or 0 for d in details)},
        **dict(_latencies_ms(done, options.metric_percentiles)),
    }


def _latencies_ms(done: list[Reply], percentiles: str) -> Iterator[tuple[str, float]]:
    samples_s = {
        "ttft": [reply.chunks_s[0] - reply.due_s for reply in done],
        "e2el": [reply.chunks_s[-1] - reply.due_s for reply in done],
        "itl": [late - early for reply in done for early, late in pairwise(reply.chunks_s)],
        "tpot": [
            (reply.chunks_s[-1] - reply.chunks_s[0]) / gaps
            for reply in done
            if (gaps := reply.usage["completion_tokens"] - 1)
        ],
    }
    for name, values_s in samples_s.items():
        if ordered := sorted(values_s):
            yield f"mean_{name}_ms", MS_PER_S * sum(ordered) / len(ordered)
            for percentile in percentiles.split(","):
                rank = math.ceil(round(float(percentile) / 100 * len(ordered), 9))
                yield f"p{percentile}_{name}_ms", MS_PER_S * ordered[rank - 1]


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in (
        "base-url",
        "served-model-name",
        "script",
        "metric-percentiles",
        "result-filename",
    ):
        parser.add_argument(f"--{name}", required=True)
    for name in ("warm-up-s", "duration-s"):
        parser.add_argument(f"--{name}", type=float, required=True)
    parser.add_argument("--result-dir", type=Path, default=Path("results"))
    parser.add_argument("--extra-body", type=json.loads, default={})
    parser.add_argument("--metadata", nargs="*", default=[])
    options = parser.parse_args(arguments)
    script = [json.loads(line) for line in Path(options.script).read_text().splitlines()]
    options.result_dir.mkdir(exist_ok=True)
    run = Run(options)
    run.play(script)
    result = result_of(run, has_users="user" in script[0])
    (options.result_dir / options.result_filename).write_text(json.dumps(result, indent=1))
    if not result["completed"]:
        sys.exit(f"No request completed: {result['first_error']}")
    print(f"{options.result_filename}: {result['completed']} of {len(run.judged)} completed")


if __name__ == "__main__":
    main(sys.argv[1:])
