"""Share the work on one image among the cores. No result depends on how many there are."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from typing import Any, TypeVar

import numba
import numpy as np

T = TypeVar("T")

_CORES = min(numba.config.NUMBA_NUM_THREADS, 8)  # type: ignore[attr-defined]
_HELPERS = ThreadPoolExecutor(_CORES, "flim-mbnet")
_budget = ContextVar("threads", default=_CORES)

# glibc hands large blocks back to the system, until it has seen a still larger one freed. Without
# this one, each image's arrays are fresh pages, and threads wait for each other to get them.
np.empty(30 * 2**20, np.uint8)


@contextmanager
def alone() -> Iterator[None]:
    """Keep this thread's work to itself, since others fill the other cores."""
    token = _budget.set(1)
    try:
        yield
    finally:
        _budget.reset(token)


def each(work: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
    """`map`, in this thread and in as many others as are free."""
    results: list[Any] = [None] * len(items)
    turns = iter(range(len(items)))
    count = min(_budget.get(), len(items))
    if count < 2:
        return list(map(work, items))

    def take_turns() -> None:
        with alone():
            for index in turns:
                results[index] = work(items[index])

    helpers = [_HELPERS.submit(take_turns) for _ in range(count - 1)]
    try:
        take_turns()
    finally:
        deque(turns, maxlen=0)
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return results


def in_parts(work: Callable[[slice], None], count: int, least: int) -> None:
    """Call `work` on slices that cover `count` things, with at least `least` in each."""
    parts = max(min(count // max(least, 1), 2 * _budget.get() if _budget.get() > 1 else 1), 1)
    each(work, [slice(*ends) for ends in pairwise(count * k // parts for k in range(parts + 1))])


def by_rows(work: Callable[[int, int], None], height: int, width: int) -> None:
    """Call `work` with the first and the end row of bands that are each worth a thread."""
    in_parts(lambda part: work(part.start, part.stop), height, 2**17 // max(width, 1))
