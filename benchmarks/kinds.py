"""Object F1 and count error on many kinds of specimen, with default settings and no size given."""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
from datasets import DATA, LEFT_OUT, MASK_CLASSES, SPECIMENS, Field, fields, marked
from scipy import ndimage
from skimage.segmentation import find_boundaries

import napari_flim_mbnet as fm
from napari_flim_mbnet import metrics
from napari_flim_mbnet.core.markers import BACKGROUND, OBJECT
from napari_flim_mbnet.core.segmentation import as_objects
from napari_flim_mbnet.flim.network import weights
from napari_flim_mbnet.metrics import Tally

GROUPS = {"all": SPECIMENS, "left-out": LEFT_OUT}
DOTS = ("marrow", "adipocyte", "ki67")
_THUMBNAIL = 320


def truth_of(name: str, field: Field) -> np.ndarray:
    return as_objects(field.mask > 0 if name in MASK_CLASSES else field.mask)


def score(name: str, results: list[fm.Segmentation], test: list[Field]) -> dict[str, float]:
    pairs = [(r.labels, truth_of(name, f)) for r, f in zip(results, test, strict=True)]
    objects = [metrics.tally_objects(*pair) for pair in pairs]
    pooled, empty = Tally.pooled(objects), [t.found > 0 for t in objects if not t.true]
    return {
        "object F1": pooled.f1,
        "precision": pooled.precision,
        "recall": pooled.recall,
        "count error": metrics.count_error(objects),
        "Dice": Tally.pooled([metrics.tally_pixels(*pair) for pair in pairs]).f1,
        "false alarms": np.mean(empty) if empty else np.nan,
    }


def overlay(name: str, result: fm.Segmentation, field: Field, thickness: float) -> np.ndarray:
    """A dozen objects across, with true outlines in green and found ones in magenta."""
    truth = truth_of(name, field)
    side = int(min(14 * thickness, *truth.shape))
    corner = np.clip(
        np.median(np.argwhere(truth), axis=0) - side / 2, 0, np.subtract(truth.shape, side)
    )
    window = [(start + np.arange(_THUMBNAIL) * side / _THUMBNAIL).astype(int) for start in corner]
    pixels = np.moveaxis(field.image.planes(), 0, -1)[np.ix_(*window)].astype(float)
    low, high = np.quantile(pixels, [0.002, 0.998])
    picture = (255 * ((pixels - low) / (high - low + 1e-9)).clip(0, 1) * np.ones(3)).astype(
        np.uint8
    )
    for labels, colour in ((truth, (0, 220, 0)), (result.labels, (255, 0, 255))):
        picture[find_boundaries(labels[np.ix_(*window)], mode="inner")] = colour
    return picture


def with_masks(options: argparse.Namespace) -> pd.DataFrame:
    rows, pictures = [], []
    for name in options.sets:
        test = fields(name, options.split)
        test = test[:: -(-len(test) // options.most)]
        for marker_set in "-" if options.job == "cells" else options.markers:
            start = time.process_time()
            model = (
                fm.load_model("cells") if marker_set == "-" else fm.learn(marked(name, marker_set))
            )
            learned = time.process_time()
            results = [fm.segment(model, field.image) for field in test]
            seconds = {
                "learn s": learned - start,
                "image s": (time.process_time() - learned) / len(test),
            }
            size = {"thickness": model.thickness, "varies": float(model.sizes_vary)}
            rows.append({"set": name} | score(name, results, test) | size | seconds)
        if options.overlays:
            shown = max(range(len(test)), key=lambda index: (test[index].mask.any(), index))
            pictures.append(overlay(name, results[shown], test[shown], model.thickness))
    if options.overlays:
        pictures += [0 * pictures[0]] * (-len(pictures) % 5)
        lines = [np.hstack(pictures[first : first + 5]) for first in range(0, len(pictures), 5)]
        PIL.Image.fromarray(np.vstack(lines)).save(options.overlays)
    return pd.DataFrame(rows)


def clicks_at_dots(
    dots: pd.DataFrame, shape: tuple[int, ...], rng: np.random.Generator
) -> fm.Markers:
    """Four of the dots, and eight places in the tenth of the image that is furthest from any."""
    places = dots[["y", "x"]].to_numpy().astype(int).clip(0, np.subtract(shape, 1))
    unmarked = np.ones(shape, bool)
    unmarked[*places.T] = False
    distance = ndimage.distance_transform_edt(unmarked)
    background = rng.choice(np.argwhere(distance >= np.quantile(distance, 0.9)), 8)
    points = [*rng.choice(places, 4, replace=False), *background]
    return fm.Markers.from_points(points, [OBJECT] * 4 + [BACKGROUND] * 8)


def with_dots(options: argparse.Namespace) -> pd.DataFrame:
    def images(name: str, split: str) -> list[tuple[fm.Image, pd.DataFrame]]:
        folder = DATA / "dots" / name / split
        groups = pd.read_csv(folder / "points.csv").groupby("image")
        return [(fm.read_image(folder / "images" / file), dots) for file, dots in groups]

    rows = []
    for name in DOTS:
        train, test = images(name, "train"), images(name, options.split)
        for rng in map(np.random.default_rng, range(len(options.markers))):
            chosen = [train[index] for index in rng.permutation(len(train))[:3]]
            model = fm.learn([(im, clicks_at_dots(dots, im.shape, rng)) for im, dots in chosen])
            found = np.array([fm.segment(model, image).count for image, _ in test])
            true = np.array([len(dots) for _, dots in test])
            errors = {"count error": abs(found - true).sum(), "bias": (found - true).sum()}
            rows.append({"set": name} | {key: error / true.sum() for key, error in errors.items()})
    return pd.DataFrame(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("job", choices=("clicks", "cells", "dots"), help="cells uses no click")
    add("--sets", nargs="+", default=["all"], help="names, all, or left-out")
    add("--weights", type=Path, help="in place of those that ship")
    add("--split", default="test", help="train, to choose between designs")
    add("--markers", default="abc")
    add("--most", type=int, default=1000, help="images of a set")
    add("--overlays", type=Path, help="a picture to save, with a part of each set")
    options = parser.parse_args()
    options.sets = [name for given in options.sets for name in GROUPS.get(given, [given])]
    weights.PRETRAINED = options.weights or weights.PRETRAINED
    fm.segment(fm.learn([fm.sample()]), fm.sample()[0])  # so that no time includes compiling
    rows = with_dots(options) if options.job == "dots" else with_masks(options)
    table = rows.groupby("set", sort=False).mean()
    table.loc["mean"], table.loc["median"] = table.mean(), table.median()
    print(table.round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()
