"""Compiles inner loops with Numba. The machine code is cached, and runs without the GIL."""

import inspect
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

F = TypeVar("F", bound=Callable[..., Any])

# Every licence to reorder arithmetic, except to assume that there are no infinities or NaNs.
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "arcp", "nsz"},
}


def _is_compiled(value: object) -> bool:
    return type(value).__module__.startswith("numba.") and hasattr(value, "__wrapped__")


@cache
def _checksum(file: str) -> int:
    return zlib.crc32(Path(file).read_bytes())


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    """A cache that recompiles where Numba's own would raise, on a cut-off file or a full disk."""

    def _index_key(self, signature: object, codegen: object) -> object:
        """Numba notices changes to a function's own file, but not to the files that it calls."""
        called = {
            each.__wrapped__ for each in self._py_func.__globals__.values() if _is_compiled(each)
        }
        files = sorted({inspect.getfile(each) for each in called})
        return super()._index_key(signature, codegen), tuple(map(_checksum, files))

    def load_overload(self, signature: object, context: object) -> object:
        # Numba's own first imports all that compiling needs, SciPy too. Loading needs only this.
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except OSError:
            return None
        except (EOFError, pickle.UnpicklingError):
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: object, code: object) -> None:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            super().save_overload(signature, code)


def compiled(function: F, inline: str = "never") -> F:
    """Compiles a function with Numba at its first call, and caches the machine code on disk."""
    dispatcher = numba.njit(inline=inline, **_OPTIONS)(function)
    dispatcher._cache = _ForgivingCache(function)  # As `cache=True` does with Numba's own.
    return cast("F", dispatcher)


def inlined(function: F) -> F:
    """Compiles a function into its callers, for one so short that the call would cost the most."""
    return compiled(function, inline="always")
