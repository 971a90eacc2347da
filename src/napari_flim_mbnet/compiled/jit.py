"""The one way in which kernels are compiled, and where their machine code is kept.

numba's own cache notices a change only in a kernel's own file, although it inlines kernels and
constants from other files. Here, a file's kernels are kept under a digest of its source and of all
the compiled sources that it imports. The digest holds no path, so installations share the cache.
"""

import ast
import hashlib
import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import caching
from platformdirs import user_cache_path

Kernel = TypeVar("Kernel", bound=Callable)

_PACKAGE = Path(__file__).parents[1]
_CONFIG: Any = numba.config  # its attributes are made at run time, from the environment


def jit(**options: Any) -> Callable[[Kernel], Kernel]:
    """`numba.njit` with these options, for a kernel that is cached and releases the GIL."""

    def decorate(function: Kernel) -> Kernel:
        kernel: Any = numba.njit(nogil=True, **options)(function)
        kernel._cache = _KernelCache(function)
        return kernel

    return decorate


def flat(array: np.ndarray, dtype: type | None = None) -> np.ndarray:
    """A contiguous, read-only line. numba would compile anew for each other layout and flag."""
    line = np.ascontiguousarray(array, dtype).reshape(-1)
    line.flags.writeable = False
    return line


@cache
def compiled_sources(source: Path) -> frozenset[Path]:
    """A source file, and the compiled ones that it imports, directly or through each other."""
    found = {source}
    for imported in _imported_files(source):
        text = imported.read_bytes()
        if b"import jit" in text or b"@jit(" in text or b"from numba" in text:
            found |= compiled_sources(imported)
    return frozenset(found)


def _imported_files(source: Path) -> Iterator[Path]:
    """The files of this package that a file imports at its top."""
    for statement in ast.parse(source.read_bytes()).body:
        if not isinstance(statement, ast.ImportFrom) or statement.module is None:
            continue
        package, *folders = statement.module.split(".")
        if package == _PACKAGE.name:
            module = _PACKAGE.joinpath(*folders)
            places = [module, *(module / name.name for name in statement.names)]
            yield from filter(Path.is_file, (place.with_suffix(".py") for place in places))


@cache
def _cache_folder(source: Path) -> Path:
    # numba tells processors and its own versions apart, but not whether bounds are checked.
    digest = hashlib.sha256(str(_CONFIG.BOUNDSCHECK).encode())
    for path in sorted(compiled_sources(source)):
        digest.update(path.read_bytes())
    root = _CONFIG.CACHE_DIR or user_cache_path("napari-flim-mbnet", appauthor=False)
    return Path(root, "kernels", f"{source.stem}-{digest.hexdigest()[:20]}")


class _Locator:
    """Tells numba where a kernel is kept."""

    def __init__(self, function: Callable) -> None:
        self._py_file = inspect.getfile(function)
        self._line = function.__code__.co_firstlineno

    @classmethod
    def from_function(cls, function: Callable, _: str) -> "_Locator":
        return cls(function)

    def get_cache_path(self) -> str:
        return str(_cache_folder(Path(self._py_file)))

    def ensure_cache_path(self) -> None:
        """Without numba's trial write, which hangs in a read-only folder on Windows."""
        Path(self.get_cache_path()).mkdir(parents=True, exist_ok=True)

    def get_source_stamp(self) -> str:
        return Path(self.get_cache_path()).name

    def get_disambiguator(self) -> str:
        return str(self._line)


class _Serializer(caching.CompileResultCacheImpl):
    _locator_classes: Any = (_Locator,)


class _KernelCache(caching.FunctionCache):
    """Where the cache cannot be read or written, each process compiles for itself."""

    _impl_class: Any = _Serializer

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(OSError):
            return super().load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        from filelock import FileLock

        # Two processes could otherwise give the same file name to two signatures of a kernel.
        with suppress(OSError, NotImplementedError), FileLock(Path(self.cache_path, "lock"), 10):
            super().save_overload(signature, compiled)
