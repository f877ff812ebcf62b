"""Times fleetplan beside aiconfigurator and aisimulate, and prints a Markdown table.

Every figure is of a whole process. Plans start from an empty cache of results, with the simulator
already compiled.
"""

import argparse
import json
import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import yaml

import large_log
import peers
from measuring import FLEETPLAN, ROOT, Usage, measure, print_table

Row = tuple[str, ...]

ROWS = (
    *("simulate", "reference", "reprice", "size", "log"),
    *("sessions", "day", "deepseek", "large", "tenfold"),
    *("many_bands", "many_quarters", "many_rows", "startup"),
)
HEADER = ("Work", "CPU, s", "Wall, s", "Peak memory, MB", "Result", "Target", "Met")
REFERENCE, LARGE = (ROOT / "scenarios" / name for name in ("reference.yaml", "large.yaml"))
# It reads a public trace, so it is kept beside the checkout with the data.
SCALED_LOG = ROOT.parent / "shared" / "cases" / "slow" / "scaled-log.yaml"
TRAFFIC_CASES = ROOT.parent / "shared" / "cases" / "traffic"
TRAFFIC = 1000, 200, 7.5  # tokens in, tokens out, requests a second
# A rate is taken between a short run and a long one, so that neither tool's start counts.
OUR_REQUESTS, PEER_REQUESTS = (2**15, 2**24), (1000, 50_000)
SIZE_FLAGS = "--rps", 40, "--input-tokens", "2k", "--output-tokens", 300, "--ttft-ms", "1s"
PROFILES = {  # made up: two bands follow office hours, and the third runs mostly at night
    "chat": [3, 2, 2, 2, 2, 3, 5, 7, 9, 10, 10, 9, 8, 9, 10, 10, 9, 8, 7, 6, 6, 5, 4, 3],
    "rag": [2, 2, 1, 1, 1, 1, 2, 4, 7, 9, 10, 10, 8, 9, 10, 9, 8, 6, 4, 3, 3, 3, 2, 2],
    "documents": [8, 9, 10, 10, 9, 7, 5, 3, 3, 3, 3, 3, 3, 3, 3, 3, 4, 4, 5, 5, 6, 6, 7, 8],
}
HOURLY_OFFER = "{name: burst, kind: rent, billing: hourly, price_per_gpu_hour: 4.2}"
USUAL_LOG_ROWS, LOG_RPS = 500_000, 8  # about 17 hours
LOG_BAND = "{{name: logged, trace: '{}', slo: {{percentile: 95, ttft_ms: 5s, tpot_ms: 80}}}}"
TENFOLD_LIMIT_S = 600  # fleetplan's own default
MOST_MB = 2000  # for any plan
STARTS = 5  # of which the median is given


class Bench:
    def __init__(self, folder: Path, with_peers: bool, threads: int | None) -> None:
        self.folder, self.with_peers = folder, with_peers
        self.flags = ["--threads", threads] if threads else []
        self.bands = yaml.safe_load(REFERENCE.read_text())["bands"]

    def simulate(self) -> Iterator[Row]:
        peer_rate = None
        if self.with_peers:
            peer_short, peer = (self._peer_simulation(count) for count in PEER_REQUESTS)
            peer_rate = _rate(PEER_REQUESTS, peer_short, peer)
            work = f"aisimulate: {PEER_REQUESTS[1]:,} requests"
            yield _row(work, peer, f"{peer_rate:,.0f} requests a CPU-second")
        for policy in ("", "session-hash", "cache-aware"):
            what, least_ratio = (
                (f"turns with caches, `{policy}`", 100) if policy else ("requests", 200)
            )
            short, long = (self._our_simulation(count, policy) for count in OUR_REQUESTS)
            rate = _rate(OUR_REQUESTS, short, long)
            result, is_met = f"{rate:,.0f} requests a CPU-second", None
            if peer_rate:
                result += f": {rate / peer_rate:.0f} times"
                is_met = rate >= least_ratio * peer_rate
            work = f"Simulate {OUR_REQUESTS[1]:,} {what}"
            yield _row(work, long, result, f"{least_ratio} times", is_met)

    def reference(self) -> Iterator[Row]:
        if self.with_peers:
            yield _row("aiconfigurator: one quarter, two precisions, one node type", self._peer, "")
        yield self._beside_the_peer("Plan `reference.yaml`", self._cold_reference, 0.3, 0)

    def reprice(self) -> Iterator[Row]:
        assert self._cold_reference  # It fills the cache.
        again = self._plan(REFERENCE, "node_types.hgx.price_per_gpu_hour=3.30", is_cold=False)
        yield self._beside_the_peer("Again, with one price 10% up", again, 0.04, 0)

    def size(self) -> Iterator[Row]:
        self._forget_results()
        command = FLEETPLAN, "size", "llama 3.3 70b", *SIZE_FLAGS, "--json"
        ours = measure(*command, *self.flags, XDG_CACHE_HOME=self._compiled)
        yield self._beside_the_peer("`size`: one line, two precisions", ours, 0.1, 0)

    def log(self) -> Iterator[Row]:
        if SCALED_LOG.exists():
            work = "Plan three bands from a log, scaled 14 times"
            yield self._beside_the_peer(work, self._plan(SCALED_LOG), 0.6, 0.01)

    def sessions(self) -> Iterator[Row]:
        if TRAFFIC_CASES.exists():
            agents, mooncake = TRAFFIC_CASES / "agents.yaml", TRAFFIC_CASES / "mooncake.yaml"
            yield self._beside_the_peer("Plan 300 users", self._plan(agents), 0.6, 0)
            yield self._beside_the_peer("Plan Mooncake's log", self._plan(mooncake), 0.6, 0)
            cached = self._plan(mooncake, "bands.all.prefix_hit_rate=auto")
            yield self._beside_the_peer("The same, with its cache simulated", cached, 0.6, 0)
        ours = self._plan(ROOT / "scenarios" / "agents.yaml")
        yield self._beside_the_peer("Plan `agents.yaml`, with sessions", ours, 0.6, 0)

    def day(self) -> Iterator[Row]:
        usual = self._cold_reference
        profiles = (f"bands.{name}.profile={rates}" for name, rates in PROFILES.items())
        ours = self._plan(REFERENCE, *profiles, f"node_types.hgx.offers=[{HOURLY_OFFER}]")
        time = ours.cpu_s / usual.cpu_s
        result = f"{time:.2f} times the CPU time, {_gap_words(ours)}"
        work = "The reference with profiles and an hourly offer"
        yield _row(work, ours, result, "3 times", time <= 3)

    def deepseek(self) -> Iterator[Row]:
        scenario = ROOT / "scenarios" / "deepseek.yaml"
        self._plan(scenario)  # It compiles the simulator for data-parallel ranks.
        ours = self._plan(scenario)
        yield self._beside_the_peer("Plan `deepseek.yaml`, across nodes", ours, 0.5, 0)

    def large(self) -> Iterator[Row]:
        yield self._beside_the_peer("Plan `large.yaml`", self._plan(LARGE), 2.5, 0.01)

    def tenfold(self) -> Iterator[Row]:
        usual = self._cold_reference
        rates = (f"bands.{band['name']}.peak_rps={10 * band['peak_rps']}" for band in self.bands)
        ours = self._plan(REFERENCE, *rates)
        time, memory = ours.cpu_s / usual.cpu_s, ours.peak_mb / usual.peak_mb
        result = f"{time:.2f} times the CPU time, {memory:.2f} the memory, {_gap_words(ours)}"
        work = "The reference with ten times the demand"
        yield _row(work, ours, result, "2 times", max(time, memory) <= 2)

    def many_bands(self) -> Iterator[Row]:
        """Each band becomes ten, with a tenth of its rate and prompts of 55 to 100% of its own."""
        bands = [
            band
            | {
                "name": f"{band['name']}-{part}",
                "peak_rps": band["peak_rps"] / 10,
                "input_tokens": round(band["input_tokens"] * (1 - part / 20)),
            }
            for band in self.bands
            for part in range(10)
        ]
        work = f"The reference with {len(bands)} bands"
        yield self._ten_times(work, self._cold_reference, f"bands={json.dumps(bands)}")

    def many_quarters(self) -> Iterator[Row]:
        """Demand grows as far as in the reference, by smaller steps."""
        forecast = yaml.safe_load(REFERENCE.read_text())["forecast"]
        quarters = 10 * forecast["quarters"]
        step = (1 + forecast["growth_per_quarter"]) ** ((forecast["quarters"] - 1) / (quarters - 1))
        changes = f"forecast.quarters={quarters}", f"forecast.growth_per_quarter={step - 1:.6f}"
        work = f"The reference with {quarters} quarters"
        yield self._ten_times(work, self._cold_reference, *changes)

    def many_rows(self) -> Iterator[Row]:
        """The longer log has the same rate, so it needs much the same fleet."""
        usual = self._plan(REFERENCE, *self._from_log(USUAL_LOG_ROWS))
        yield _row(f"One quarter from a log of {USUAL_LOG_ROWS:,} rows", usual, _gap_words(usual))
        rows = 10 * USUAL_LOG_ROWS
        yield self._ten_times(f"The same with {rows:,} rows", usual, *self._from_log(rows))

    def startup(self) -> Iterator[Row]:
        bad = self.folder / "bad.yaml"
        bad.write_text(REFERENCE.read_text().replace("peak_rps", "peek_rps"))
        for work, words, code in (
            ("`--help`", ["--help"], 0),
            ("A scenario error", ["plan", bad], 2),
        ):
            runs = (measure(FLEETPLAN, *words, exit_code=code) for _ in range(STARTS))
            median = sorted(runs, key=lambda usage: usage.wall_s)[STARTS // 2]
            yield _row(work, median, "", "0.5 s", median.wall_s < 0.5)

    def _beside_the_peer(self, work: str, ours: Usage, most_ratio: float, most_gap: float) -> Row:
        result, is_met = _gap_words(ours), None
        if self.with_peers:
            ratio = ours.cpu_s / self._peer.cpu_s
            result = f"{ratio:.2f} of its CPU time, {result}"
            is_met = ratio <= most_ratio and _gap(ours) <= most_gap and ours.peak_mb <= MOST_MB
        return _row(work, ours, result, f"{most_ratio}, gap {most_gap:.0%}", is_met)

    def _ten_times(self, work: str, usual: Usage, *overrides: str) -> Row:
        ours = self._plan(REFERENCE, *overrides, flags=("--time-limit", TENFOLD_LIMIT_S))
        time, memory = ours.cpu_s / usual.cpu_s, ours.peak_mb / usual.peak_mb
        result = f"{time:.2f} times the CPU time, {memory:.2f} the memory, {_gap_words(ours)}"
        if ours.wall_s >= TENFOLD_LIMIT_S:
            result += f"; it ran to its time limit of {TENFOLD_LIMIT_S} s"
        return _row(work, ours, result)

    def _from_log(self, rows: int) -> tuple[str, ...]:
        """Overrides that leave one quarter, and one band from a generated log."""
        path = self.folder / f"log-{rows}.csv"
        large_log.write(path, rows, span_s=rows / LOG_RPS)
        return f"bands=[{LOG_BAND.format(path)}]", "forecast.quarters=1"

    @cached_property
    def _peer(self) -> Usage:
        return peers.recommend(self.bands)

    @cached_property
    def _cold_reference(self) -> Usage:
        return self._plan(REFERENCE)

    @cached_property
    def _compiled(self) -> Path:
        """A cache that holds the simulator's machine code."""
        job = Path(__file__).with_name("simulator_job.py")
        for policy in ("", "session-hash"):
            measure(sys.executable, job, *TRAFFIC, 1, policy, XDG_CACHE_HOME=self.folder / "cache")
        return self.folder / "cache"

    def _forget_results(self) -> None:
        shutil.rmtree(self._compiled / "fleetplan" / "results", ignore_errors=True)

    def _plan(
        self, scenario: Path, *overrides: str, is_cold: bool = True, flags: Sequence[object] = ()
    ) -> Usage:
        if is_cold:
            self._forget_results()
        settings = [word for override in overrides for word in ("--set", override)]
        command = FLEETPLAN, "plan", scenario, "--json", "-o", self.folder / "plan", *flags
        return measure(*command, *settings, *self.flags, XDG_CACHE_HOME=self._compiled)

    def _our_simulation(self, requests: int, policy: str) -> Usage:
        job = Path(__file__).with_name("simulator_job.py")
        return measure(
            sys.executable, job, *TRAFFIC, requests, policy, XDG_CACHE_HOME=self._compiled
        )

    def _peer_simulation(self, requests: int) -> Usage:
        worker = {"parallelism": {"tensor": 4}}
        return peers.simulate(self.folder, "fp16", worker, peers.poisson(*TRAFFIC, requests))


def _rate(requests: tuple[int, int], short: Usage, long: Usage) -> float:
    return (requests[1] - requests[0]) / (long.cpu_s - short.cpu_s)


def _gap(plan: Usage) -> float:
    return float(json.loads(plan.output)["cost"]["gap"])


def _gap_words(plan: Usage) -> str:
    return f"gap {gap:.2%}" if (gap := _gap(plan)) else "gap 0"


def _row(work: str, usage: Usage, result: str, target: str = "", is_met: bool | None = None) -> Row:
    times = (f"{s:.{1 if s >= 1 else 2}f}" for s in (usage.cpu_s, usage.wall_s))
    met = {True: "yes", False: "**no**", None: ""}[is_met]
    return work, *times, f"{usage.peak_mb:,.0f}", result, target, met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--no-peers", action="store_true", help="time fleetplan alone")
    parser.add_argument("--threads", type=int, help="for fleetplan; all cores if left out")
    arguments = parser.parse_args()
    with_peers = not arguments.no_peers
    machine = f"{os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}"
    print(f"{machine}, {peers.versions() if with_peers else 'no peers'}\n")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), with_peers, arguments.threads)
        # In this order, `reprice` finds the reference's results still in the cache.
        chosen = (getattr(bench, name) for name in ROWS if name in arguments.rows)
        print_table(HEADER, (row for rows in chosen for row in rows()))


if __name__ == "__main__":
    main()
