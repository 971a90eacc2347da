"""Run a batch's tasks side by side on this computer, in threads or in processes."""

import pickle
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache, partial
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

import loky
import psutil
from threadpoolctl import threadpool_limits

from napari_flim_mbnet.compiled.threads import alone

_PULSE = 0.1  # seconds between two chances to cancel
_WORKER_MEMORY = 2**30  # bytes
_MOST_TILES = 3  # at once, unless the user says otherwise; more seldom fit in the `MemoryBudget`
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")
_IDLE = 10  # seconds after which a process ends, so that none outlives a batch that was killed

Task = Callable[[Any, Any], Any]
"""Takes what all tasks share, and one item."""
Submit = Callable[[Any], Future]
"""Starts the task on one item."""


class Lost:
    """The result of a task that took down every worker which tried it."""


class Listener(NamedTuple):
    """What `Executor.map` calls, always in the caller's thread."""

    report: Callable[[int, Any], None]
    """With each item's index and result."""
    pulse: Callable[[], None]
    """Often, so that it can cancel by raising."""
    stop: Callable[[], None]
    """If anything raises. It must make the running tasks end, since they are waited for."""


class Executor:
    """Threads of this process. They start at once, and the kernels release the GIL."""

    backlog = 4096
    """The most tasks that are submitted and not yet reported."""

    def __init__(self, workers: int | None) -> None:
        fit_in_memory = psutil.virtual_memory().available // _WORKER_MEMORY
        self.workers = workers or max(min(loky.cpu_count(), fit_in_memory), 1)
        self.tile_workers = workers or min(self.workers, _MOST_TILES)
        self._all_cores = workers is None

    def map(
        self, task: Task, shared: Any, items: Sequence[Any], workers: int, listener: Listener
    ) -> None:
        """Run the task on every item. They start in order, since neighbouring tiles share reads."""
        # A single task, such as taking a slide's statistics, may use all the cores.
        if len(items) > 1 or not self._all_cores:
            task = partial(_in_one_thread, task)
        waiting = deque(enumerate(items))
        while waiting:
            for crashed in self._work(task, shared, waiting, workers, listener):
                # A crash ends all the tasks of a pool. Alone, only the one at fault crashes again.
                if self._work(task, shared, deque([crashed]), 1, listener):
                    listener.report(crashed[0], Lost())

    def _work(
        self,
        task: Task,
        shared: Any,
        waiting: deque[tuple[int, Any]],
        workers: int,
        listener: Listener,
    ) -> list[tuple[int, Any]]:
        """Take (index, item) pairs until none is left or the pool breaks. Return those it lost."""
        running: dict[Future, tuple[int, Any]] = {}
        finished, crashed = SimpleQueue[Future](), list[tuple[int, Any]]()
        with self.pool(task, shared, workers) as submit:
            try:
                while running or (waiting and not crashed):
                    while waiting and not crashed and len(running) < self.backlog:
                        index, item = waiting.popleft()
                        future = submit(item)
                        running[future] = index, item
                        future.add_done_callback(finished.put)
                    future = _next(finished, listener.pulse)
                    index, item = running.pop(future)
                    try:
                        result = self.result(future)
                    except BrokenExecutor:
                        crashed.append((index, item))
                    else:
                        listener.report(index, result)
            except BaseException:
                listener.stop()
                raise
        return crashed

    @contextmanager
    def pool(self, task: Task, shared: Any, workers: int) -> Iterator[Submit]:
        """No task is running once this is left."""
        threads = ThreadPoolExecutor(workers)
        try:
            with _libraries_in_one_thread():
                yield lambda item: threads.submit(task, shared, item)
        finally:
            threads.shutdown(cancel_futures=True)

    def result(self, future: Future) -> Any:
        return future.result()


class ProcessExecutor(Executor):
    """For many small images, on which threads would wait for each other between the kernels.

    Unlike `multiprocessing`, loky does not run the user's script again in each process.
    """

    def __init__(self, workers: int) -> None:
        super().__init__(workers)
        self.backlog = 2 * workers  # after a crash, each of these is tried alone

    @contextmanager
    def pool(self, task: Task, shared: Any, workers: int) -> Iterator[Submit]:
        processes = loky.ProcessPoolExecutor(workers, timeout=_IDLE, env=_ONE_THREAD)
        pickled = pickle.dumps(shared)

        def submit(item: Any) -> Future:
            try:
                return processes.submit(_with_unpickled, task, pickled, item)
            except BrokenExecutor as error:  # it broke since the last result came
                failed = Future[Any]()
                failed.set_exception(error)
                return failed

        try:
            yield submit
        finally:
            processes.shutdown(kill_workers=True)


_unpickled = lru_cache(1)(pickle.loads)


def _with_unpickled(task: Task, pickled: bytes, item: Any) -> Any:
    return task(_unpickled(pickled), item)


def _in_one_thread(task: Task, shared: Any, item: Any) -> Any:
    with alone():
        return task(shared, item)


def _next(finished: SimpleQueue[Future], pulse: Callable[[], None]) -> Future:
    while True:
        pulse()
        with suppress(Empty):
            return finished.get(timeout=_PULSE)


@contextmanager
def _libraries_in_one_thread() -> Iterator[None]:
    """The tasks fill the cores, so the libraries' own threads would only be in their way."""
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        stack.enter_context(threadpool_limits(1, "blas"))
        yield
