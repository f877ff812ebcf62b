"""Finds the real programs that `.ci/install-parts` installs."""

import os
import shutil
import socket
import time
from pathlib import Path

import pytest

PARTS = Path(os.environ.get("FLEETPLAN_PARTS", Path(__file__).resolve().parents[1] / ".parts"))
PATIENCE_S = 180  # Only a test that fails waits this long.


def program(name: str) -> str:
    """The path of an installed program, or else of one on PATH. Without either, the test skips."""
    installed = os.pathsep.join(map(str, sorted(PARTS.glob("*/bin"))))
    found = shutil.which(name, path=installed) or shutil.which(name)
    if not found:
        pytest.skip(f"{name} is not installed; .ci/install-parts installs it")
    return found


def free_port() -> int:
    """A port on loopback that nothing listens on."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def until(is_done, saying=str, pause_s=0.02) -> float:
    """Waits for a function to return true, and returns when it first did."""
    deadline_s = time.monotonic() + PATIENCE_S
    while not is_done():
        assert time.monotonic() < deadline_s, f"waited in vain {saying()}"
        time.sleep(pause_s)
    return time.monotonic()
