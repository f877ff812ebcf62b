"""The exported client, against a server of the test's own that keeps a naive prefix cache."""

import json
import shlex
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count, pairwise

import pytest

import fleetplan
from fleetplan.deployment.benchmark.send_traffic import Prompts
from made_fleets import planned
from small_fleets import VALUES, small_scenario

AGENTS = {
    "name": "agents",
    "peak_rps": None,
    "peak_concurrent_users": 6,
    "think_time_s": 3,
    "input_tokens": 200,
    "output_tokens": 8,
    "shared_prefix_tokens": 64,
    "session": {"turns": 5, "added_tokens": 40},
    "slo": {"percentile": 90, "ttft_ms": 5000, "tpot_ms": 500},
}
# Under such loose limits, the capacity of a replica that batches would take seconds to find.
ONE_AT_A_TIME = VALUES["engine"] | {"max_num_seqs": 1}
RESULT = "results/agents-1.agents.json"


def shared_tokens(one, other):
    differences = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


class PrefixCache(dict):
    """A trie of every context that was served."""

    def find(self, prompt):
        node = self
        for length, token in enumerate(prompt):
            if (node := node.get(token)) is None:
                return length
        return len(prompt)

    def add(self, context):
        node = self
        for token in context:
            node = node.setdefault(token, {})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt, began_s = body["prompt"], time.monotonic()
        reply = [next(server.tokens) for _ in range(body["max_tokens"] - server.lost_tokens)]
        cached = server.cache.find(prompt)
        seen = {"session": self.headers["x-session-id"], "prompt": prompt, "cached": cached}
        time.sleep(0.01)
        server.cache.add(prompt + reply)
        server.served.append(
            seen | {"context": prompt + reply, "span": (began_s, time.monotonic())}
        )
        usage = {"prompt_tokens": len(prompt), "completion_tokens": len(reply)}
        usage["prompt_tokens_details"] = {"cached_tokens": cached}
        ids = [[token] if body.get("return_token_ids") else None for token in reply]
        chunks = [{"choices": [{"index": 0, "text": "a", "token_ids": key}]} for key in ids]
        self.send_response(200)
        if body.get("use_beam_search"):
            assert not body["stream"] and not body["stream_options"]  # or vLLM refuses it
            usage["completion_tokens"] *= body["n"]
            beams = [{"index": index, "text": "a"} for index in range(body["n"])]
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"choices": beams, "usage": usage}).encode())
            return
        self.end_headers()
        for chunk in (*map(json.dumps, [*chunks, {"choices": [], "usage": usage}]), "[DONE]"):
            self.wfile.write(f"data: {chunk}\n\n".encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False) as server:
        server.served, server.tokens, server.lost_tokens = [], count(30_000), 0
        server.cache, server.request_queue_size = PrefixCache(), 128
        server.server_bind()
        server.server_activate()
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def agents():
    return fleetplan.plan(small_scenario(AGENTS, engine=ONE_AT_A_TIME))


def script_of(bundle, band="agents"):
    (text,) = (text for name, text in bundle.files.items() if name.endswith(f".{band}.jsonl"))
    return [json.loads(line) for line in text.splitlines()]


def play(plan, folder, server, speed=600, **options):
    """The exported command, with its clock run faster."""
    bundle = fleetplan.export(plan, **options)
    bundle.write(folder)
    lines = bundle.files["benchmark.sh"].replace("\\\n", "").splitlines()
    (words,) = (shlex.split(line)[1:] for line in lines if line.strip().startswith("scripted "))
    for flag in ("--warm-up-s", "--duration-s"):
        words[words.index(flag) + 1] = str(float(words[words.index(flag) + 1]) / speed)
    faster = (
        {key: value / speed if key.endswith("_s") else value for key, value in line.items()}
        for line in script_of(bundle)
    )
    (folder / words[words.index("--script") + 1]).write_text("\n".join(map(json.dumps, faster)))
    url = f"http://127.0.0.1:{server.server_port}"
    command = [sys.executable, "-I", "send_traffic.py", "--base-url", url, *words]
    return subprocess.run(command, cwd=folder, env={}, capture_output=True, text=True, check=False)


def test_users_wait_and_extend_their_own_contexts(agents, tmp_path, server):
    assert play(agents, tmp_path, server).returncode == 0
    sessions = {}
    for request in server.served:
        sessions.setdefault(request["session"], []).append(request)
    assert max(map(len, sessions.values())) == 5
    for earlier, later in (pair for session in sessions.values() for pair in pairwise(session)):
        assert later["prompt"][:-40] == earlier["context"]
        assert later["cached"] == len(earlier["context"])
    assert max(session[0]["cached"] for session in sessions.values()) in (64, 65)
    spans = [request["span"] for request in server.served]
    assert max(sum(start <= at < end for start, end in spans) for at, _ in spans) <= 6
    verdict = fleetplan.accept(agents, [tmp_path / RESULT])
    assert verdict.passed
    assert verdict.runs[0].checks[-1].metric == "mean_reply_ms"
    assert "of its prompt tokens cached; the plan has" in verdict.notes[0]


def test_a_beam_search_is_timed_to_its_whole_reply(tmp_path, server):
    beams = {"name": "agents", "peak_rps": 0.2, "input_tokens": 200, "output_tokens": 8}
    beams |= {"beam_width": 3, "slo": {"percentile": 90, "e2e_ms": 5000}}
    plan = fleetplan.plan(small_scenario(beams))
    assert play(plan, tmp_path, server).returncode == 0
    result = json.loads((tmp_path / RESULT).read_text())
    assert result["total_output_tokens"] == 3 * 8 * result["num_prompts"]
    assert result["mean_ttft_ms"] == pytest.approx(result["mean_e2el_ms"], abs=1)
    assert fleetplan.accept(plan, [tmp_path / RESULT]).runs[0].checks[0].passed


def test_a_run_that_did_not_test_the_plan_is_not_accepted(agents, tmp_path, server):
    play(agents, tmp_path, server, speed=1200)
    result = json.loads((tmp_path / RESULT).read_text())

    def judged(**changes):
        (tmp_path / "changed.json").write_text(json.dumps(result | changes))
        (run,) = fleetplan.accept(agents, [tmp_path / "changed.json"]).runs
        return run

    assert judged().passed
    fewer = result["acceptance_traffic"].replace("6 users", "3 users")
    assert "the plan needs 6 users" in judged(acceptance_traffic=fewer).faults[0]
    assert "only the exported client" in judged(acceptance_traffic=None).faults[0]
    # The limits allow a reply 5 s + 8 x 0.5 s.
    assert [check.passed for check in judged(mean_e2el_ms=9001).checks] == [True, True, False]


def test_a_slice_that_hits_more_than_its_pool_is_not_accepted(tmp_path, server):
    busy = AGENTS | {"think_time_s": 0.5, "slo": {"percentile": 90, "ttft_ms": 30}}
    plan = fleetplan.plan(small_scenario(busy, routing={"policy": "random"}, engine=ONE_AT_A_TIME))
    assert plan.periods[0].pools[0].replicas_alive > 1
    play(plan, tmp_path, server, speed=2400, replicas=1)
    (run,) = fleetplan.accept(plan, [tmp_path / RESULT]).runs
    assert "test more replicas" in run.faults[0]


def test_replies_that_are_cut_short_are_failures(agents, tmp_path, server):
    server.lost_tokens = 1
    assert "the reply was cut short" in play(agents, tmp_path, server, speed=2400).stderr


def test_sessions_at_a_rate_keep_it_beside_another_band():
    rated = AGENTS | {"peak_rps": 2, "peak_concurrent_users": None, "input_tokens": 2048}
    plain = {"peak_rps": 1, "slo": AGENTS["slo"]}
    plan = fleetplan.plan(small_scenario(rated, plain, engine=ONE_AT_A_TIME))
    assert len(plan.periods[0].pools) == 1
    bundle = fleetplan.export(plan)
    for band, rps in (("agents", 2), ("chat", 1)):
        times_s = [line["at_s"] for line in script_of(bundle, band)]
        assert times_s == sorted(times_s)
        assert times_s[0] < 10 and times_s[-1] <= 1200
        assert sum(time_s >= 600 for time_s in times_s) == rps * 600


def test_a_logs_prompts_share_the_blocks_that_it_recorded(tmp_path):
    blocks = [[0, n // 3 + 1, 1000 + n][: 2 + n % 2] for n in range(600)]
    rows = (
        {"timestamp": 2000 * n, "input_length": 512 * len(ids), "output_length": 4, "hash_ids": ids}
        for n, ids in enumerate(blocks)
    )
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    band = {"name": "agents", "trace": "log.jsonl", "prefix_hit_rate": "auto", "slo": AGENTS["slo"]}
    (tmp_path / "s.yaml").write_text(
        json.dumps(VALUES | {"bands": [band], "engine": ONE_AT_A_TIME})
    )
    script = script_of(fleetplan.export(fleetplan.plan(tmp_path / "s.yaml")))
    prompts = Prompts()
    made = [prompts.make(line, 0) for line in script[-60:]]
    shared = [shared_tokens(*pair) // 512 for pair in pairwise(made)]
    assert sorted(shared[:57]) == [1] * 19 + [2] * 38
    assert [len(pools_made) for pools_made in made] == [
        line["prompt_tokens"] for line in script[-60:]
    ]


def test_a_plan_of_plain_rates_has_no_client():
    assert "send_traffic.py" not in fleetplan.export(planned()).files
