"""Keep the tiles that are worked at once within a bound on memory."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

# In tiles of the model's own side, which take up to 300 MB each. With the program itself and the
# reader's cache, that stays under 2 GiB.
_CAPACITY = 3.6


class MemoryBudget:
    def __init__(self) -> None:
        self._taken: list[float] = []
        self._queue, self._freed = threading.Lock(), threading.Condition()

    @contextmanager
    def hold(self, tiles: float) -> Iterator[None]:
        """Wait until a window as large as so many `tiles` fits, or is the only one."""
        with self._queue, self._freed:  # in the queue, small windows cannot pass a large one
            self._freed.wait_for(lambda: not self._taken or sum(self._taken) + tiles <= _CAPACITY)
            self._taken.append(tiles)
        try:
            yield
        finally:
            with self._freed:
                self._taken.remove(tiles)
                self._freed.notify()
