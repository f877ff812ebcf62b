"""The means that one command plans with: solver, time, threads, cache and a progress report."""

import math
import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Event
from typing import TypeVar, get_args

from fleetplan.errors import InputError, Problem
from fleetplan.inputs.arguments import require_choice, require_count, require_number
from fleetplan.runtime.store import Store
from fleetplan_solvers.linear import Solver, SolverName, SolverUnavailableError

Job = TypeVar("Job")
Result = TypeVar("Result")

DEFAULT_TIME_LIMIT_S = 600.0
# This much of the time limit is kept for confirming the fleet, and for pricing other futures.
CHECKING_SHARE = 0.45
LONGEST_CHECKING_S = 45
SHORT_TIME_LIMIT_S = 60  # Within this, a first fleet is found the quickest way.
MOST_THREADS = 8  # each holds up to a million requests
MOST_THREADS_ASKED = 256  # more than a machine has cores
WIDEST_GAP = 0.5  # a larger figure is more likely a percentage


@dataclass(frozen=True)
class Options:
    """How to search. None of these changes what a plan means."""

    solver: SolverName = "highs"
    time_limit_s: float = DEFAULT_TIME_LIMIT_S
    """Wall time. A first fleet is always found and replayed, even if that takes longer."""
    gap: float | None = None
    """Stop this near to the lower bound. Left out: 0, and under 1% where a proof would be slow."""
    threads: int | None = None
    cache: bool = True
    on_progress: Callable[[str, float], None] | None = None
    """Called with what is being done, and the share of it that is done."""

    def __post_init__(self) -> None:
        require_choice("--solver", self.solver, get_args(SolverName))
        require_number("--time-limit", self.time_limit_s, 0)
        if self.gap is not None:
            require_number("--gap", self.gap, 0, WIDEST_GAP)
        if self.threads is not None:
            require_count("--threads", self.threads, 1, MOST_THREADS_ASKED)


class AbandonedError(Exception):
    """The command has ended, by Ctrl-C or by an error in another thread."""


@dataclass
class Runtime:
    options: Options
    store: Store
    workers: ThreadPoolExecutor
    deadline_s: float = math.inf
    """When the search stops. What is left of the time limit is for checking its answer."""
    ended: Event = field(default_factory=Event)
    standing: str | None = None
    """The best cost so far, in words."""
    _stage: str = ""
    _steps: int = 1
    _done: int = 0

    @property
    def is_out_of_time(self) -> bool:
        return time.monotonic() >= self.deadline_s

    @property
    def is_short_of_time(self) -> bool:
        return self.options.time_limit_s <= SHORT_TIME_LIMIT_S or self.is_out_of_time

    def solver(
        self, gap: float = 0.0, is_timed: bool = True, most_branches: int | None = None
    ) -> Solver:
        deadline_s = self.deadline_s if is_timed else math.inf
        return Solver(self.options.solver, deadline_s, gap, most_branches)

    def map(self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
        """The jobs run side by side. The work must not call `map`."""
        if self.ended.is_set():
            raise AbandonedError
        return list(self.workers.map(work, jobs))

    def begin(self, stage: str, steps: int) -> None:
        self._stage, self._steps, self._done = stage, max(steps, 1), -1
        self.advance()

    def advance(self) -> None:
        self._done += 1
        if self.options.on_progress:
            stage = f"{self._stage} ({self.standing})" if self.standing else self._stage
            self.options.on_progress(stage, min(self._done / self._steps, 1))


def deadline_from_now(options: Options) -> float:
    checking_s = min(CHECKING_SHARE * options.time_limit_s, LONGEST_CHECKING_S)
    return time.monotonic() + options.time_limit_s - checking_s


@contextmanager
def make_runtime(options: Options) -> Iterator[Runtime]:
    workers = ThreadPoolExecutor(options.threads or min(os.cpu_count() or 1, MOST_THREADS))
    runtime = Runtime(options, Store(options.cache), workers, deadline_from_now(options))
    try:
        yield runtime
    except SolverUnavailableError as error:
        fix = f"use --solver {'cbc' if options.solver == 'highs' else 'highs'}"
        raise InputError(Problem(str(error), field="--solver", fix=fix)) from None
    finally:
        runtime.ended.set()
        workers.shutdown(wait=False, cancel_futures=True)
        runtime.store.close()
