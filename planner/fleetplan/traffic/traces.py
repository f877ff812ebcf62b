"""The logged requests of a band. Importing this loads numpy and Arrow."""

import hashlib
import os
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from fleetplan.errors import InputError, Problem
from fleetplan.inputs.refusal import raise_problems
from fleetplan.inputs.text import open_binary
from fleetplan.scenario.bands import Band
from fleetplan.scenario.schema import Scenario
from fleetplan.scenario.trace_source import Edges, LogOptions, TraceFacts, TraceSource
from fleetplan.traffic.prefixes import nothing_to_follow
from fleetplan.traffic.reader import Log, read_log
from fleetplan.traffic.rows import Mask
from fleetplan.traffic.trace import CHUNK_REQUESTS, CLOCK_DECIMALS, Requests, Trace, busiest_minute


@dataclass(frozen=True)
class _LogFile:
    """What a reading depends on. It is the same however its path is spelled."""

    path: Path = field(compare=False)
    sha256: str
    options: LogOptions
    name: str
    follows_prefixes: bool


def band_trace(band: Band) -> Trace:
    assert band.trace and band.trace.facts, f"{band.name} has no trace"
    path = Path(band.trace.file)
    if not os.path.exists(path):  # noqa: PTH110 (pathlib raises on another user's folder)
        fix = f"put it beside plan.json, or name it with --set bands.{band.name}.trace=FILE"
        raise InputError(Problem("is no longer there", str(path), fix=fix))
    trace = _trace(_checked_file(band, path), band.edges)
    if band.profile:
        # Profiles say how bands coincide. The log's own clock would lower a quiet band twice.
        trace = replace(trace, clock=f"{trace.clock} {band.week_shares}")
    # A stored plan's rates are multiples of the peak as it was read then. A reader that now counts
    # more requests must not thin them away.
    return replace(trace, peak_rps=band.trace.facts.peak_rps)


def with_facts(band: Band, path: Path) -> TraceSource:
    assert band.trace
    trace = _trace(file := _checked_file(band, path), band.edges)
    sums = [(chunk.input_tokens.sum(), chunk.output_tokens.sum()) for chunk in trace.chunks()]
    inputs, outputs = np.sum(sums, axis=0)
    facts = TraceFacts(
        requests=len(trace),
        peak_rps=trace.peak_rps,
        mean_rps=min(len(trace) / trace.span_s, trace.peak_rps),
        mean_input_tokens=float(inputs / len(trace)),
        mean_output_tokens=float(outputs / len(trace)),
        notes=trace.notes,
        shows_prefixes=_log(file, band.edges.column if band.edges else None).shows_prefixes,
    )
    found = {"file": str(path.resolve()), "sha256": file.sha256, "facts": facts}
    return band.trace.model_copy(update=found)


def split_by_edges(
    path: Path, scenario: Scenario, options: LogOptions | None = None
) -> dict[str, Trace]:
    """Each request goes to the first band whose edges hold; a band that gets none is left out.

    One band may have no edges: it takes the rest.
    """
    bands = sorted(scenario.bands, key=lambda band: band.edges is None)
    columns = {band.edges.column for band in bands if band.edges and band.edges.column}
    raise_problems(_edge_problems(bands, columns))
    sha256 = checksum(path)
    known_options = {band.trace.sha256: band.trace.options for band in bands if band.trace}
    if sha256 not in known_options:  # The scenario's own logs would double the memory taken.
        _trace.cache_clear()
        _log.cache_clear()
    options = options or known_options.get(sha256, LogOptions())
    file = _LogFile(path, sha256, options, path.name, any(b.simulates_cache for b in bands))
    log = _log(file, next(iter(columns), None))
    left, traces = np.ones(len(log.arrival_s), bool), {}
    for band in bands:
        if (inside := left & within(log, band.edges)).any():
            traces[band.name], left = trace_of(log, inside, sha256), left & ~inside
    if left.any():
        first = int(np.argmax(left))
        message = (
            f"{left.sum():,} requests are inside no band's edges, such as one of "
            f"{log.input_tokens[first]:,} input and {log.output_tokens[first]:,} output tokens"
        )
        raise InputError(Problem(message, str(path), fix="widen the edges, or add a band for them"))
    idle = [f"{path.name} has no requests for {b.name}" for b in bands if b.name not in traces]
    return {name: replace(trace, notes=(*trace.notes, *idle)) for name, trace in traces.items()}


def within(log: Log, edges: Edges | None) -> Mask:
    inside = np.ones(len(log.arrival_s), bool)
    if edges is None:
        return inside
    for tokens, low, high in (
        (log.input_tokens, edges.min_input_tokens, edges.max_input_tokens),
        (log.output_tokens, edges.min_output_tokens, edges.max_output_tokens),
    ):
        if low is not None:
            inside &= tokens >= low
        if high is not None:
            inside &= tokens <= high
    if edges.value is not None:
        label = edges.value.casefold()
        inside &= log.label_codes == (log.labels.index(label) if label in log.labels else -1)
    return inside


def checksum(path: Path) -> str:
    with open_binary(path) as file:
        if not path.is_file():
            raise InputError(Problem("is not a regular file", str(path), fix="save it to one"))
        return hashlib.file_digest(file, "sha256").hexdigest()


def _checked_file(band: Band, path: Path) -> _LogFile:
    source = band.trace
    assert source
    status = path.stat() if path.is_file() else None
    sha256 = _remembered_checksum(path, status and (status.st_ctime_ns, status.st_size))
    if source.sha256 not in (None, sha256):
        fix = "put the original back, or plan again from the scenario file"
        raise InputError(Problem("has changed: its checksum differs", str(path), fix=fix))
    return _LogFile(path, sha256, source.options, path.name, band.simulates_cache)


@lru_cache(maxsize=128)
def _remembered_checksum(path: Path, version: object) -> str:
    return checksum(path)


@lru_cache(maxsize=2)
def _log(file: _LogFile, label_column: str | None) -> Log:
    log = read_log(file.path, file.options, label_column, follows_prefixes=file.follows_prefixes)
    if file.follows_prefixes and not log.tree:
        raise nothing_to_follow(str(file.path), bool(log.cached_tokens.any()))
    return log


@lru_cache(maxsize=128)
def _trace(file: _LogFile, edges: Edges | None) -> Trace:
    log = _log(file, edges.column if edges else None)
    if not (inside := within(log, edges)).any():
        message, fix = "has no request inside the band's edges", "widen them, or remove the band"
        raise InputError(Problem(message, str(file.path), fix=fix))
    return trace_of(log, inside, file.sha256)


def trace_of(log: Log, inside: Mask, sha256: str) -> Trace:
    start_s = float(log.arrival_s[0])
    peak_start_s, peak_rps = busiest_minute(
        log.arrival_s if inside.all() else log.arrival_s[inside], log.span_s
    )
    firsts = range(0, len(inside), CHUNK_REQUESTS)
    rows = [(n + np.flatnonzero(inside[n : n + CHUNK_REQUESTS])).astype(np.int32) for n in firsts]
    return Trace(
        log=Requests(log.arrival_s, log.input_tokens, log.output_tokens),
        rows=np.concatenate(rows),
        start_s=start_s,
        span_s=log.span_s,
        peak_rps=peak_rps,
        peak_start_s=round(peak_start_s - start_s, CLOCK_DECIMALS),
        clock="utc" if log.is_dated else sha256,
        notes=log.notes,
        tree=log.tree,
    )


def _edge_problems(bands: list[Band], columns: set[str]) -> list[Problem]:
    problems = []
    if len(open_ended := [band.name for band in bands if band.edges is None]) > 1:
        message = f"{', '.join(open_ended)} have no edges, so a log cannot be split between them"
        fix = (
            f"give them edges, as in --set 'bands.{open_ended[0]}.edges={{max_input_tokens: 2048}}'"
        )
        problems.append(Problem(message, field="bands", fix=fix))
    if len(columns) > 1:
        message = f"the edges name several columns: {', '.join(sorted(columns))}"
        problems.append(Problem(message, field="bands", fix="split by one column"))
    return problems
