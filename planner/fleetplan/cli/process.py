"""Running a command, and turning the way it ends into a message and an exit code."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from threading import Thread

import typer

from fleetplan.cli.output import EXIT_BAD_INPUT, EXIT_FAULT, EXIT_INTERRUPTED
from fleetplan.cli.streams import prepare_streams
from fleetplan.errors import InputError
from fleetplan.files import WRITING

SHOW_CURSOR = "\x1b[?25h"  # a progress bar hides it
STDERR = 2  # its file descriptor
POLL_S = 0.2  # on Windows, only a wait that times out notices Ctrl-C
OBJECTS_BETWEEN_COLLECTIONS = 50_000  # Python's own is 700
SWITCH_INTERVAL_S = 0.0002  # Python's own 5 ms keeps a simulating thread waiting after each run


def run(command: Callable[[], object]) -> None:
    _collect_garbage_seldom()
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    prepare_streams()
    try:
        _run_interruptibly(command)
    except InputError as error:
        for problem in error.problems:
            typer.echo(f"error: {problem}", err=True)
        sys.exit(EXIT_BAD_INPUT)
    except Exception as error:
        if os.environ.get("FLEETPLAN_DEBUG"):
            raise
        typer.echo(f"fleetplan has a fault: {error!r}. FLEETPLAN_DEBUG=1 shows where.", err=True)
        sys.exit(EXIT_FAULT)


def _collect_garbage_seldom() -> None:
    """Collecting while modules load, and again at exit, is a third of a short command's time."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


def _run_interruptibly(command: Callable[[], object]) -> None:
    """Solvers and compiled code ignore Ctrl-C, so they work in a thread and this one waits."""
    outcome: Future[object] = Future()

    def work() -> None:
        try:
            outcome.set_result(command())
        except BaseException as error:
            outcome.set_exception(error)

    worker = Thread(target=work, daemon=True)
    usual = signal.getsignal(signal.SIGINT)
    if usual is not signal.SIG_IGN:  # as a shell sets it for a job in the background
        signal.signal(signal.SIGINT, _stop)
    worker.start()
    while worker.is_alive():
        worker.join(POLL_S)
    signal.signal(signal.SIGINT, usual)
    outcome.result()


def _stop(*_: object) -> None:
    """A handler, since a KeyboardInterrupt inside `threading` can leave its locks broken."""
    with WRITING:
        cursor = SHOW_CURSOR if os.isatty(STDERR) else ""
        with suppress(OSError):
            os.write(STDERR, f"{cursor}\nStopped.\n".encode())
        os._exit(EXIT_INTERRUPTED)
