"""Drafts from a real Prometheus, backfilled with made-up traffic whose figures are known."""

import json
import subprocess
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import numpy as np
import pytest

import fleetplan
from made_metrics import DAY_S, MONDAY_S, Pod, open_metrics, paced, scrapes
from real_parts import free_port, program, until

LLAMA = "meta-llama/Llama-3.1-8B-Instruct"
HOSTILE = 'a"} or vector(1) # \\ {x}: [é😀'
DAY = [1] * 8 + [2, 4, 6, 8, 8, 6, 6, 6, 4, 4, 2, 2] + [1] * 4
NIGHT = [3] * 6 + [0.5] * 18
CHAT, BATCH = paced(DAY), paced(NIGHT, prompt=3000, reply=40)
END_S = MONDAY_S + DAY_S


def chat_pods():
    """One restarts at the peak, one is replaced later, and one has fewer bucket edges."""
    labels = {"model_name": LLAMA, "namespace": "prod", "job": "vllm"}
    noon_s, times_s = MONDAY_S + 12 * 3600, scrapes(24)
    change_s = noon_s + 5.5 * 3600
    first = (np.arange(len(CHAT.prompts)) % 2 == 0) & (CHAT.prompts <= 4096)
    is_early = CHAT.arrival_s < change_s
    pods = {
        "a": Pod({}, CHAT[first], times_s + 7, (noon_s + 10,), max_model_len=4096),
        "b": Pod({}, CHAT[~first & is_early], times_s[times_s <= change_s]),
        "c": Pod({}, CHAT[~first & ~is_early], times_s[times_s >= change_s]),
    }
    for name, pod in pods.items():
        pod.labels, pod.hit_rate = labels | {"instance": name}, 0.4
    return pods.values()


def batch_pod():
    """It is not scraped from 13:00 to 16:00."""
    times_s = scrapes(24)
    seen = (times_s <= MONDAY_S + 13 * 3600) | (times_s >= MONDAY_S + 16 * 3600)
    labels = {"model_name": HOSTILE, "namespace": "prod", "job": "vllm", "instance": "d"}
    return Pod(labels, BATCH, times_s[seen])


class Counters(Pod):
    """With no histograms, which would take long to backfill."""

    def series(self):
        kept = {f"vllm:{name}" for name in ("request_success_total", *self.others)}
        return (series for series in super().series() if series[0]["__name__"] in kept)


def overloaded_pod():
    """It serves 2 a second. For ten minutes 1 more is refused, and 0.5 more joins the queue."""
    times_s = scrapes(2, every_s=15)
    overload_s = np.clip(times_s - MONDAY_S - 3600, 0, 600)
    others = {"admission_rejections_total": overload_s, "num_requests_waiting": overload_s / 2}
    labels = {"model_name": "full", "namespace": "full", "job": "often", "instance": "e"}
    return Counters(labels, paced([2, 2]), times_s, others=others)


def long_pod():
    """Two weeks are 20,160 minutes. Weekends have half the traffic."""
    week = [rps / (10 if day < 5 else 20) for day in range(7) for rps in DAY]
    start_s = END_S - 15 * DAY_S
    labels = {"model_name": "old", "namespace": "long", "job": "vllm", "instance": "f"}
    return Counters(labels, paced(2 * week, start_s), scrapes(14 * 24, start_s=start_s))


def twice_scraped():
    labels = {"model_name": "twice", "namespace": "twice", "instance": "g"}
    return [Counters(labels | {"job": job}, paced([1, 1]), scrapes(2)) for job in ("x", "y")]


@pytest.fixture(scope="module")
def url(folder):
    pods = [*chat_pods(), batch_pod(), overloaded_pod(), long_pod(), *twice_scraped()]
    (folder / "history.txt").write_text(open_metrics(pods), encoding="utf-8")
    (folder / "empty.yml").write_text("{}")
    backfill = "tsdb create-blocks-from openmetrics --max-block-duration=1000h history.txt data"
    subprocess.run(
        [program("promtool"), *backfill.split()], cwd=folder, check=True, capture_output=True
    )
    address = f"127.0.0.1:{free_port()}"
    flags = "--config.file=empty.yml --storage.tsdb.retention.time=100y --log.level=error"
    flags += " --storage.tsdb.path=data"
    command = [program("prometheus"), *flags.split(), f"--web.listen-address={address}"]

    def is_ready():
        with suppress(OSError), urlopen(f"http://{address}/-/ready"):
            return True

    with subprocess.Popen(command, cwd=folder) as server:
        try:
            until(is_ready, pause_s=0.05)
            yield f"http://{address}"
        finally:
            server.kill()


def survey(url, namespace, since="1d", **options):
    match = {"namespace": namespace} | options.pop("match", {})
    return fleetplan.bands(prometheus=url, since=since, until=END_S, match=match, **options)


@pytest.fixture(scope="module")
def prod(url, folder):
    return survey(url, "prod", output=folder / "draft.yaml")


def test_rates_survive_a_reset_a_replaced_pod_and_the_sum_over_pods(prod):
    _, chat = prod.bands
    assert (chat.name, chat.model) == ("llama-3-1-8b-instruct", LLAMA)
    assert chat.requests == pytest.approx(len(CHAT.arrival_s), rel=0.005)
    assert chat.mean_rps == pytest.approx(np.mean(DAY), rel=0.005)
    assert 8 <= chat.peak_rps <= 8 * 1.1
    assert all(rate >= 0.99 * true for rate, true in zip(chat.profile.rates, DAY, strict=True))
    # Prometheus carries a pod that has gone on for one more scrape, beside its successor.
    assert chat.profile.rates[17] <= DAY[17] * 1.3
    assert chat.profile.rates[:7] == pytest.approx(DAY[:7], rel=0.1)
    assert (chat.mean_hit_rate, chat.prefix_hit_rate) == (pytest.approx(0.4, abs=0.005), 0.4)


def test_lengths_keep_the_true_means_and_cover_the_true_tails(prod):
    for band, traffic in zip(prod.bands, (BATCH, CHAT), strict=True):
        assert band.mean_input_tokens == pytest.approx(traffic.prompts.mean(), rel=0.005)
        pairs = (band.input_tokens, traffic.prompts), (band.output_tokens, traffic.replies)
        for drafted, true in pairs:
            assert 0.995 <= drafted.mean_tokens / true.mean() <= 1.1
            assert 1 <= drafted.p95 / np.quantile(true, 0.95) <= 2.5
            assert 1 <= drafted.p99 / np.quantile(true, 0.99) <= 2.5
            assert drafted.max >= true.max()


def test_a_gap_is_neither_idle_nor_a_burst(prod):
    batch, _ = prod.bands
    assert batch.counted_peak_rps == pytest.approx(3, rel=0.02)
    assert batch.profile.percents[14] == 100
    assert batch.profile.percents[20] < 25
    assert any("12% of the time has no data" in note for note in prod.notes)


def test_a_labels_value_stays_text_in_a_query_and_in_the_draft(url, prod):
    [band] = survey(url, "prod", match={"model_name": HOSTILE}).bands
    assert (band.labels, band.requests) == ({"model_name": HOSTILE}, prod.bands[0].requests)
    with pytest.raises(fleetplan.InputError, match="has no vllm:request_success_total"):
        survey(url, 'none"} or vllm:request_success_total{namespace="prod')
    scenario = fleetplan.load_scenario(prod.written[0])
    assert [band.name for band in scenario.bands] == [band.name for band in prod.bands]


def test_two_weeks_are_read_past_the_cap_on_points(url):
    [band] = survey(url, "long", since="15d").bands
    hours = np.reshape(band.profile.rates, (7, 24))
    assert hours[:, 11] == pytest.approx([0.8] * 5 + [0.4] * 2, rel=0.05)
    assert band.requests == pytest.approx(len(long_pod().traffic.arrival_s), rel=0.002)


def test_a_time_zone_moves_the_hours(url):
    [band] = survey(url, "prod", match={"model_name": LLAMA}, time_zone="Asia/Tokyo").bands
    assert np.argmax(band.profile.rates) in (11 + 9, 12 + 9)


def test_requests_that_were_refused_or_queued_are_demand(url):
    found = survey(url, "full")
    assert found.bands[0].peak_rps == pytest.approx(2 + 1 + 0.5, rel=0.02)
    assert any("4% of the requests were refused" in note for note in found.notes)


def test_a_server_that_two_jobs_scrape_is_pointed_out(url, prod):
    assert any("--match job=NAME" in note for note in survey(url, "twice").notes)
    assert not any("--match job=NAME" in note for note in prod.notes)
    assert survey(url, "twice", match={"job": "x"}).bands[0].peak_rps == pytest.approx(1, rel=0.02)


def test_a_label_splits_a_model(url):
    found = survey(url, "prod", match={"model_name": LLAMA}, by="instance")
    assert [band.labels["instance"] for band in found.bands] == ["a", "b", "c"]


def test_a_saved_range_query_gives_what_the_server_does(url, prod, tmp_path):
    form = {"query": f'{{namespace="prod", model_name="{LLAMA}"}}', "step": 60}
    form |= {"start": MONDAY_S, "end": END_S}
    with urlopen(f"{url}/api/v1/query_range?{urlencode(form)}") as response:
        (tmp_path / "saved.json").write_bytes(response.read())
    [saved], live = fleetplan.bands(tmp_path / "saved.json").bands, prod.bands[1]
    assert saved.requests == pytest.approx(live.requests, rel=0.005)
    assert saved.peak_rps == pytest.approx(live.peak_rps, rel=0.05)
    lengths = [band.input_tokens.model_dump(exclude_none=True) for band in (saved, live)]
    assert lengths[0] == pytest.approx(lengths[1], rel=0.02)
    assert saved.prefix_hit_rate == live.prefix_hit_rate


def test_a_time_with_no_metrics_is_named(url):
    with pytest.raises(fleetplan.InputError, match=r"has no vllm:.* to 2025-06-01 00:00 UTC"):
        fleetplan.bands(prometheus=url, until="2025-06-01")


def test_the_command_writes_a_draft_that_plans(cli, url):
    options = f"--since 1d --until 2026-01-06 --match model_name={LLAMA}".split()
    drafted = cli("bands", "--prometheus", f"{url}/graph", *options, "-o", "day.yaml")
    assert drafted.code == 0
    assert "Metrics cannot show these" in drafted.out
    assert url.removeprefix("http://") not in Path("day.yaml").read_text("utf-8")
    [shown] = json.loads(cli("bands", "--prometheus", url, *options, "--json").out)["bands"]
    plan = fleetplan.plan("day.yaml", ["tp=[1]", "engine.max_num_batched_tokens=2048"])
    [band] = plan.scenario.bands
    assert (plan.status, plan.scenario.model.name) == ("optimal", LLAMA)
    assert 1 <= band.peak_rps / shown["peak_rps"] < 1.01
    assert band.input_tokens.model_dump(exclude_none=True) == shown["input_tokens"]
    assert (len(band.profile), band.arrival_cv, band.prefix_hit_rate) == (24, 2, 0.4)
