"""Compiling the simulator with numba, and keeping the machine code between runs."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from fleetplan.caches import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

# numba notices a change in a function's own file, but not in the files of its callees.
SOURCE_DIGEST = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
).hexdigest()[:16]

# Nothing compiled here allocates, and counting references would cost more than the scheduling.
OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def compiled(function: Function) -> Function:
    """For functions that only compiled code calls."""
    return cast(
        Function, numba.njit(function, forceinline=True, no_cpython_wrapper=True, **OPTIONS)
    )


def entry_point(function: Function) -> Function:
    """For functions that Python calls. They release the GIL, so threads simulate side by side."""
    folder = cache_folder("compiled", SOURCE_DIGEST)
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        return cast(Function, numba.njit(function, nogil=True, cache=bool(folder), **OPTIONS))
    finally:
        numba.config.CACHE_DIR = users_folder
