"""The progress that a command shows on standard error while it simulates."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from threading import Event, Thread
from typing import TYPE_CHECKING, Any

import typer

from fleetplan.errors import printable

if TYPE_CHECKING:
    from fleetplan.runtime.resources import Options

SECONDS_BETWEEN_LINES = 10
COMPILING = "Compiling the simulator, which takes about half a minute. Later runs skip this."

ShowProgress = Callable[[str, float], None]


@contextmanager
def searching(no_cache: bool = False, **given: Any) -> Iterator["Options"]:
    """Yields the `Options` of a search, and shows its progress until the block ends."""
    from fleetplan.runtime.resources import Options

    progress = _progress_bar() if sys.stderr.isatty() else _progress_lines()
    with progress as show, announcing_compilation():
        stated = {key: value for key, value in given.items() if value is not None}
        yield Options(cache=not no_cache, on_progress=show, **stated)


@contextmanager
def _progress_bar() -> Iterator[ShowProgress]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=None)
        # Rich stops the clock of a task that is complete.
        yield lambda stage, done: bar.update(task, description=stage, total=1.001, completed=done)


@contextmanager
def _progress_lines() -> Iterator[ShowProgress]:
    """A pipe or a file gets a line now and then, and none for quick work."""
    start_s, ended, latest = time.monotonic(), Event(), deque(["Starting"], maxlen=1)

    def report() -> None:
        while not ended.wait(SECONDS_BETWEEN_LINES):
            typer.echo(f"{time.monotonic() - start_s:.0f} s: {printable(latest[0])}", err=True)

    Thread(target=report, daemon=True).start()
    try:
        yield lambda stage, done: latest.append(f"{stage}: {done:.0%}")
    finally:
        ended.set()


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Says once why the run is slow, if numba finds no machine code from an earlier one."""
    from numba.core import event

    announce = cache(lambda: typer.echo(COMPILING, err=True))

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            announce()

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
