"""Servers that are down, locked or something else, and what becomes of credentials."""

import base64
import json
import socket
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import parse_qs, urlsplit

import pytest

import fleetplan
from fleetplan.metrics import client
from real_parts import free_port

SECRET = "s3cret-T0ken"
LENGTHS = "--input-tokens", 500, "--output-tokens", 100


@pytest.fixture
def serve(monkeypatch):
    """Starts a server on loopback, from a function of the request that gives the response."""
    monkeypatch.setenv("PROMETHEUS_TOKEN", SECRET)
    monkeypatch.setenv("no_proxy", "*")

    def start(respond):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                server.asked.append((self.path, self.headers["Authorization"]))
                status, body, *location = respond(self)
                self.send_response(status)
                for target in location:
                    self.send_header("Location", target)
                self.end_headers()
                self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

            def log_message(self, *_):
                pass

        server = stack.enter_context(HTTPServer(("127.0.0.1", 0), Handler))
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.01,)).start()
        stack.callback(server.shutdown)
        return server

    with ExitStack() as stack:
        yield start


def steady(request):
    """Scraped 60 times an hour, with 5 requests a second. Its warning echoes the credentials."""
    url = urlsplit(request.path)
    form = {key: value for key, [value] in parse_qs(url.query).items()}
    data = ["vllm:request_success_total"] if "/label/" in url.path else {}
    if "step" in form:
        times_s = range(int(form["start"]), int(form["end"]) + 1, int(form["step"]))
        value = {"max": "60", "sum": "5"}.get(form["query"][:3])
        result = [{"metric": {}, "values": [[t, value] for t in times_s]}] if value else []
        data = {"resultType": "matrix", "result": result}
    return 200, {
        "status": "success",
        "data": data,
        "warnings": [str(request.headers["Authorization"])],
    }


def refusal(cli, url):
    outcome = cli("bands", "--prometheus", url, "-o", "draft.yaml")
    assert (outcome.code, outcome.out, Path("draft.yaml").exists()) == (2, "", False)
    assert SECRET not in outcome.err
    return outcome.err


@pytest.mark.parametrize("is_in_url", [False, True])
def test_credentials_are_sent_and_written_nowhere(cli, serve, is_in_url):
    server = serve(steady)
    url = server.url.replace("//", f"//me:{SECRET}@") if is_in_url else server.url
    basic = base64.b64encode(f"me:{SECRET}".encode()).decode()
    words = "bands", "--prometheus", url, "--since", "2h", *LENGTHS, "-o", "draft.yaml"
    outcomes = [cli(*words), cli(*words, "--json")]
    assert [outcome.code for outcome in outcomes] == [0, 0]
    assert {sent for _, sent in server.asked} == {
        f"Basic {basic}" if is_in_url else f"Bearer {SECRET}"
    }
    texts = [outcome.out + outcome.err for outcome in outcomes] + [
        path.read_text() for path in Path().iterdir()
    ]
    assert "Prometheus warns" in texts[0]
    assert [text for text in texts if SECRET in text or basic in text] == []


def test_a_redirect_elsewhere_is_not_followed(cli, serve):
    other = serve(steady)
    server = serve(lambda _: (302, "", f"{other.url}/login?token={SECRET}"))
    assert f"redirects to {other.url}, which is not followed" in refusal(cli, server.url)
    assert other.asked == []


def test_a_redirect_within_the_server_keeps_the_token(serve):
    server = serve(
        lambda request: (
            steady(request) if "/new/" in request.path else (307, "", f"/new{request.path}")
        )
    )
    assert fleetplan.bands(prometheus=server.url, since="2h").bands[0].peak_rps == 5
    assert {sent for _, sent in server.asked} == {f"Bearer {SECRET}"}


@pytest.mark.parametrize(
    ("response", "words"),
    [
        ((401, f"bad token {SECRET}"), "refuses the credentials (HTTP 401)"),
        ((403, ""), "set PROMETHEUS_TOKEN"),
        ((404, "404 page not found"), "does not answer as Prometheus does (HTTP 404)"),
        ((200, "<html>Grafana</html>"), "does not answer as Prometheus does (HTTP 200)"),
        ((200, {"status": "success", "data": "ok"}), "does not answer as Prometheus does"),
        ((503, "starting"), "is down or too busy (HTTP 503)"),
        ((422, {"status": "error", "error": f"too many samples for {SECRET}"}), "too many samples"),
        ((302, "", "/api/v1/query"), "redirects"),
        ((302, "", "http://[bad"), "cannot be reached"),
    ],
)
def test_a_server_that_is_no_open_prometheus_is_told_apart(cli, serve, response, words):
    assert words in refusal(cli, serve(lambda _: response).url)


def test_a_server_that_is_absent_or_silent_is_given_up(cli, serve, monkeypatch):
    assert "cannot be reached" in refusal(cli, f"http://me:{SECRET}@127.0.0.1:{free_port()}")
    monkeypatch.setattr(client, "GREETING_TIMEOUT_S", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert "did not answer" in refusal(cli, f"http://127.0.0.1:{silent.getsockname()[1]}")


def test_an_endless_answer_is_cut_off(cli, serve, monkeypatch):
    monkeypatch.setattr(client, "LARGEST_TEXT_BYTES", 100)
    assert "more than the limit" in refusal(cli, serve(lambda _: (200, " " * 101)).url)


@pytest.mark.parametrize(
    "form",
    [
        "{host}",
        "me:{secret}@{host}",
        "ftp://{host}",
        "http://me:{secret}/x@{host}",
        "http://{host}/{secret}@{host}",
        "http://{host}?token={secret}",
    ],
)
def test_a_mistyped_address_is_neither_asked_nor_repeated(cli, serve, form):
    server = serve(steady)
    url = form.format(host=server.url.removeprefix("http://"), secret=SECRET)
    assert "http://localhost:9090" in refusal(cli, url)
    assert server.asked == []


def test_a_broken_token_is_not_repeated(cli, serve, monkeypatch):
    monkeypatch.setenv("PROMETHEUS_TOKEN", f"{SECRET}\nmore")
    assert "PROMETHEUS_TOKEN: holds" in refusal(cli, serve(steady).url)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--since 14", "has no unit"),
        ("--since 3y", "between an hour and 366 days"),
        ("--until yesterday", "is not a date"),
        ("--match a)=b", "is not a label"),
        ("--match job=~v.*", "exact value"),
        ("--match job!=x", "is not a label"),
        ("--by a,b", "is not a label"),
        ("--by finished_reason", "is not a label"),
        ("--edges 512", "--edges: is only for a request log"),
        ("--rate-per 1m", "--rate-per: is only for a file"),
        ("log.csv", "one file or one server"),
    ],
)
def test_a_bad_option_is_refused_before_any_query(cli, serve, options, words):
    server = serve(steady)
    outcome = cli("bands", "--prometheus", server.url, *options.split())
    assert (outcome.code, server.asked) == (2, [])
    assert words in outcome.err


def test_an_address_in_place_of_a_file_is_not_repeated(cli, serve):
    outcome = cli("bands", serve(steady).url.replace("//", f"//me:{SECRET}@"))
    assert "put --prometheus before it" in outcome.err
    assert SECRET not in outcome.err
