"""The Ki-67 index's error, small spots from clicks, and what the measures add to a batch.

python benchmarks/assays.py ki67|spots|cost [--decoder NAME]
"""

import argparse
import tempfile
import time
from collections.abc import Callable

import numpy as np
import pandas as pd
from datasets import DATA, Field, fields
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import napari_flim_mbnet as fm
from napari_flim_mbnet.analysis.frame import Frame
from napari_flim_mbnet.analysis.measures.background import background
from napari_flim_mbnet.analysis.measures.intensities import intensities
from napari_flim_mbnet.analysis.measures.outlines import outline_measures
from napari_flim_mbnet.core.rle import to_runs
from napari_flim_mbnet.io.writers.rows import format_rows

KI67 = DATA / "dots" / "ki67"
CLEAR = 10  # pixels from every dot, at which a place counts as background
SPOT_SPACING = 2  # widths between the centres of two spots, at least


def pick(places: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    return places[rng.choice(len(places), min(count, len(places)), replace=False)]


def ki67_clicks(image: fm.Image, dots: pd.DataFrame, rng: np.random.Generator) -> fm.Markers:
    """Four of each class's dots, and eight places of background."""
    pixels = np.argwhere(np.ones(image.shape))
    clear = pixels[cdist(pixels, dots[["y", "x"]]).min(axis=1) > CLEAR]
    # Some nuclei have no dot, and a person would not click those.
    brightness = image.planes().mean(axis=0)[tuple(clear.T)]
    clicks = {"background": pick(clear[brightness >= np.quantile(brightness, 0.25)], 8, rng)}
    for name, of_class in dots.groupby("class"):
        clicks[str(name)] = pick(of_class[["y", "x"]].to_numpy().astype(int), 4, rng)
    labels = [name for name, points in clicks.items() for _ in points]
    return fm.Markers.from_points(np.concatenate(list(clicks.values())), labels)


def ki67(settings: fm.FlimSettings) -> None:
    train, test = (pd.read_csv(KI67 / split / "points.csv") for split in ("train", "test"))
    true = pd.crosstab(test["image"].str.removesuffix(".png"), test["class"])
    true_counts = true.sum(axis=1)
    true_index = 100 * true["positive"] / true_counts
    rows = []
    for seed in range(3):
        rng, pairs = np.random.default_rng(seed), []
        for name in rng.choice(train["image"].unique(), 3, replace=False):
            image = fm.read_image(KI67 / "train" / "images" / name)
            pairs.append((image, ki67_clicks(image, train[train["image"] == name], rng)))
        with tempfile.TemporaryDirectory() as out:
            counts = fm.run(fm.learn(pairs, settings), KI67 / "test" / "images", out).counts
        counts = counts.set_index("image").loc[true.index]
        errors = counts["percent_positive"].fillna(0) - true_index
        rows.append(
            {
                "mean error, points": errors.abs().mean(),
                "largest": errors.abs().max(),
                "pooled index": 100 * counts["count_positive"].sum() / counts["count"].sum(),
                "count error, %": 100
                * (counts["count"] - true_counts).abs().sum()
                / true_counts.sum(),
            }
        )
    table = pd.DataFrame(rows)
    print(pd.concat([table, table.mean().to_frame("mean").T]).round(1).to_string())
    print(f"true pooled index {100 * true['positive'].sum() / true_counts.sum():.1f}")


def spotted(field: Field, width: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A corner of real nuclei with Gaussian spots of this full width at half maximum, and those.

    The nuclei are 100 photons bright, and a spot adds 100 to 300.
    """
    corner = np.s_[:256, :256]
    nuclei, inside = field.image.planes()[0][corner].astype(float), field.mask[corner] > 0
    nuclei = 100 * (nuclei - nuclei.min()) / (np.median(nuclei[inside]) - nuclei.min())
    spots = np.empty((0, 2))
    for place in pick(np.argwhere(ndimage.binary_erosion(inside, iterations=3)), 80, rng):
        place = place + rng.uniform(-0.5, 0.5, 2)
        if cdist([place], spots).min(initial=np.inf) > SPOT_SPACING * width:
            spots = np.vstack([spots, place])
    distances = cdist(np.argwhere(np.ones(inside.shape)), spots)
    light = 0.5 ** ((2 * distances / width) ** 2) @ rng.uniform(100, 300, len(spots))
    return (100 + rng.poisson(10 + nuclei + light.reshape(inside.shape))).astype(np.uint16), spots


def spots(settings: fm.FlimSettings) -> None:
    full = [field for field in fields("nuclei", "train") if field.mask[:256, :256].any()]
    for width in (2, 3, 4, 5):
        rng, pairs = np.random.default_rng(width), []
        for field in full[:3]:
            pixels, centres = spotted(field, width, rng)
            places = np.argwhere(np.ones(pixels.shape))
            clear = places[cdist(places, centres).min(axis=1) > SPOT_SPACING * width]
            in_nuclei = field.mask[tuple(clear.T)] > 0
            clicks = [pick(centres, 4, rng).round(), pick(clear[in_nuclei], 6, rng)]
            clicks.append(pick(clear[~in_nuclei], 2, rng))
            labels = ["spot"] * 4 + ["background"] * 8
            pairs.append((pixels, fm.Markers.from_points(np.concatenate(clicks), labels)))
        model, matched, found, true = fm.learn(pairs, settings), 0, 0, 0
        for field in full[3:8]:
            pixels, centres = spotted(field, width, rng)
            objects = fm.measure(fm.segment(model, pixels), pixels)
            near = cdist(objects[["y", "x"]], centres) <= 2
            matched += near[linear_sum_assignment(near, maximize=True)].sum()
            found, true = found + len(objects), true + len(centres)
        print(f"{width} pixels: F1 {2 * matched / (found + true):.2f}, {found} found of {true}")


def cpu_seconds(work: Callable[[], object]) -> float:
    """The least of three tries."""
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def cost_of(name: str) -> None:
    """With a ready MBnet, the fastest model, so that the shares are as large as they get."""
    model, images = fm.load_model(name), fm.find_images(DATA / name / "test" / "images")

    def batch(**options: object) -> float:
        def run() -> None:
            with tempfile.TemporaryDirectory() as out:
                fm.run(model, images, out, settings=fm.BatchSettings(workers=1, **options))

        return cpu_seconds(run)

    def measures(image: fm.Image) -> float:
        found = fm.segment(model, image)
        runs, imaged = to_runs(found.labels), Frame(image.shape).imaged
        table = {
            column: values.to_numpy(str if column == "class" else None)
            for column, values in fm.measure(found, image).items()
        }
        basic = dict(list(table.items())[: list(table).index("aspect_ratio") + 1])

        def work() -> None:
            outline_measures(runs, found.count, None)
            intensities(runs, found.count, image)
            background(image, imaged)
            format_rows(name, table)

        return cpu_seconds(work) - cpu_seconds(lambda: format_rows(name, basic))

    bare = batch(contact_sheet=False, workbook_rows=0)
    seconds = {
        "a batch without contact sheet and sheet of objects": bare,
        "of that, intensities (the mean too), outlines and their text": sum(
            measures(file.read()) for file in images.values()
        ),
        "the contact sheet adds": batch(workbook_rows=0) - bare,
        "the sheet of objects adds": batch(contact_sheet=False) - bare,
    }
    for title, value in seconds.items():
        print(f"{name}: {title}: {1000 * value / len(images):.1f} CPU ms an image")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("ki67", "spots", "cost"))
    parser.add_argument("--decoder")
    options = parser.parse_args()
    chosen = fm.FlimSettings(**({"decoder": options.decoder} if options.decoder else {}))
    if options.what == "cost":
        for ready in ("nuclei", "blood"):
            cost_of(ready)
    else:
        {"ki67": ki67, "spots": spots}[options.what](chosen)
