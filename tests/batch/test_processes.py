import os
import signal

import psutil
import pytest

from napari_flim_mbnet.batch import dispatch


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


def test_a_process_that_dies_fails_one_image_which_the_next_run_counts(run):
    killed = []

    def kill_one(*_):
        if not killed and (running := workers()):
            killed.append(os.kill(running[0].pid, signal.SIGTERM))

    counts, failures = run(workers=2, progress=kill_one)
    assert (len(counts), len(failures)) == (2, 1)
    assert list(run(workers=1).counts["count"]) == [12, 9, 0]
