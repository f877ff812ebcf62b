"""Compiling the simulator with numba, and keeping the machine code between runs.

numba optimises each function together with everything that it calls, and makes machine code of it.
In a deep tree of small functions, that repeats the same work at every level. So here a function is
only translated, and each entry point is linked and optimised once, as a whole program.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite.binding as llvm
import numba
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from fleetplan.caches import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

# numba notices a change in a function's own file, but not in the files of its callees.
SOURCE_DIGEST = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
).hexdigest()[:16]

# Nothing compiled here allocates, and counting references would cost more than the scheduling.
OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True, "boundscheck": False}


class _Unlinked(JITCodeLibrary):  # type: ignore[misc]
    """The LLVM code of one function, which waits for an entry point to link it."""

    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self.callees: dict[_Unlinked, None] = {}  # direct or not, in a fixed order

    def add_linking_library(self, library: Any) -> None:
        if isinstance(library, _Unlinked):
            self.callees |= {library: None, **library.callees}
        else:
            super().add_linking_library(library)

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()  # This is what callers link.
        for function in self.get_defined_functions():
            function.linkage = "available_externally"  # LLVM makes no machine code of these.


class _Program(JITCodeLibrary):  # type: ignore[misc]
    """The LLVM code of an entry point and of all that it calls."""

    def add_linking_library(self, library: Any) -> None:
        super().add_linking_library(library)
        for callee in library.callees if isinstance(library, _Unlinked) else ():
            super().add_linking_library(callee)

    def finalize(self) -> None:
        self._exported = {function.name for function in self.get_defined_functions()}
        super().finalize()

    def _optimize_final_module(self) -> None:
        for function in self.get_defined_functions():
            if function.name not in self._exported:
                function.linkage = "internal"  # LLVM may then drop it, or its unused arguments.
        tuning = llvm.create_pipeline_tuning_options(speed_level=3)
        # The kernel's loops are short, so these only slow it.
        tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_unrolling = False
        passes = llvm.create_pass_builder(self._codegen._tm, tuning)
        passes.getModulePassManager().run(self._final_module, passes)


def _compiler_into(library_class: type) -> type:
    class IntoLibrary(Compiler):  # type: ignore[misc]
        def compile_extra(self, func: Any) -> Any:
            self.state.library = library_class(self.state.targetctx.codegen(), func.__qualname__)
            self.state.library.enable_object_caching()
            return super().compile_extra(func)

    return IntoLibrary


CALLEE_OPTIONS = {
    **OPTIONS,
    "no_cpython_wrapper": True,
    "pipeline_class": _compiler_into(_Unlinked),
}
ENTRY_OPTIONS = {**OPTIONS, "nogil": True, "pipeline_class": _compiler_into(_Program)}


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    """A cache that fails costs a compilation and nothing else."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # A damaged pickle can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # as from a full disk
            super().save_overload(sig, data)


def compiled(function: Function) -> Function:
    """For functions that only compiled code calls. Each call is inlined."""
    return cast(Function, numba.njit(function, forceinline=True, **CALLEE_OPTIONS))


def compiled_apart(function: Function) -> Function:
    """For a large one with several callers, each of which would compile it again if inlined."""
    return cast(Function, numba.njit(function, forceinline=False, **CALLEE_OPTIONS))


def entry_point(function: Function) -> Function:
    """For functions that Python calls. They release the GIL, so threads simulate side by side."""
    dispatcher = numba.njit(function, **ENTRY_OPTIONS)
    if folder := cache_folder("compiled", SOURCE_DIGEST):
        users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            dispatcher._cache = _ForgivingCache(function)  # as `cache=True` sets numba's own
        finally:
            numba.config.CACHE_DIR = users_folder
    return cast(Function, dispatcher)
