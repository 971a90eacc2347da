"""Keep what a new click does not change."""

import threading
import weakref
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from cachetools import LRUCache

T = TypeVar("T")

_OVERHEAD = 1000  # bytes that an entry takes beside its arrays


class Memory:
    """What learning has worked out from some images, for the next time that it gets them.

    It changes no result. An image is known by its identity, so its pixels must not change. Past
    `most_bytes`, what has gone unused for longest is forgotten. Threads may share a memory.
    """

    def __init__(self, most_bytes: int = 2**28) -> None:
        self._kept: LRUCache = LRUCache(most_bytes, _size)
        self._names: dict[int, object] = {}
        self._lock = threading.Lock()

    def name(self, image: object) -> Hashable:
        """What stands for an image in a key. It does not keep the image alive."""
        with self._lock:
            if id(image) not in self._names:
                self._names[id(image)] = object()
                weakref.finalize(image, self._names.pop, id(image))
            return self._names[id(image)]

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Within this, counting keeps the network's features, which no click changes."""
        token = _in_use.set(self)
        try:
            yield
        finally:
            _in_use.reset(token)

    def recall(self, key: Hashable, work_out: Callable[[], T]) -> T:
        """The value under a key, which the caller must not change."""
        with self._lock:
            if key in self._kept:
                return self._kept[key]
        value = work_out()
        with self._lock:
            if _size(value) <= self._kept.maxsize:
                self._kept[key] = value
        return value


_in_use: ContextVar[Memory | None] = ContextVar("memory", default=None)


def recall_if_in_use(key: Callable[[], Hashable], work_out: Callable[[], T]) -> T:
    """`recall` from the memory that is `in_use`. Without one, no key is made and nothing kept."""
    memory = _in_use.get()
    return memory.recall(key(), work_out) if memory else work_out()


def _size(value: Any) -> int:
    parts = sum(map(_size, value)) if isinstance(value, tuple) else getattr(value, "nbytes", 0)
    return _OVERHEAD + parts
