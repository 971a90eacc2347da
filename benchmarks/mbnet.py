"""MBnet's accuracy beside its baselines, the paper's experiments, and the ready models.

python benchmarks/mbnet.py masks nuclei --preset paper
python benchmarks/mbnet.py teacher blood --markers a
python benchmarks/mbnet.py folds blood --preset paper --set epochs=50
python benchmarks/mbnet.py ablations blood
python benchmarks/mbnet.py ready nuclei
python benchmarks/mbnet.py shifts nuclei
python benchmarks/mbnet.py corrections nuclei
"""

import argparse
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from datasets import Field, fields, marked
from scipy import ndimage
from skimage import feature, filters, measure, segmentation

from napari_flim_mbnet.io.models import load_model, save_model
from napari_flim_mbnet.mbnet.examples import Example, instances, typical_diameter
from napari_flim_mbnet.mbnet.grids import resize, resize_labels
from napari_flim_mbnet.mbnet.model import MbnetModel
from napari_flim_mbnet.mbnet.ready import READY_MODELS
from napari_flim_mbnet.mbnet.training import train_mbnet
from napari_flim_mbnet.metrics import (
    Tally,
    count_agreement,
    count_error,
    matched_objects,
    tally_objects,
    tally_pixels,
)
from napari_flim_mbnet.pipeline.model_input import describe
from napari_flim_mbnet.settings.mbnet import MbnetSettings
from napari_flim_mbnet.workflows.train import learn

READY = {"steps": 5000, "size_range": 1.6, "stain_range": 2.5}
"""A ready model trains for longer, on more varied crops."""
COLUMNS = (
    "set", "method", "parameters", "training CPU s", "Dice", "IoU", "object F1", "count error",
    "relative error", "Pearson", "Wilcoxon p", "CPU ms an image",
)  # fmt: skip
Labeller = Callable[[np.ndarray], np.ndarray]


def examples(some: Sequence[Field]) -> list[Example]:
    return [Example(field.image.planes(), field.mask, name=field.stem) for field in some]


def report(head: Sequence[object], label: Labeller, tests: Sequence[Example]) -> float:
    """Print a row of the table, and return its Dice. A binary mask's objects are its blobs."""
    label(tests[0].planes)  # compiles
    pixels, objects, seconds = [], [], 0.0
    for test in tests:
        start = time.process_time()
        found = label(test.planes)
        seconds += time.process_time() - start
        binary = np.isin(test.mask, (0, test.mask.max())).all()
        pixels.append(tally_pixels(found, test.mask))
        objects.append(tally_objects(found, measure.label(test.mask) if binary else test.mask))
    area = Tally.pooled(pixels)
    counts = count_agreement([t.found for t in objects], [t.true for t in objects])
    cells = (
        *(f"{value:.3f}" for value in (area.f1, area.iou, Tally.pooled(objects).f1)),
        f"{count_error(objects):.1%}",
        f"{counts.relative_error:.3f} ± {counts.relative_error_deviation:.3f}",
        f"{counts.pearson:.3f}",
        f"{counts.wilcoxon_p:.2g}",
        f"{1000 * seconds / len(tests):.0f}",
    )
    print("", *head, *cells, "", sep=" | ", flush=True)
    return area.f1


def labeller(model: MbnetModel, diameter: float | None = None) -> Labeller:
    return lambda planes: model.segment(planes, diameter).labels


def trial(
    name: str,
    method: str,
    settings: MbnetSettings,
    training: Sequence[Example],
    tests: Sequence[Field],
    keep: Path | None = None,
) -> float:
    """Train, print the row, and return its Dice."""
    start = time.process_time()
    model = train_mbnet(training, settings)
    head = (name, method, model.parameters, round(time.process_time() - start))
    if keep:
        known = describe([field.image for field in fields(name, "train")])
        save_model(model.model_copy(update={"trained_on": known}), keep)
    return report(head, labeller(model), examples(tests))


def otsu_watershed(planes: np.ndarray, bright: bool, diameter: float) -> np.ndarray:
    """The classical baseline. It is told the objects' polarity and size."""
    grey = ndimage.gaussian_filter(planes.mean(axis=0), diameter / 30)
    inside = ndimage.binary_fill_holes((grey > filters.threshold_otsu(grey)) == bright)
    depth = ndimage.gaussian_filter(ndimage.distance_transform_edt(inside), diameter / 15)
    peaks = feature.peak_local_max(depth, round(diameter / 3), 1, exclude_border=False)
    seeds = np.zeros(inside.shape, int)
    seeds[*peaks.T] = np.arange(1, len(peaks) + 1)
    return segmentation.watershed(-depth, seeds, mask=inside)


def otsu(name: str, settings: MbnetSettings, args: argparse.Namespace) -> None:
    training = examples(fields(name, "train"))
    gaps = [e.planes[:, e.mask > 0].mean() - e.planes.mean() for e in training if e.mask.any()]
    label = partial(otsu_watershed, bright=np.median(gaps) > 0, diameter=typical_diameter(training))
    report((name, "Otsu and watershed", "", ""), label, examples(fields(name, "test")))


def masks(name: str, settings: MbnetSettings, args: argparse.Namespace) -> None:
    training = examples(fields(name, "train"))
    trial(name, f"masks, {args.preset}", settings, training, fields(name, "test"), args.keep)


def teacher(name: str, settings: MbnetSettings, args: argparse.Namespace) -> None:
    """The student sees the training images, model-labelled by a FLIM network, and no true mask."""
    tests = fields(name, "test")
    for marker_set in args.markers:
        flim = learn(marked(name, marker_set))

        def label(planes: np.ndarray, flim=flim) -> np.ndarray:
            return flim.segment(planes).labels

        report((name, f"teacher {marker_set}", flim.parameters, ""), label, examples(tests))
        lessons = [e._replace(mask=label(e.planes)) for e in examples(fields(name, "train"))]
        trial(name, f"student {marker_set}", settings, lessons, tests, args.keep)


def folds(name: str, settings: MbnetSettings, args: argparse.Namespace) -> None:
    """Five-fold cross-validation within the training split."""
    pool, dice = fields(name, "train"), []
    for fold in range(5):
        training = examples([field for i, field in enumerate(pool) if i % 5 != fold])
        dice.append(trial(name, f"fold {fold + 1}", settings, training, pool[fold::5]))
    print(f"Dice over the folds: {np.mean(dice):.3f} ± {np.std(dice):.3f}")


def ablations(name: str, settings: MbnetSettings, args: argparse.Namespace) -> None:
    training = examples(fields(name, "train"))
    for preset in MbnetSettings.presets:
        variant = MbnetSettings.preset(preset, **dict(args.set))
        trial(name, preset, variant, training, fields(name, "test"))


def ready(name: str, settings: MbnetSettings, args: argparse.Namespace) -> None:
    """Train a ready model, and write it into the package."""
    training, settings = examples(fields(name, "train")), MbnetSettings(**READY | dict(args.set))
    trial(name, "ready", settings, training, fields(name, "test"), READY_MODELS[name])


def shifts(name: str, settings: MbnetSettings, args: argparse.Namespace) -> None:
    """A ready model on every third test image, made to look as if from another microscope."""
    model, tests = load_model(READY_MODELS[name]), examples(fields(name, "test")[::3])
    assert isinstance(model, MbnetModel)
    rng = np.random.default_rng(0)
    changes = {
        "unchanged": lambda p: p,
        "gain 0.2, offset 50": lambda p: 0.2 * p + 50,
        "light falls by 40%": lambda p: p * np.linspace(1, 0.6, p.shape[2]),
        "gamma 0.6": lambda p: p**0.6,
        "noise of 0.3 deviations": lambda p: p + rng.normal(0, 0.3 * p.std(), p.shape),
    }
    if model.channels > 1:
        changes |= {"grey": lambda p: p[1:2], "red and blue swapped": lambda p: p[::-1]}
    for method, change in changes.items():
        changed = [test._replace(planes=change(test.planes)) for test in tests]
        report((name, method, "", ""), labeller(model), changed)
    for zoom in (0.4, 0.7, 1.4, 2):
        shapes = [tuple(round(zoom * side) for side in test.mask.shape) for test in tests]
        zoomed = [
            Example(resize(test.planes, shape), resize_labels(test.mask, shape))
            for test, shape in zip(tests, shapes, strict=True)
        ]
        for method, diameter in (("", None), (", diameter given", zoom * model.diameter)):
            report((name, f"zoom {zoom}{method}", "", ""), labeller(model, diameter), zoomed)


def correct(found: np.ndarray, truth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A simulated user's mask: the result with up to ten mistakes put right, specks aside."""
    areas = np.bincount(truth.ravel())
    specks = np.flatnonzero(areas < np.quantile(areas[1:], 0.9) / 100)
    missed = np.setdiff1d(truth, [0, *specks, *matched_objects(truth, found)])
    false = np.setdiff1d(found, [0, *matched_objects(found, truth)])
    places = [truth == label for label in missed]
    places += [found == label for label in false if (truth[found == label] > 0).mean() < 0.5]
    mask = found.copy()
    for index in rng.permutation(len(places))[:10]:
        erased = np.isin(found, np.intersect1d(found[places[index]], false))
        mask[erased] = 0
        for label in np.intersect1d(truth[erased | places[index]], missed):
            mask[truth == label] = found.max() + label
    return mask


def corrections(name: str, settings: MbnetSettings, args: argparse.Namespace) -> None:
    """A ready model, retrained on two corrected training images, on the test images."""
    start, rng = load_model(READY_MODELS[name]), np.random.default_rng(0)
    assert isinstance(start, MbnetModel)

    usual = fields(name, "train")[0].image.planes()
    dark, noise = usual.min(), np.sqrt(usual - usual.min(), dtype=np.float32).std() / 4

    def degrade(planes: np.ndarray) -> np.ndarray:
        blur = start.diameter / 15
        planes = ndimage.gaussian_filter(planes.astype(np.float32), (0, blur, blur))
        planes = np.sqrt(np.maximum(planes - dark, 0))
        return planes + noise * rng.standard_normal(planes.shape, np.float32)

    for look, change in (("unchanged", np.asarray), ("blur, gamma and noise", degrade)):
        shown, tests = (
            [example._replace(planes=change(example.planes)) for example in examples(some)]
            for some in (fields(name, "train")[:2], fields(name, "test"))
        )
        lessons = [
            e._replace(mask=correct(start.segment(e.planes).labels, instances(e.mask, 1), rng))
            for e in shown
        ]
        began = time.process_time()
        model = train_mbnet(lessons, settings, start)
        spent = round(time.process_time() - began)
        for method, own, seconds in (("ready", start, ""), ("retrained", model, spent)):
            tallies = (tally_objects(own.segment(e.planes).labels, e.mask) for e in lessons)
            left = Tally.pooled(list(tallies))
            title = f"{look}, {method}: {left.found + left.true - 2 * left.hits} unlike the masks"
            report((name, title, own.parameters, seconds), labeller(own), tests)


def main() -> None:
    every = (otsu, masks, teacher, folds, ablations, ready, shifts, corrections)
    jobs = {job.__name__: job for job in every}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("job", choices=jobs)
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--preset", default="default")
    parser.add_argument(
        "--set", nargs="+", default=[], type=lambda text: text.split("=", 1), metavar="NAME=VALUE"
    )
    parser.add_argument("--markers", default="abc", help="the teachers' marker sets")
    parser.add_argument("--keep", type=Path, help="save the last model of masks or teacher here")
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    print("", *COLUMNS, "", sep=" | ")
    print("", *["---"] * len(COLUMNS), "", sep=" | ")
    for name in args.sets:
        jobs[args.job](name, MbnetSettings.preset(args.preset, **dict(args.set)), args)


if __name__ == "__main__":
    main()
