"""The cache of simulated results."""

import os
import pickle
import random
import signal
import sqlite3
import subprocess
import sys

import diskcache
import pytest

import fleetplan
from fleetplan.capacities import measurement
from fleetplan.runtime import store
from fleetplan.runtime.store import Store
from small_fleets import CHAT, small_scenario

WRITER = """
import itertools, sys
from fleetplan.runtime.store import Store
store = Store(True)
for n in itertools.count() if sys.argv[1] == "forever" else range(300):
    assert store.remember(n, lambda: [n] * 200) == [n] * 200
    if n == 50:
        print("writing", flush=True)
"""


@pytest.fixture(autouse=True)
def database(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "fleetplan" / "results" / "cache.db"


@pytest.fixture
def simulations(monkeypatch):
    calls, simulate = [], measurement.miss_ratio
    monkeypatch.setattr(measurement, "miss_ratio", lambda *a: calls.append(a) or simulate(*a))
    return calls


def remembered(key, value):
    opened = Store(True)
    try:
        return opened.remember(key, lambda: value)
    finally:
        opened.close()


def test_a_change_of_price_simulates_nothing_unless_the_cache_is_off(simulations):
    first = fleetplan.plan(small_scenario())
    simulations.clear()
    dearer = fleetplan.plan(small_scenario(), ["node_types.pair.price_per_gpu_hour=6"])
    assert dearer.cost.total == 2 * first.cost.total
    assert not simulations
    assert fleetplan.plan(small_scenario(), options=fleetplan.Options(cache=False)) == first
    assert simulations


@pytest.mark.parametrize(
    "change",
    [
        "bands.chat.name=talk",
        "bands.chat.slo.ttft_ms=250",
        "bands.chat.output_tokens=32",
        "bands.chat.arrival_cv=2",
        "bands.chat.prefix_hit_rate=0.5",
        "bands.chat.ttft_overhead_ms=100",
        "headroom.performance=0.3",
        "engine.max_num_seqs=2",
        "routing.policy=random",
        "node_types.pair.gpu=h100-nvl",
        "precisions=[fp16]",
    ],
)
def test_a_warm_cache_gives_what_no_cache_gives(change):
    scenario = small_scenario({"peak_rps": 50, "slo": CHAT["slo"]})
    before = fleetplan.plan(scenario)
    after = fleetplan.plan(scenario, [change])
    assert after.periods != before.periods
    assert after == fleetplan.plan(scenario, [change], fleetplan.Options(cache=False))


def test_the_number_of_threads_changes_nothing():
    scenario = small_scenario({}, {"name": "b", "input_tokens": 512}, precisions=["fp8", "fp16"])
    one, four = (
        fleetplan.plan(scenario, options=fleetplan.Options(threads=n, cache=False)) for n in (1, 4)
    )
    assert one == four


class Trap:
    def __reduce__(self):
        return pytest.fail, ("it was unpickled",)


@pytest.mark.parametrize(
    "damage",
    [
        ("value = '7'", ()),
        ("value = substr(value, 1, length(value) - 1)", ()),
        ("mode = ?, value = ?", (diskcache.core.MODE_PICKLE, pickle.dumps(Trap()))),
    ],
)
def test_a_damaged_entry_is_recomputed(database, damage):
    remembered("key", 1)
    assert remembered("key", 2) == 1
    with sqlite3.connect(database) as connection:
        connection.execute(f"UPDATE Cache SET {damage[0]}", damage[1])
    connection.close()
    assert [remembered("key", 3), remembered("key", 4)] == [3, 3]


def test_a_damaged_file_is_begun_again(database):
    remembered("key", 1)
    database.write_bytes(os.urandom(8192))
    assert remembered("key", 2) == 2
    assert remembered("key", 3) == 2


def test_the_cache_stays_within_its_size_and_the_oldest_entries_go_first(monkeypatch, database):
    monkeypatch.setattr(store, "MOST_BYTES", 200_000)
    noise, opened = random.Random(0), Store(True)
    for key in range(1000):
        opened.remember(key, lambda: noise.randbytes(1000).hex())
    opened.close()
    assert database.stat().st_size < 1.1 * store.MOST_BYTES
    assert (remembered(999, "new") != "new", remembered(0, "new")) == (True, "new")


def test_two_runs_at_once_and_a_kill_in_mid_write_leave_true_entries():
    killed, finished = (
        subprocess.Popen([sys.executable, "-c", WRITER, length], stdout=subprocess.PIPE)
        for length in ("forever", "briefly")
    )
    with killed, finished:
        killed.stdout.readline()
        killed.send_signal(signal.SIGKILL)
        assert finished.wait() == 0
    assert remembered(40, "lost") == [40] * 200
