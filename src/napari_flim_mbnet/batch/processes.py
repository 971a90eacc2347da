"""Count many small images in processes. Threads would wait for each other between the kernels."""

import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from queue import SimpleQueue
from typing import Any

from loky import ProcessPoolExecutor
from loky.process_executor import TerminatedWorkerError

from napari_flim_mbnet.batch.executor import Deliver, Lost, Pool, Task

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")
_IDLE = 10  # seconds after which a process ends, so that none outlives a batch that was killed
_unpacked = lru_cache(1)(pickle.loads)


def _run(task: Task, packed: bytes, item: Any) -> Any:
    return task(_unpacked(packed), item)


class Processes(Pool):
    """Each thread hands its task to a process of its own, so a crash fails one image alone.

    Unlike `multiprocessing`, loky does not run the user's script again in each process.
    """

    @contextmanager
    def _started(
        self, task: Task, shared: Any, items: Sequence[Any], threads: int, deliver: Deliver
    ) -> Iterator[None]:
        def start() -> ProcessPoolExecutor:
            return ProcessPoolExecutor(1, timeout=_IDLE, env=_ONE_THREAD)

        def hand_over(_: Any, item: Any) -> Any:
            process = free.get()
            try:
                return process.submit(_run, task, packed, item).result()
            except TerminatedWorkerError:
                process = start()
                return Lost()
            finally:
                free.put(process)

        packed = pickle.dumps(shared)
        free = SimpleQueue[ProcessPoolExecutor]()
        for _ in range(threads):
            free.put(start())
        try:
            with super()._started(hand_over, shared, items, threads, deliver):
                yield
        finally:
            while not free.empty():
                free.get().shutdown(kill_workers=True)
