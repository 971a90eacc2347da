"""A real scheduler and two worker processes, on loopback."""

import socket
import subprocess
import sys

import pytest
import tifffile
from batch.folders import add_fields, contents, slide
from distributed import Client, LocalCluster

import napari_flim_mbnet as fm


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address, and the workers. They have a working directory of their own."""
    plain = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=0, host="127.0.0.1", protocol="tcp", **plain) as own:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", own.scheduler_address]
        command += ["--no-nanny", "--no-dashboard", "--nthreads", "1", "--host", "127.0.0.1"]
        command += ["--dashboard-address", "127.0.0.1:0", "--local-directory", tmp_path / "dask"]
        workers = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            with Client(own, set_as_default=False) as client:
                client.wait_for_workers(2, timeout=90)
            yield own.scheduler_address, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_a_cluster_gives_the_same_results_though_a_worker_dies(
    run, images, out, tmp_path, cluster, monkeypatch
):
    address, workers = cluster
    monkeypatch.chdir(tmp_path)
    add_fields(images, 30)
    run(tmp_path / "local")
    left = []

    def kill(done, total, message):
        if message.startswith("field") and not left:
            workers[0].kill()
            left.append(total - done)

    assert not run("out", "images", progress=kill, scheduler=address).failures
    assert left[0] > 5
    assert contents(out) == contents(tmp_path / "local")

    def cancel(done, total, message):
        if "in parts" in message and done:
            raise TimeoutError

    tifffile.imwrite("slide.tif", slide())
    with pytest.raises(TimeoutError):
        run("out", "slide.tif", progress=cancel, scheduler=address, tile=130)
    run("out", "slide.tif", scheduler=address, tile=130)
    run("local", "slide.tif", tile=130)
    assert contents(out, earlier=False) == contents(tmp_path / "local", earlier=False)


def test_an_address_at_which_nothing_answers(run, out, monkeypatch):
    monkeypatch.setattr("napari_flim_mbnet.batch.cluster._PATIENCE", 0.2)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unheard.getsockname()[1]}"
        with pytest.raises(fm.InputError, match=f"No Dask scheduler answers at {address}"):
            run(scheduler=address)
    assert not out.exists()
