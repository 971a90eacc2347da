"""Run tasks on Dask: on this machine's cores, or on a cluster."""

import pickle
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

import dask.system
import dask.threaded
import psutil
from threadpoolctl import threadpool_limits

from napari_flim_mbnet.compiled.threads import alone
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.settings.batch import BatchSettings

if TYPE_CHECKING:
    from distributed import Client

_GRAPH = 4096  # tasks that Dask is given at once, so that its books do not grow with the batch
_PULSE = 0.1  # seconds between two chances to cancel
_PATIENCE = 10  # seconds to wait for a cluster's answer
_WORKER_MEMORY = 2**30
_MOST_TILES = 3  # at once, unless the user says otherwise; more seldom fit in the `Room`

Task = Callable[[Any, Any], Any]
"""Takes what all tasks share, and one item."""
Deliver = Callable[[tuple[int, Callable[[], Any]]], None]
"""Takes an item's index, and a function that returns its result or raises its error."""


class Lost(Exception):
    """The result of a task that took down every worker which tried it."""


class Pool:
    """Threads of this process. They start at once, and the kernels release the GIL."""

    def __init__(self, workers: int | None) -> None:
        fitting = psutil.virtual_memory().available // _WORKER_MEMORY
        self.workers = workers or max(min(dask.system.cpu_count(), fitting), 1)
        self.tile_workers = workers or min(self.workers, _MOST_TILES)
        self._all_cores = workers is None

    def map(
        self,
        task: Task,
        shared: Any,
        items: Sequence[Any],
        threads: int,
        report: Callable[[int, Any], None],
        pulse: Callable[[], None],
        stop: Callable[[], None],
    ) -> None:
        """Call `report` with each item's index and result, and `pulse` often, in this thread.

        If they or a task raise, `stop` must make the tasks end, and they are waited for.
        """
        for first in range(0, len(items), _GRAPH):
            part, results = items[first : first + _GRAPH], SimpleQueue[tuple[int, Any]]()
            with self._started(task, shared, part, threads, results.put):
                try:
                    for _ in part:
                        index, result = _next(results, pulse)
                        report(first + index, result())
                except BaseException:
                    stop()
                    raise

    @contextmanager
    def _started(
        self, task: Task, shared: Any, items: Sequence[Any], threads: int, deliver: Deliver
    ) -> Iterator[None]:
        # A single task, such as a slide's survey, may use the cores that no other one does.
        own = task if len(items) == 1 and self._all_cores else partial(_alone, task)

        # Dask orders independent tasks as it likes, but neighbouring tiles share what is read.
        turns = iter(range(len(items)))

        def work() -> None:
            index = next(turns)
            result = own(shared, items[index])
            deliver((index, lambda: result))

        graph = {f"task-{index}": (work,) for index in range(len(items))}
        with ThreadPoolExecutor(threads) as pool, ThreadPoolExecutor(1) as scheduler:
            whole = scheduler.submit(dask.threaded.get, graph, list(graph), pool=pool)
            whole.add_done_callback(
                lambda _: deliver((0, whole.result)) if whole.exception() else None
            )
            yield


class Cluster(Pool):
    """The workers of a `dask.distributed` scheduler, which gives a dead one's tasks to another."""

    def __init__(self, client: "Client") -> None:
        self._client = client
        self.workers = self.tile_workers = max(sum(client.nthreads().values()), 1)

    @contextmanager
    def _started(
        self, task: Task, shared: Any, items: Sequence[Any], threads: int, deliver: Deliver
    ) -> Iterator[None]:
        from distributed import KilledWorker

        def result(index: int) -> Any:
            try:
                # Once let go of, a result is not computed again when its worker dies.
                return futures.pop(index).result()
            except KilledWorker:
                return Lost()
            except (CancelledError, OSError) as error:
                raise InputError(
                    f"The scheduler at {address} is gone. Start it, and run the command again to "
                    "go on."
                ) from error

        client, address = self._client, self._client.scheduler.address
        # As the result of a task, unlike scattered data, it outlives the worker that holds it.
        held = client.submit(pickle.loads, pickle.dumps(shared))
        submit = partial(client.submit, _alone, task, held, pure=False)
        futures = dict(enumerate(map(submit, items)))
        for index in futures:
            futures[index].add_done_callback(lambda _, i=index: deliver((i, partial(result, i))))
        try:
            yield
        finally:
            end = time.monotonic() + _PATIENCE
            while time.monotonic() < end and not all(own.done() for own in futures.values()):
                time.sleep(_PULSE)


def _alone(task: Task, shared: Any, item: Any) -> Any:
    with alone():
        return task(shared, item)


def _next(results: SimpleQueue, pulse: Callable[[], None]) -> Any:
    while True:
        pulse()
        with suppress(Empty):
            return results.get(timeout=_PULSE)


@contextmanager
def _single_threaded() -> Iterator[None]:
    """The tasks fill the cores, so the libraries' own threads would only be in their way."""
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        stack.enter_context(threadpool_limits(1, "blas"))
        yield


@contextmanager
def open_pool(settings: BatchSettings) -> Iterator[Pool]:
    if not settings.scheduler:
        with _single_threaded():
            yield Pool(settings.workers)
        return
    from distributed import Client

    try:
        client = Client(settings.scheduler, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {settings.scheduler}. Give the address that "
            "`dask scheduler` prints, such as tcp://node1:8786, or leave it out to work here."
        ) from error
    with client:
        yield Cluster(client)
