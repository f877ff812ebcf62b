"""What is kept of a log's requests as they go by: counts, worst windows and a random few."""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np

from fleetplan.simulation.kernel.state import BIN_TOPS_S, RAW_REQUEST, REQUEST, Floats, Records
from fleetplan.simulation.runs import Run
from fleetplan.simulation.sample import FATES, Sample, sum_fates
from fleetplan.simulation.streams import Load
from fleetplan.simulation.tally import Limit, limits_of, window_s
from fleetplan.simulation.worst_window import Readings, WorstWindow
from fleetplan.units import MS_PER_S, SECONDS_PER_MINUTE

ALLOWED_MISSES_IN_A_WINDOW = 10  # With fewer, one or two stray requests would size the fleet.
LEAST_REQUESTS_IN_A_MINUTE = 10  # A quieter minute is lengthened until it has these.
GAP_VALUES_MS = np.append(BIN_TOPS_S[:-1] * MS_PER_S, np.inf)


class Logbook:
    def __init__(self, load: Load, kept_share: float, keeps_minutes: bool) -> None:
        self._load, self._kept_share, self._random = load, kept_share, np.random.default_rng(0)
        self.kept: list[Records] = []
        self.fates = np.zeros(len(load), FATES)
        self._service_s = np.zeros(len(load))
        self._gaps: dict[tuple[int, Limit], list[Readings]] = defaultdict(list)
        self.windows = {
            (band, limit): WorstWindow(limit, window_s(stream.band), least_in_a_window(limit))
            for band, (stream, _) in enumerate(load)
            for limit in limits_of(stream.band)
        }
        self.minutes = {
            (band, limit): WorstWindow(limit, SECONDS_PER_MINUTE, LEAST_REQUESTS_IN_A_MINUTE)
            for band, limit in self.windows
            if keeps_minutes
        }

    @property
    def lifetime_s(self) -> float:
        """How long the slowest band's requests run on average. Endless until one has ended."""
        served = self.fates["sent"] - self.fates["refused"]
        if not self.fates["sent"].any():
            return math.inf
        return float((self._service_s / np.maximum(served, 1)).max())

    def add(self, run: Run) -> None:
        """Take in requests that have ended, in order of arrival."""
        requests = run.requests.view(RAW_REQUEST)
        self.kept.append(requests[self._random.random(len(requests)) < self._kept_share])
        bands = run.requests["band"].copy()
        for band in range(len(self._load)):
            of_band = (
                requests if len(self._load) == 1 else requests.take(np.flatnonzero(bands == band))
            )
            self._add_band(band, replace(run, requests=of_band.view(REQUEST)))

    def _add_band(self, band: int, run: Run) -> None:
        sample = Sample(self._load[band : band + 1], (run,))
        self.fates[band] = sum_fates([self.fates[band : band + 1], sample.fates])[0]
        finished_s, seconds = sample.column("finished_s"), np.floor(run.requests["arrival_s"])
        served = np.isfinite(finished_s)
        self._service_s[band] += (finished_s[served] - run.requests["admitted_s"][served]).sum()
        for limit in dict.fromkeys(limits_of(self._load[band][0].band)):
            if limit.metric != "itl_ms":
                has_value = ~np.isnan(values := sample.values(0, limit.metric))
                ones = np.ones(np.count_nonzero(has_value))
                self._judge(band, Readings(limit, seconds[has_value], values[has_value], ones))
            elif steps := self._gaps.pop((band, limit), None):
                self._judge(band, Readings.joined(steps))

    def add_gaps(self, time_s: float, refused: Records, gaps: Floats) -> None:
        """A refused request misses all of its gaps."""
        if not len(gaps):
            return
        gaps[:, -1] += np.bincount(refused["band"], refused["output_tokens"] - 1, len(gaps))
        for band, limit in self.windows:
            if limit.metric == "itl_ms":
                bins = np.flatnonzero(gaps[band])
                seconds = np.full(len(bins), np.floor(time_s))
                readings = Readings(limit, seconds, GAP_VALUES_MS[bins], gaps[band, bins])
                self._gaps[band, limit].append(readings)

    def _judge(self, band: int, readings: Readings) -> None:
        self.windows[band, readings.limit].add(readings)
        if self.minutes:
            self.minutes[band, readings.limit].add(readings)


def least_in_a_window(limit: Limit) -> float:
    return round(ALLOWED_MISSES_IN_A_WINDOW / limit.allowance, 6) if limit.allowance else 1
