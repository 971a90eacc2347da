"""FLIM beside the forest, as Markdown tables. docs/figures.md has the commands and the results."""

import argparse
import time
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import pandas as pd
from datasets import DATA, MASK_CLASSES, SETS, Field, fields, marked, simulate_clicks
from forest import Forest, features
from scipy import ndimage
from skimage.transform import rescale

import napari_flim_mbnet as fm
from napari_flim_mbnet import metrics
from napari_flim_mbnet.core.markers import BACKGROUND, OBJECT
from napari_flim_mbnet.core.segmentation import as_objects, object_areas
from napari_flim_mbnet.metrics import Tally
from napari_flim_mbnet.workflows.evaluate import score_counts, score_masks

MARKER_SETS = "abc"
TOUCHING = {"nuclei", "blood", "histology"}
"""The sets in which the forest gets its watershed."""
SHOWN = {
    "schisto": ["f_beta", "object_f1", "false_alarms"],
    "nuclei": ["object_f1", "count_error", "false_alarms"],
    "blood": ["dice"],
    "leukocytes": ["dice", "nucleus_dice"],
    "histology": ["object_f1", "dice"],
}


def timed(action: Callable, *arguments: object) -> tuple:
    start = time.perf_counter()
    return action(*arguments), time.perf_counter() - start


def show(rows: list[dict], keys: list[str]) -> None:
    """Print the means over the marker sets."""
    table = pd.DataFrame(rows).groupby(keys, sort=False).mean().reset_index()
    print("| " + " | ".join(table.columns) + " |\n" + "|---" * table.shape[1] + "|")
    for row in table.itertuples(index=False):
        print("| " + " | ".join(f"{v:.3f}" if isinstance(v, float) else str(v) for v in row) + " |")
    print(flush=True)


def tallies(name: str, result: fm.Segmentation, truth: np.ndarray) -> list[Tally]:
    whole = as_objects(truth > 0 if name in MASK_CLASSES else truth)
    found = [
        metrics.tally_pixels(result.labels, truth),
        metrics.tally_objects(result.labels, whole),
    ]
    if name in MASK_CLASSES:
        found.append(metrics.tally_pixels(result.class_map == 2, truth == 2))
    return found


def summary(name: str, per_image: Sequence[list[Tally]]) -> dict[str, float]:
    pixels, objects, *nucleus = map(list, zip(*per_image, strict=True))
    scores = score_counts([t.found for t in objects], [t.true for t in objects]) | {
        "f_beta": np.mean([tally.f_beta() for tally in pixels]),
        "dice": Tally.pooled(pixels).f1,
        "object_f1": Tally.pooled(objects).f1,
        "nucleus_dice": Tally.pooled(nucleus[0]).f1 if nucleus else np.nan,
    }
    return {measure: scores[measure] for measure in SHOWN[name]}


def score(name: str, model: fm.FlimModel, test: Sequence[Field]) -> dict[str, float]:
    return summary(name, [tallies(name, fm.segment(model, f.image), f.mask) for f in test])


@cache
def true_area(name: str) -> float:
    masks = [f.mask > 0 if name in MASK_CLASSES else f.mask for f in fields(name, "train")]
    areas = np.concatenate([object_areas(as_objects(mask)) for mask in masks])
    return float(np.median(areas[areas > 0]))


def learn_forest(name: str, pairs: Sequence[tuple[fm.Image, fm.Markers]]) -> Forest:
    stacks = [(features(image), markers) for image, markers in pairs]
    return Forest(stacks, true_area(name), name in TOUCHING)


def paper(options: argparse.Namespace) -> None:
    """The published pipeline, as in the paper's Table 1."""
    test, rows = fields("schisto", "test")[:: options.every], []
    for encoder in ("cluster", "bofp"):
        for marker_set in MARKER_SETS:
            settings = fm.FlimSettings.preset("paper", encoder=encoder)
            model, seconds = timed(fm.learn, marked("schisto", marker_set), settings)
            without = settings.model_copy(update={"dynamic_trees": False})
            for trees, variant in (
                (False, model.model_copy(update={"settings": without})),
                (True, model),
            ):
                results = [fm.segment(variant, field.image) for field in test]
                scores = score_masks((r.labels, f.mask) for r, f in zip(results, test, strict=True))
                curves = [
                    metrics.f_beta_curve(r.saliency, f.mask)
                    for r, f in zip(results, test, strict=True)
                ]
                rows.append(
                    {"encoder": encoder, "DT": trees, "parameters": model.parameters}
                    | {
                        key: scores[key]
                        for key in ("f_beta", "mae", "weighted_f", "object_f1", "false_alarms")
                    }
                    | {"curve_peak": np.mean(curves, axis=0).max(), "learn_s": seconds}
                )
    show(rows, ["encoder", "DT"])


def default(options: argparse.Namespace) -> None:
    """The default settings beside the forest, whose features are timed once for all marker sets."""
    for name in options.sets:
        test, rows = fields(name, "test")[:: options.every], []
        pairs = [marked(name, marker_set) for marker_set in MARKER_SETS]
        for model, seconds in (timed(fm.learn, own) for own in pairs):
            runs = [timed(fm.segment, model, field.image) for field in test]
            found = [tallies(name, r, f.mask) for (r, _), f in zip(runs, test, strict=True)]
            speed = {"learn_s": seconds, "image_s": np.mean([spent for _, spent in runs])}
            rows.append({name: "FLIM"} | summary(name, found) | speed)
        forests = [] if options.no_forest else [timed(learn_forest, name, own) for own in pairs]
        outcomes: list[list] = [[] for _ in forests]
        for field in test if forests else []:
            stack, shared = timed(features, field.image)
            for (forest, _), outcome in zip(forests, outcomes, strict=True):
                result, spent = timed(forest.segment, stack)
                outcome.append((tallies(name, result, field.mask), shared + spent))
        for (_, seconds), outcome in zip(forests, outcomes, strict=True):
            found, spent = zip(*outcome, strict=True)
            speed = {"learn_s": seconds, "image_s": np.mean(spent)}
            rows.append({name: "forest"} | summary(name, found) | speed)
        show(rows, [name])


def altered(field: Field, change: str) -> Field:
    """A field as another microscope would have taken it."""
    pixels, mask = np.moveaxis(field.image.planes(), 0, -1).astype(np.float32), field.mask
    if change == "gain and offset":
        pixels = 0.4 * pixels + 300
    elif change == "uneven light":
        y, x = np.ogrid[-1 : 1 : len(mask) * 1j, -1 : 1 : mask.shape[1] * 1j]
        pixels = pixels * (1 + 0.25 * x - 0.15 * (x * x + y * y))[..., None]
    elif change == "noise":
        pixels = pixels + np.random.default_rng(0).normal(0, 0.15 * pixels.std(), pixels.shape)
    elif change.startswith("size"):
        zoom = float(change.split()[1])
        pixels = rescale(pixels, zoom, channel_axis=-1)
        mask = rescale(mask, zoom, order=0, preserve_range=True, anti_aliasing=False)
    return Field(field.stem, fm.Image(pixels, "YXC"), mask)


def shifts(options: argparse.Namespace) -> None:
    """Models applied to altered test images, and models learned afresh at other sizes."""
    for name in options.sets:
        test, rows = fields(name, "test")[:: options.every], []
        models = [fm.learn(marked(name, marker_set)) for marker_set in MARKER_SETS]
        for change in ("none", "gain and offset", "uneven light", "noise", "size 0.8"):
            changed = [altered(field, change) for field in test]
            rows += [{name: change} | score(name, model, changed) for model in models]
        for change in ("size 0.4", "size 2"):
            changed = [altered(field, change) for field in test]
            for rng in map(np.random.default_rng, range(len(MARKER_SETS))):
                train = [field for field in fields(name, "train") if field.mask.any()]
                train = [altered(train[index], change) for index in rng.permutation(len(train))[:3]]
                clicks = [simulate_clicks(f, MASK_CLASSES.get(name, ()), rng) for f in train]
                model = fm.learn([(f.image, own) for f, own in zip(train, clicks, strict=True)])
                rows.append({name: f"{change}, new clicks"} | score(name, model, changed))
        show(rows, [name])


def transfer(options: argparse.Namespace) -> None:
    """Other specimens, without retraining."""
    rows = []
    test = fields("histology", "test")
    for marker_set in MARKER_SETS:
        pairs = marked("histology", marker_set)
        # Dark nuclei in H&E, in inverted grey, stand in for another kind of fluorescent nuclei.
        inverted = [Field(f.stem, fm.Image(-f.image.planes().mean(axis=0)), f.mask) for f in test]
        cases = [
            ("histology", "other patients", "histology", fm.learn(pairs), test),
            (
                "nuclei",
                "histology, inverted",
                "histology",
                fm.learn(marked("nuclei", marker_set)),
                inverted,
            ),
        ]
        for source, target, name, model, own in cases:
            rows.append(
                {
                    "learned on": source,
                    "applied to": target,
                    "F1": score(name, model, own)["object_f1"],
                }
            )
        for source, target, kind, zoom in (
            ("blood", "bccd", "RBC", 1),
            ("leukocytes", "bccd", "WBC", 0.7),
            ("schisto", "pinworm", "egg", 0.2),
        ):
            found = box_tally(
                fm.learn(marked(source, marker_set)), target, kind, zoom, options.every
            )
            rows.append({"learned on": source, "applied to": f"{target} {kind}", "F1": found.f1})
    show(rows, ["learned on", "applied to"])


def box_tally(model: fm.FlimModel, name: str, kind: str, zoom: float, every: int) -> Tally:
    """Objects of the last class against true boxes: a box is found if it holds a centre."""
    boxes, found = pd.read_csv(DATA / name / "test" / "boxes.csv"), []
    paths = sorted((DATA / name / "test" / "images").iterdir())
    for path in paths[:: every if len(paths) > 12 else 1]:
        image = fm.Image(rescale(fm.read_image(path).data, zoom, channel_axis=-1))
        table = fm.measure(fm.segment(model, image), image)
        free = list(
            table.loc[table["class"] == model.class_names[-1], ["y", "x"]].to_numpy() / zoom
        )
        true, count = boxes[(boxes["image"] == path.stem) & (boxes["class"] == kind)], len(free)
        for box in true.itertuples():
            inside = [
                i
                for i, (y, x) in enumerate(free)
                if box.ymin <= y < box.ymax and box.xmin <= x < box.xmax
            ]
            if inside:
                del free[inside[0]]
        found.append(Tally(count - len(free), count, len(true)))
    return Tally.pooled(found)


def largest_error(name: str, result: fm.Segmentation, truth: np.ndarray) -> tuple:
    """The depth, position and right label of the deepest wrong pixel."""
    classes = MASK_CLASSES.get(name, (OBJECT,))
    wanted = np.minimum(truth, len(classes))
    wrong = np.where(result.class_map != wanted, wanted + 1, 0)
    depth = sum(
        ndimage.distance_transform_edt(np.pad(wrong == v, 1))[1:-1, 1:-1]
        for v in range(1, len(classes) + 2)
    )
    point = np.unravel_index(depth.argmax(), depth.shape)
    return depth[point], point, (BACKGROUND, *classes)[wanted[point]]


def clicks(options: argparse.Namespace) -> None:
    """Accuracy against clicks. It starts with one of each label in each of three images, and each
    further click corrects the largest error in those."""
    for name in options.sets:
        test, rows = fields(name, "test")[:: options.every], []
        by_path = {field.image.name: field for field in fields(name, "train")}
        train = [by_path[image.name] for image, _ in marked(name, "a")]
        stacks = {field.stem: features(field.image) for field in (*train, *test)}
        for method in ("FLIM", "forest"):
            made = []
            for field in train:
                simulated = simulate_clicks(
                    field, MASK_CLASSES.get(name, ()), np.random.default_rng(0)
                )
                made.append(
                    list(
                        dict(
                            zip(simulated.labels, map(tuple, simulated.points), strict=True)
                        ).items()
                    )
                )
            for total in range(sum(map(len, made)), 37):
                markers = [
                    fm.Markers.from_points([p for _, p in own], [n for n, _ in own]) for own in made
                ]
                apply = _learner(method, name, train, markers, stacks)
                if total in (6, 9, 12, 18, 24, 36):
                    found = [tallies(name, apply(field), field.mask) for field in test]
                    rows.append({name: method, "clicks": total} | summary(name, found))
                errors = [largest_error(name, apply(field), field.mask) for field in train]
                worst = int(np.argmax([depth for depth, _, _ in errors]))
                made[worst].append((errors[worst][2], errors[worst][1]))
        show(rows, [name, "clicks"])


def _learner(
    method: str, name: str, train: list[Field], markers: list[fm.Markers], stacks: dict
) -> Callable[[Field], fm.Segmentation]:
    if method == "FLIM":
        model = fm.learn([(field.image, own) for field, own in zip(train, markers, strict=True)])
        return lambda field: fm.segment(model, field.image)
    pairs = [(stacks[field.stem], own) for field, own in zip(train, markers, strict=True)]
    forest = Forest(pairs, true_area(name), name in TOUCHING)
    return lambda field: forest.segment(stacks[field.stem])


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (paper, default, shifts, transfer, clicks)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--every", type=int, default=1, help="use only every n-th test image")
    parser.add_argument("--no-forest", action="store_true", help="in `default`, skip the forest")
    arguments = parser.parse_args()
    fm.learn([fm.sample()])  # so that no time includes compiling
    jobs[arguments.job](arguments)
