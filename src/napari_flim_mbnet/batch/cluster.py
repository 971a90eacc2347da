"""Run a batch's tasks on the workers of a Dask cluster."""

import pickle
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future, wait
from contextlib import contextmanager
from typing import Any
from weakref import WeakSet

from distributed import Client, KilledWorker

from napari_flim_mbnet.batch.executor import Executor, Lost, Submit, Task
from napari_flim_mbnet.core.errors import InputError

_PATIENCE = 10  # seconds to wait for the cluster's answer


class ClusterExecutor(Executor):
    """The scheduler itself gives a dead worker's tasks to another."""

    def __init__(self, client: Client) -> None:
        super().__init__(max(sum(client.nthreads().values()), 1))
        self._client, self._address = client, client.scheduler.address

    @contextmanager
    def pool(self, task: Task, shared: Any, workers: int) -> Iterator[Submit]:
        # As the result of a task, unlike scattered data, it outlives the worker that holds it.
        held = self._client.submit(pickle.loads, pickle.dumps(shared))
        cluster, submitted = self._client.get_executor(pure=False), WeakSet[Future]()

        def submit(item: Any) -> Future:
            future = cluster.submit(task, held, item)
            submitted.add(future)
            return future

        try:
            yield submit
        finally:
            wait(submitted, _PATIENCE)

    def result(self, future: Future) -> Any:
        try:
            return future.result()
        except KilledWorker:
            return Lost()
        except (CancelledError, OSError) as error:
            raise InputError(
                f"The scheduler at {self._address} is gone. Start it, and run the command again "
                "to go on."
            ) from error


@contextmanager
def connect(address: str) -> Iterator[ClusterExecutor]:
    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Give the address that "
            "`dask scheduler` prints, such as tcp://node1:8786, or leave it out to work here."
        ) from error
    with client:
        yield ClusterExecutor(client)
