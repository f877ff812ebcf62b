"""A scenario's traffic as streams, and the load of each quarter."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import pairwise

from fleetplan.catalog import Model
from fleetplan.scenario import Band, Period, Scenario
from fleetplan.scenario.levels import as_fed, deadlines_of
from fleetplan.scenario.users import UserCycle
from fleetplan.simulation.kernel.server import UNLIMITED
from fleetplan.simulation.streams import Load, Stream
from fleetplan.simulation.tally import window_s
from fleetplan.simulation.user_streams import UserStream
from fleetplan.traffic.excerpts import Excerpts
from fleetplan.traffic.trace import Trace

LEAST_PART = 0.001  # of a band's requests; a smaller part is not worth a route of its own
LEAST_AMOUNT = 1e-6  # a request in 12 days; any rarer, and a run's clock loses its milliseconds


class Traffic:
    """Makes each stream once, so that streams can be compared by identity."""

    def __init__(
        self,
        scenario: Scenario,
        log: Mapping[str, Trace] | None = None,
        excerpts: Excerpts | None = None,
    ) -> None:
        """`log` is replayed as recorded, in place of the bands' own traffic.

        Without `excerpts`, the busiest windows of long logs are chosen when they are first needed.
        """
        self.scenario, self._log, self._given_excerpts = scenario, log, excerpts
        self._bands = {band.name: band for band in scenario.bands}
        for name, hours in deadlines_of(scenario).items():
            self._bands[name] = as_fed(self._bands[name], hours)
        self._streams: dict[object, Stream] = {}

    def with_windows(self, windows: Iterable[tuple[str, tuple[float, float]]]) -> "Traffic | None":
        """With these parts of bands' logs in the search too. None if they are already."""
        excerpts = self._excerpts.joined_by(windows)
        return Traffic(self.scenario, self._log, excerpts) if excerpts else None

    def model_of(self, band: Band) -> Model:
        return self.scenario.model_of(band)

    def load(self, period: Period, by_length: bool = False) -> Load:
        """The streams that have demand, by model and then from the shortest prompts up."""
        streams = [
            stream
            for name in self._bands
            if self.peak_rps(period, name)
            for stream in (self._parts(period, name) if by_length else [self.stream(period, name)])
        ]
        return self.in_order((stream, self.amount(period, stream)) for stream in streams)

    def in_order(self, load: Iterable[tuple[Stream, float]]) -> Load:
        """Neither names nor the file's order count, since a stream's place gives it its seed."""

        def key(pair: tuple[Stream, float]) -> tuple[str, float, float, str]:
            whole, amount = pair[0].unabridged, pair[1]
            model = self.model_of(whole.band).name
            return model, whole.mean_input_tokens, whole.mean_rps * amount, whole.shape

        return tuple(sorted(load, key=key))

    def stream(
        self, period: Period, band: str, input_range: tuple[int, int] | None = None
    ) -> Stream:
        scales = (1.0, 1.0) if self._log else (period.input_scale[band], period.output_scale[band])
        key = band, *scales, input_range, None if self._log else period.cycles.get(band)
        # Threads that both make a stream must come away with the same one.
        return self._streams.get(key) or self._streams.setdefault(key, self._new_stream(*key))

    def peak_rps(self, period: Period, band: str) -> float:
        if self._log is None:
            return period.peak_rps[band]
        return self._log[band].peak_rps if band in self._log else 0.0

    def amount(self, period: Period, stream: Stream) -> float:
        """The stream's multiple of its unit rate in this quarter, with the demand headroom."""
        multiple = self.peak_rps(period, stream.band.name) / stream.unit_rps
        return max(round(multiple, 12), LEAST_AMOUNT) * (1 + self.scenario.headroom.demand)

    def _parts(self, period: Period, band: str) -> Iterator[Stream]:
        whole = self.stream(period, band)
        if isinstance(whole, UserStream):  # A user's requests all go to one pool.
            yield whole
            return
        prompts = whole.typical["prompt_tokens"]
        cuts, below = [], 0.0
        for edge in sorted(self.scenario.routing.split_at_input_tokens):
            share = float((prompts <= edge).mean())
            if below + LEAST_PART <= share <= 1 - LEAST_PART:
                cuts.append(edge)
                below = share
        if not cuts:
            yield whole
            return
        for least, most in pairwise([0, *cuts, UNLIMITED]):
            yield self.stream(period, band, (least + 1, most))

    def _new_stream(
        self,
        name: str,
        input_scale: float,
        output_scale: float,
        part: tuple[int, int] | None,
        cycle: UserCycle | None,
    ) -> Stream:
        whole = self._excerpts.traces.get(name)
        if not whole and (cycle or self._bands[name].session):
            return UserStream(self._bands[name], None, input_scale, output_scale, cycle=cycle)
        if excerpt := self._excerpts.of(name):
            return Stream(self._bands[name], excerpt, input_scale, output_scale, part, whole)
        return Stream(self._bands[name], whole, input_scale, output_scale, part)

    @cached_property
    def _excerpts(self) -> Excerpts:
        if self._given_excerpts:
            return self._given_excerpts
        traces = dict(self._log or {})
        if not traces and (logged := [band for band in self.scenario.bands if band.trace]):
            from fleetplan.traffic.traces import band_trace  # Arrow is slow to import.

            traces = {band.name: band_trace(band) for band in logged}
        return Excerpts.choose(traces, {name: window_s(self._bands[name]) for name in traces})
