"""The real vllm-router on loopback, before mock workers."""

import json
import os
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

from mock_workers import END, PATIENCE_S, Worker
from real_parts import free_port, program, until

DISCOVERY = ("--selector", "--service-discovery-namespace", "--service-discovery-port")
ADDRESSES = ("--host", "--port", "--prometheus-host", "--prometheus-port")


def without_its_place(container):
    """The container's command, up to where the workers' URLs are to follow."""
    words, kept = iter(container["args"]), []
    for word in words:
        if word in DISCOVERY + ADDRESSES:
            next(words)
        elif word != "--service-discovery":
            kept.append(word)
    return [*container["command"], *kept, "--worker-urls"]


@contextmanager
def routing(command, count):
    """`command` is followed by the URLs of `count` workers, and by addresses on loopback."""
    path = f"{Path(program('vllm-router')).parent}{os.pathsep}{os.defpath}"
    with ExitStack() as stack:
        attempts, port = {}, free_port()
        workers = [Worker(attempts) for _ in range(count)]
        for worker in workers:
            stack.callback(worker.kill)
        place = ["--host", "127.0.0.1", "--port", str(port)]
        place += ["--prometheus-host", "127.0.0.1", "--prometheus-port", str(free_port())]
        words = [*command, *(worker.url for worker in workers), *place]
        quiet = {"stdout": subprocess.DEVNULL}
        process = stack.enter_context(subprocess.Popen(words, env={"PATH": path}, **quiet))
        stack.callback(process.kill)
        router = Router(process, port, workers, attempts)
        stack.callback(router.hang_up)
        yield router


class Router:
    def __init__(self, process, port, workers, attempts):
        self.process, self.port, self.attempts, self._replies = process, port, attempts, {}
        until(self._is_up)
        by_url = {worker.url: worker for worker in workers}
        self.workers = [by_url[url] for url in json.load(self.get("/list_workers"))["urls"]]
        """In the router's own order, which differs from one start to the next."""

    def get(self, path):
        return self._ask("GET", path)

    def remove(self, number):
        """As discovery does with a pod that has gone."""
        with self._ask("POST", f"/remove_worker?url={self.workers[number].url}") as reply:
            assert reply.status == 200

    def is_listening(self):
        with suppress(ConnectionError), self.get("/liveness"):
            return True
        return False

    def healthy(self):
        """The numbers of the workers that it sends to."""
        urls = {worker["url"] for worker in self._states() if worker["is_healthy"]}
        return [number for number, worker in enumerate(self.workers) if worker.url in urls]

    def send(self, name, headers=(), **body):
        """The number of the worker that took the request and now holds it; None if none did."""
        body = {"model": "m", "stream": True, **(body or {"prompt": [1, 2, 3]})}
        headers = {"content-type": "application/json", "x-name": str(name), **dict(headers)}
        reply = self._ask("POST", "/v1/completions", json.dumps(body), headers)
        if reply.status != 200:
            reply.close()
            return None
        self._replies[name] = reply
        return self.workers.index(self.attempts[str(name)][-1].worker)

    def end_reply(self, name):
        """Whether all of it arrived."""
        self.attempts[str(name)][-1].finish.set()
        with self._replies.pop(name) as reply:
            return reply.read().endswith(END)

    def finish(self, name):
        """It returns once the router no longer counts the request."""
        assert self.end_reply(name)
        until(lambda: self._load() <= len(self._replies), pause_s=0.002)

    def hang_up(self):
        for reply in self._replies.values():
            reply.close()

    def _load(self):
        return sum(state["load"] for state in self._states())

    def _states(self):
        return json.load(self.get("/workers"))["workers"]

    def _ask(self, method, path, body=None, headers=()):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)
        connection.request(method, path, body, {"connection": "close", **dict(headers)})
        return connection.getresponse()

    def _is_up(self):
        assert self.process.poll() is None, "the router did not start"
        return self.is_listening()
