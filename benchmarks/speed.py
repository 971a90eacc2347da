"""From image files to written labels and tables, beside the forest, through each interface."""

import argparse
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import napari
from datasets import fields, marked
from flim import learn_forest, show, timed
from forest import Forest, features
from napari_flim_mbnet.widgets.flim import FlimWidget
from qtpy.QtTest import QTest

import napari_flim_mbnet as fm
from napari_flim_mbnet.mbnet.ready import READY_MODELS

COMMAND = Path(sysconfig.get_path("scripts"), "flim-mbnet")


def run_forest(forest: Forest, paths: list[Path], out: Path) -> None:
    for path in paths:
        image = fm.read_image(path)
        result = forest.segment(features(image))
        fm.write_labels(result.labels, out / f"{path.stem}.tif")
        fm.measure(result, image).to_csv(out / f"{path.stem}.csv")


def in_window(panel: FlimWidget, action) -> float:
    def press() -> None:
        action()
        while panel.worker.busy:
            QTest.qWait(5)

    return timed(press)[1]


def measure_set(name: str, count: int, panel: FlimWidget, scratch: Path) -> list[dict]:
    images = scratch / name
    images.mkdir()
    paths = [Path(shutil.copy(field.image.name, images)) for field in fields(name, "test")[:count]]
    forest = learn_forest(name, marked(name, "a"))
    baseline = timed(run_forest, forest, paths, scratch)[1] / len(paths)
    fm.save_model(fm.learn(marked(name, "a")), scratch / "flim.model")
    models = {"FLIM": scratch / "flim.model"} | ({"MBnet": name} if name in READY_MODELS else {})
    panel.viewer.layers.clear()
    panel.viewer.open(paths[0])
    rows = []
    for kind, source in models.items():
        panel.model = fm.load_model(source)
        in_window(panel, panel.apply)  # so that nothing timed is a first call
        seconds = timed(fm.run, panel.model, images, scratch / "out")[1] / len(paths)
        line = [COMMAND, "run", source, images, "-o", scratch / "out"]
        _, command = timed(lambda line=line: subprocess.run(line, check=True, capture_output=True))
        rows.append(
            {"set": name, "model": kind, "forest_s": baseline, "api_s": seconds}
            | {"ratio": baseline / seconds, "window_s": in_window(panel, panel.apply)}
            | {"command_all_s": command}
        )
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=5, help="test images per set")
    options = parser.parse_args()
    widget = FlimWidget(napari.Viewer())
    with tempfile.TemporaryDirectory() as folder:
        sets = ("schisto", "nuclei", "blood")
        found = [
            r for name in sets for r in measure_set(name, options.images, widget, Path(folder))
        ]
    show(found, ["set", "model"])
