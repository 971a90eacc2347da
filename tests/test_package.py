import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import napari_flim_mbnet
from napari_flim_mbnet.cli import main

ROOT = Path(__file__).parents[1]


def test_the_packaged_manifest_is_a_copy_of_the_top_level_one():
    packaged = files("napari_flim_mbnet") / "napari.yaml"
    assert packaged.read_text("utf-8") == (ROOT / "napari.yaml").read_text("utf-8")


def test_every_public_name_is_documented():
    manual = "".join(page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md"))
    for name in napari_flim_mbnet.__all__:
        assert hasattr(napari_flim_mbnet, name)
        assert f"`{name}" in manual


def test_help_and_discovery_load_nothing_heavy():
    script = """
import contextlib, sys, npe2
from napari_flim_mbnet.cli import main
assert npe2.PluginManifest.from_distribution("napari-flim-mbnet").contributions.widgets
with contextlib.suppress(SystemExit):
    main(["train", "flim", "--help"])
sys.exit(", ".join({"torch", "numba", "napari", "qtpy", "sklearn"} & set(sys.modules)) or 0)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "--kernels-per-marker" in done.stdout


def test_a_run_loads_nothing_slow_that_it_does_not_use(tmp_path):
    script = """
import sys
from napari_flim_mbnet.cli import main
assert main(["run", "nuclei", *sys.argv[1:]]) == 0
slow = {"torch", "sklearn", "scipy.stats", "distributed", "dask.array", "zarr", "napari", "onnx"}
sys.exit(", ".join(slow & set(sys.modules)) or 0)
"""
    line = [sys.executable, "-c", script, ROOT / "tests/fixtures/cells.tif", "-o", tmp_path]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_python_pages_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = (ROOT / "docs/python.md").read_text("utf-8").split("```")[1].removeprefix("python")
    names = {}
    exec(example, names)
    assert napari_flim_mbnet.read_image("labels.tif").data.max() == names["result"].count > 80


def test_learning_and_counting_need_no_network(tmp_path, monkeypatch):
    asked = []
    for name in ("socket.socket.connect", "socket.getaddrinfo"):
        monkeypatch.setattr(name, lambda *arguments: asked.append(arguments))
    assert not main(["demo", "-o", str(tmp_path / "demo")])
    assert not main(
        ["run", "blood", str(tmp_path / "demo/overlay.png"), "-o", str(tmp_path / "out")]
    )
    assert not asked
