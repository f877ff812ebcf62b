"""Standard output and error, set up so that no state of theirs changes a command's answer."""

import io
import os
import sys
from typing import Any

from fleetplan.errors import InputError, Problem


class _Output(io.FileIO):
    """Once a write has failed, the rest is dropped."""

    has_failed = False

    def write(self, content: Any) -> int:
        try:
            if not self.has_failed:
                return super().write(content)
        except OSError as error:
            self.has_failed = True
            if not isinstance(error, BrokenPipeError):  # as from `head`, which has what it wants
                problem = Problem(f"cannot be written: {error.strerror}", "standard output")
                raise InputError(problem) from None
        return len(content)


def prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed by the caller
            setattr(sys, name, open(os.devnull, "w"))  # noqa: PTH123, SIM115
    if sys.stdout is sys.__stdout__:
        _keep_stdout_for_python()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show


def _keep_stdout_for_python() -> None:
    """HiGHS can print to the process's standard output, where it would break --json."""
    stdout = sys.stdout
    copy = os.dup(stdout.fileno())
    # Windows shows Unicode on a console only through what `fdopen` gives.
    kept = os.fdopen(copy, "wb") if stdout.isatty() else io.BufferedWriter(_Output(copy, "w"))
    os.dup2(sys.stderr.fileno(), stdout.fileno())
    sys.stdout = io.TextIOWrapper(kept, stdout.encoding, line_buffering=True)
