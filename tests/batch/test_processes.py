import os
import signal

import psutil
import pytest

from napari_flim_mbnet.batch import dispatch
from napari_flim_mbnet.batch.executor import Listener, Lost, ProcessExecutor


def workers():
    return [own for own in psutil.Process().children() if "LokyProcess" in " ".join(own.cmdline())]


@pytest.fixture(autouse=True)
def always_in_processes(monkeypatch):
    monkeypatch.setattr(dispatch, "_WORTH_PROCESSES", 1)


def test_processes_give_what_one_thread_gives_and_are_gone_afterwards(run, tmp_path):
    seen = set()
    run(tmp_path / "one", workers=1)
    run(tmp_path / "two", workers=2, progress=lambda *_: seen.update(workers()))
    assert (len(seen), workers()) == (2, [])
    for name in ("objects.csv", "counts.csv", "labels/a.tif"):
        assert (tmp_path / "one" / name).read_bytes() == (tmp_path / "two" / name).read_bytes()


def test_a_process_that_is_killed_costs_no_image(run):
    killed = []

    def kill_one(*_):
        if not killed and (running := workers()):
            killed.append(os.kill(running[0].pid, signal.SIGTERM))

    counts, failures = run(workers=2, progress=kill_one)
    assert killed
    assert (list(counts["count"]), failures) == ([12, 9, 0], {})


def test_a_task_that_crashes_every_process_is_lost_alone():
    def double(crash, number):
        return os._exit(1) if number == crash else 2 * number

    results = {}
    listener = Listener(results.__setitem__, pulse=lambda: None, stop=lambda: None)
    executor = ProcessExecutor(2)
    executor.backlog = 2
    executor.map(double, 1, range(4), 2, listener)
    assert isinstance(results.pop(1), Lost)
    assert results == {0: 0, 2: 4, 3: 6}
