"""The speed benchmark. Without arguments it runs every part, in about ten minutes.

It needs a screen, or `xvfb-run`. Each comparison is made within one run, on all cores.
"""

import argparse
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path
from unittest.mock import patch

import napari
import numpy as np
import tifffile
from clicks import sessions
from datasets import DATA, Field, fields, marked
from flim import learn_forest, score, show, summary, tallies, timed
from forest import features
from qtpy.QtWidgets import QApplication

import napari_flim_mbnet as fm
from napari_flim_mbnet.mbnet.ready import READY_MODELS

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from user import User

COMMAND = Path(sysconfig.get_path("scripts"), "flim-mbnet")
BASELINE_PIXELS = 3_000_000  # the baselines are slow, so they get only the first images
_NUMBERS = count()


def fresh(scratch: Path) -> Path:
    """A run into an earlier run's folder would only resume it."""
    return scratch / f"out{next(_NUMBERS)}"


def median(action: Callable[[], object], times: int = 3) -> float:
    return float(np.median([timed(action)[1] for _ in range(times)]))


def command(*arguments: object) -> None:
    subprocess.run([COMMAND, *map(str, arguments)], check=True, capture_output=True)


def run_in_window(user: User, scratch: Path) -> None:
    user.panel.run.out.setText(str(fresh(scratch)))
    assert "Counted" in user.press(user.panel.run.run_button)


def first_fields(name: str) -> list[Field]:
    test = fields(name, "test")
    return test[: -(-BASELINE_PIXELS // test[0].mask.size)]


def per_image(name: str, segment: Callable, scratch: Path) -> tuple[float, float]:
    """A baseline's seconds from file to labels and table, and its accuracy on those images."""
    some, results = first_fields(name), []
    segment(some[0].image)
    start = time.perf_counter()
    for field in some:
        image = fm.read_image(field.image.name)
        results.append(segment(image))
        fm.write_labels(results[-1].labels, scratch / f"{field.stem}.tif")
        fm.measure(results[-1], image).to_csv(scratch / f"{field.stem}.csv")
    seconds = (time.perf_counter() - start) / len(some)
    scores = summary(name, [tallies(name, r, f.mask) for r, f in zip(results, some, strict=True)])
    return seconds, next(iter(scores.values()))


def folders(user: User, scratch: Path, with_peer: bool) -> None:
    """Seconds an image, over each set's test folder. The command's include its start."""
    rows = []
    for name in ("schisto", "nuclei", "blood"):
        images, total = scratch / name, len(fields(name, "test"))
        shutil.copytree(DATA / name / "test" / "images", images)
        forest = learn_forest(name, marked(name, "a"))
        others = {"forest": lambda image, forest=forest: forest.segment(features(image))}
        if with_peer:
            from peer import Apoc

            others["apoc"] = Apoc(marked(name, "a"), scratch).segment
        found = {key: per_image(name, segment, scratch) for key, segment in others.items()}
        fastest = min(seconds for seconds, _ in found.values())
        fm.save_model(fm.learn(marked(name, "a")), scratch / "flim.model")
        user.do(user.browser.open, images)
        for kind, path in {"FLIM": scratch / "flim.model", "MBnet": READY_MODELS.get(name)}.items():
            if path is None:
                continue
            model = fm.load_model(path)
            user.do(user.panel.header.load, path)
            fm.run(model, images, fresh(scratch))  # so that no time includes compiling
            api = median(lambda m=model, i=images: fm.run(m, i, fresh(scratch)), 5) / total
            line = median(lambda p=path, i=images: command("run", p, i, "-o", fresh(scratch)))
            rows.append(
                {"set": name, "model": kind}
                | {f"{key}_s": seconds for key, (seconds, _) in found.items()}
                | {"api_s": api, "window_s": median(lambda: run_in_window(user, scratch)) / total}
                | {"command_s": line / total, "x_forest": found["forest"][0] / api}
                | {"x_fastest": fastest / api}
                | {f"{key}_accuracy": accuracy for key, (_, accuracy) in found.items()}
                | {"accuracy": next(iter(score(name, model, first_fields(name)).values()))}
            )
    show(rows, ["set", "model"])


def responses(user: User, action: Callable[[], object]) -> tuple[float, float]:
    """Seconds until the window has done an action, and its longest pause meanwhile."""
    start, longest = time.perf_counter(), timed(action)[1]
    while any(worker.busy for worker in user.workspace.workers):
        longest = max(longest, timed(QApplication.processEvents)[1])
        time.sleep(0.002)
    seconds = time.perf_counter() - start
    assert not user.workspace.is_error, user.workspace.message
    user.wait()
    return seconds, longest


def window(user: User, scratch: Path, with_peer: bool) -> None:
    """From a real click to the layers, with the three marked images of `clicks.py`."""
    rows = []
    for name in ("nuclei", "histology", "schisto", "blood"):
        (pairs,), folder = sessions(name, 0), fresh(scratch)
        folder.mkdir()
        for index, (image, _) in enumerate(pairs):
            tifffile.imwrite(folder / f"{index}.tif", image.data.squeeze())
        user.do(user.browser.open, folder)
        steps, clicks = [], []
        for index, (_, markers) in enumerate(pairs):
            if index:
                steps.append(responses(user, user.panel.header.next_button.click))
            for point, label in zip(markers.points, markers.labels, strict=True):
                user.canvas.mark_as(label, "clicks")
                clicks.append(responses(user, lambda p=point: user.click(p, wait=False)))
        user.canvas.choose_tool("delete")
        places = user.canvas.result.analysis.objects[["y", "x"]].to_numpy()[:3]
        edits = [responses(user, lambda p=p: user.click(p, wait=False)) for p in places]
        for action, found in (("click", clicks[-7:]), ("next image", steps), ("delete", edits)):
            seconds, pause = np.median(found, axis=0)
            rows.append(
                {"set": name, "action": action, "seconds": seconds, "longest_pause_s": pause}
            )
    show(rows, ["set", "action"])


def features_by_size(user: User, scratch: Path, with_peer: bool) -> None:
    """Each feature through each interface, on `histology`, which no speed was tuned on."""
    rows, source = [], DATA / "histology"
    pairs, test = (
        marked("histology", "a"),
        [field.image.data for field in fields("histology", "test")],
    )
    flim, model = scratch / "h.model", fm.learn(pairs)
    learning = (
        "train",
        "flim",
        source / "train/images",
        "--markers",
        source / "markers/a",
        "-o",
        flim,
    )
    rows.append({"feature": "start", "command_s": median(lambda: command("--help"))})
    rows.append(
        {"feature": "learn from 3 images", "api_s": median(lambda: fm.learn(pairs))}
        | {"command_s": median(lambda: command(*learning))}
    )
    for side in (1, 8):
        folder = fresh(scratch)
        folder.mkdir()
        pixels = np.block([[[test[(5 * i + j) % 6]] for j in range(side)] for i in range(side)])
        tifffile.imwrite(folder / "a.tif", pixels, tile=(512, 512), compression="zlib")
        user.do(user.browser.open, folder)
        for kind, path in (("FLIM", flim), ("MBnet", READY_MODELS["nuclei"])):
            model, size = fm.load_model(path), f"{len(pixels)} px"
            shown = responses(user, lambda p=path: user.panel.header.load(p))[0]
            rows.append(
                {"feature": f"{kind}, {size}", "window_s": shown}
                | {"api_s": median(lambda m=model, p=pixels: fm.segment(m, p))}
                | {"command_s": timed(command, "run", path, folder, "-o", fresh(scratch))[1]}
            )
        user.do(user.panel.header.load, flim)
        outcome, image = user.canvas.result.analysis, user.canvas.pixels
        for export, suffix in (("rois", ".zip"), ("geojson", ".geojson")):
            file = scratch / f"objects{suffix}"
            line = ("run", flim, folder, "-o", fresh(scratch), "--exports", export)
            rows.append(
                {"feature": f"{export} of {len(outcome.objects)} objects"}
                | {
                    "api_s": timed(fm.export_objects, outcome.labels, outcome.objects, image, file)[
                        1
                    ]
                }
                | {"window_s": responses(user, lambda f=file: user.panel.measure.export(f))[0]}
                | {"command_s": timed(command, *line)[1]}
            )
    show(rows, ["feature"])


PARTS = {"folders": folders, "window": window, "features": features_by_size}
SCRIPTS = ("clicks", "forward", "trees")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join([*PARTS, *SCRIPTS]))
    parser.add_argument("--peer", action="store_true", help="also time APOC; see peer.py")
    options = parser.parse_args()
    for part in options.parts or [*PARTS, *SCRIPTS]:
        if part in SCRIPTS:
            subprocess.run([sys.executable, Path(__file__).with_name(f"{part}.py")], check=True)
            continue
        with (
            tempfile.TemporaryDirectory() as folder,
            patch("napari_flim_mbnet.project.saving.recent.data_folder", lambda: Path(folder)),
        ):
            viewer = napari.Viewer()
            viewer.window.resize(1366, 768)
            user = User(viewer)
            PARTS[part](user, Path(folder), options.peer)
            user.workspace.autosave.wait()
            viewer.close()
