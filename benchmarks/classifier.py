"""The classifier on real images: detection, classes, FLIM's false objects, and rounds.

python benchmarks/classifier.py pinworm
python benchmarks/classifier.py paper bccd --preset paper --set epochs=2 memory=10
python benchmarks/classifier.py classes bccd --pictures
python benchmarks/classifier.py classes leukocytes --resnet
python benchmarks/classifier.py schisto
python benchmarks/classifier.py rounds leukocytes --parts 3

Times are CPU seconds on one thread. Peak memory is the process's, so each row is a run of its own.
`--resnet` needs the package transformers, and downloads microsoft/resnet-50.
"""

import argparse
import resource
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import torch
from datasets import DATA, Field, fields, marked
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from napari_flim_mbnet import (
    ClassifierModel,
    ClassifierSettings,
    FlimSettings,
    Image,
    Labelled,
    label_boxes,
    learn,
    read_labelled,
    segment,
    train_classifier,
)
from napari_flim_mbnet.classifier.boxes import boxes_of, iou, whole
from napari_flim_mbnet.classifier.cumulative import train_rounds
from napari_flim_mbnet.classifier.evaluation import score_boxes, score_classes
from napari_flim_mbnet.classifier.framing import Framing
from napari_flim_mbnet.classifier.pyramid import Pyramid
from napari_flim_mbnet.classifier.training.round_data import boxes_in
from napari_flim_mbnet.classifier.training.validation import folds_of, predict
from napari_flim_mbnet.core.lazy import evenly
from napari_flim_mbnet.io.labels.boxes import box_table
from napari_flim_mbnet.metrics import Tally, tally_objects
from napari_flim_mbnet.preprocessing.imaged_area import find_imaged_area
from napari_flim_mbnet.settings.classifier import ARTIFACT

MOST_TESTED = 300
"""Pictures. The paper's network is slow."""
HALF_MASKED = "000017"
"""This schisto training field has an egg without a mask, which would be judged an artifact."""


def show(**cells: object) -> None:
    print(", ".join(f"{k} {f'{v:.4g}' if isinstance(v, float) else v}" for k, v in cells.items()))


def cost(since: float) -> dict[str, float]:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return {"cpu_s": time.process_time() - since, "peak_mb": round(peak)}


def examples(name: str, split: str, pictures: bool = False) -> list[Labelled]:
    """Fields with boxes, or a picture of each object. A leukocyte's box is that of its mask."""
    if name == "leukocytes":
        table = pd.read_csv(DATA / name / split / "classes.csv", dtype=str, index_col="image")
        return [
            label_boxes(
                f.image, table["class"][f.stem], None if pictures else boxes_of(f.mask.clip(0, 1))
            )
            for f in fields(name, split)
        ]
    boxed = read_labelled(DATA / name / split / "images", DATA / name / split / "boxes.csv")
    return [picture for field in boxed for picture in crops(field)] if pictures else boxed


def crops(field: Labelled) -> Iterator[Labelled]:
    planes = field.read()
    for kind, (y, x, bottom, right) in zip(field.classes, field.boxes.astype(int), strict=True):
        crop = planes[:, y:bottom, x:right]
        yield Labelled(field.name, partial(Image, crop, "CYX"), (kind,), field=field.name)


def shifted(field: Labelled, rng: np.random.Generator) -> Labelled:
    """Cut the field off just behind its object on two sides, which moves that towards a corner."""
    planes, box = field.read(), field.boxes[0]
    window = whole(planes.shape)[0]
    for axis in (0, 1):
        side = axis + 2 * rng.integers(2)
        window[side] = box[side] + rng.uniform(0.1, 0.4) * (window[side] - box[side])
    top, left, bottom, right = window.astype(int)
    part = planes[:, top:bottom, left:right]
    return replace(
        field, open=partial(Image, part, "CYX"), boxes=field.boxes - [top, left, top, left]
    )


def detect(model: ClassifierModel, tests: Sequence[Labelled], **head: object) -> None:
    found, true, since = [], [], time.process_time()
    for field in tests:
        result = model.segment(field.read())
        kinds = np.array(result.class_names)[result.classes]
        found.append(
            box_table(field.name, boxes_of(result.labels), kinds).assign(score=result.scores)
        )
        true.append(box_table(field.name, field.boxes, field.classes))
    seconds = (time.process_time() - since) / len(tests)
    show(**head, **score_boxes(pd.concat(found), pd.concat(true)), cpu_s_a_field=seconds)


def timed(labelled: Sequence[Labelled], settings: ClassifierSettings) -> ClassifierModel:
    since = time.process_time()
    model = train_classifier(labelled, settings)
    show(trained_on=model.rounds[-1].examples, **cost(since))
    return model


def pinworm(options: argparse.Namespace, settings: ClassifierSettings) -> None:
    model, tests = timed(examples("pinworm", "train"), settings), examples("pinworm", "test")
    for shift in range(options.shifts):
        rng = np.random.default_rng(shift)
        detect(model, [shifted(field, rng) for field in tests], shift=shift)
    if options.shifts > 1:
        detect(model, tests, shift="none")


def accuracy(predictions: pd.DataFrame) -> float:
    return float((predictions["true"] == predictions["said"]).mean())


def resnet(train: Sequence[Labelled], tests: Sequence[Labelled]) -> pd.DataFrame:
    """Logistic regression on ImageNet ResNet-50's frozen features of 128 x 128 crops."""
    from transformers import ResNetModel

    backbone = ResNetModel.from_pretrained("microsoft/resnet-50").eval()
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]

    @torch.inference_mode()
    def features(labelled: Sequence[Labelled]) -> Iterator[np.ndarray]:
        for image in labelled:
            planes = image.read()
            boxes = Framing(context=1, square=False).windows(
                boxes_in(image, planes.shape), planes.shape
            )
            windows = (torch.from_numpy(Pyramid(planes).cut(boxes, 128)) - mean) / deviation
            yield from backbone(windows).pooler_output.flatten(1).numpy()

    since = time.process_time()
    head = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    head.fit(list(features(train)), [kind for image in train for kind in image.classes])
    show(trained_on=sum(len(image.classes) for image in train), **cost(since))
    true = [kind for image in tests for kind in image.classes]
    return pd.DataFrame({"true": true, "said": head.predict(list(features(tests)))})


def classes(options: argparse.Namespace, settings: ClassifierSettings) -> None:
    train, tests = (examples(options.name, split, options.pictures) for split in ("train", "test"))
    if options.resnet:
        predictions = resnet(train, tests)
    else:
        model = timed(train, settings)
        predictions = predict(model, tests)
        if options.fields:
            detect(model, tests[: options.fields], fields=options.fields)
    show(accuracy=accuracy(predictions), called_artifact=sum(predictions["said"] == ARTIFACT))
    print(score_classes(predictions).round(3).to_string())


def rounds(options: argparse.Namespace, settings: ClassifierSettings) -> None:
    """Give the training fields in parts, a round each, and score every round on the test set."""
    train, tests = (examples(options.name, split, options.pictures) for split in ("train", "test"))
    parts = folds_of(train, options.parts, settings.seed) if options.parts > 1 else [0] * len(train)
    model = None
    for part in range(options.parts):
        given = [image for image, at in zip(train, parts, strict=True) if at == part]
        start, since = model, time.process_time()
        for model in train_rounds(given, settings, start):
            spent = cost(since)
            show(accuracy=accuracy(predict(model, tests)), **spent, check=model.rounds[-1])
            since = time.process_time()


def eggs_and_artifacts(split: str, rng: np.random.Generator) -> Iterator[Labelled]:
    """Five shifted crops of each pinworm egg, and five of its field's boldest other things."""
    for field in examples("pinworm", split):
        planes, egg = field.read(), field.boxes[0]
        size = egg[2:] - egg[:2]
        imaged = find_imaged_area(planes).overview
        corners = rng.uniform(0, imaged.shape - size, (300, 2))
        others = np.hstack([corners, corners + size]).astype(int)
        others = [box for box in others if imaged[box[0] : box[2], box[1] : box[3]].all()]
        others.sort(key=lambda box: -planes[1, box[0] : box[2], box[1] : box[3]].std())
        taken = [egg]
        for box in others:
            if len(taken) <= 5 and iou(box[None], np.array(taken)).max() < 0.05:
                taken.append(box)
        eggs = egg + np.tile(rng.uniform(-0.1, 0.1, (5, 2)) * size, 2)
        kinds = ["egg"] * 5 + [ARTIFACT] * len(taken[1:])
        yield from crops(replace(field, classes=tuple(kinds), boxes=np.vstack([eggs, taken[1:]])))


def paper_pictures(name: str, each: int) -> tuple[list[Labelled], list[Labelled]]:
    """Training pictures in classes of equal size, as in the paper, and test pictures."""
    rng = np.random.default_rng(0)
    if name == "pinworm":
        return list(eggs_and_artifacts("train", rng)), list(eggs_and_artifacts("test", rng))
    pictures = examples(name, "train", pictures=True)
    order = pd.Series([picture.classes[0] for picture in pictures]).sample(frac=1, random_state=0)
    chosen = order.groupby(order).head(each).index
    tests = examples(name, "test", pictures=True)
    return [pictures[index] for index in chosen], evenly(tests, MOST_TESTED)


def paper(options: argparse.Namespace, settings: ClassifierSettings) -> None:
    """Train on pictures, and score the last round on those of other fields."""
    train, tests = paper_pictures(options.name, options.each)
    since = time.process_time()
    for model in train_rounds(train, settings):
        show(**cost(since), check=model.rounds[-1])
    predictions = predict(model, tests)
    show(trained_on=len(train), tested_on=len(tests), accuracy=accuracy(predictions))
    print(score_classes(predictions).round(3).to_string())


def judged(field: Field, labels: np.ndarray) -> Labelled:
    """A reviewer's verdicts, simulated: an object is an egg if its box meets a true egg's."""
    boxes = boxes_of(labels)
    overlap = iou(boxes, boxes_of(field.mask)).max(axis=1, initial=0)
    return label_boxes(field.image, np.where(overlap > 0.4, "egg", ARTIFACT), boxes)


def schisto(options: argparse.Namespace, settings: ClassifierSettings) -> None:
    for markers in options.markers:
        flim = learn(marked("schisto", markers), FlimSettings.preset(options.flim))
        found = [
            (f, segment(flim, f.image).labels)
            for f in fields("schisto", "train")
            if f.stem != HALF_MASKED
        ]
        verdicts = [judged(field, labels) for field, labels in found if labels.any()]
        show(markers=markers, **pd.Series([c for v in verdicts for c in v.classes]).value_counts())
        for classifier in (None, timed(verdicts, settings)):
            tally = Tally.pooled(
                [
                    tally_objects(segment(flim, f.image, classifier=classifier).labels, f.mask)
                    for f in fields("schisto", "test")
                ]
            )
            false = tally.found - tally.hits
            show(
                classifier=bool(classifier),
                eggs=tally.hits,
                of=tally.true,
                false=false,
                f1=tally.f1,
            )


def main() -> None:
    tasks = {task.__name__: task for task in (pinworm, classes, rounds, paper, schisto)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("task", choices=tasks)
    parser.add_argument(
        "name", nargs="?", choices=["bccd", "leukocytes", "pinworm"], default="leukocytes"
    )
    parser.add_argument("--preset", default="default")
    parser.add_argument("--set", nargs="+", default=[], metavar="NAME=VALUE")
    parser.add_argument(
        "--pictures", action="store_true", help="a picture of each object, no boxes"
    )
    parser.add_argument("--resnet", action="store_true", help="the pretrained baseline")
    parser.add_argument("--fields", type=int, default=0, help="test fields to search as well")
    parser.add_argument("--shifts", type=int, default=5, help="shifted copies of the test fields")
    parser.add_argument("--each", type=int, default=30, help="training pictures of each class")
    parser.add_argument("--parts", type=int, default=1)
    parser.add_argument("--markers", default="abc")
    parser.add_argument("--flim", default="default", help="the preset of the FLIM that is checked")
    options = parser.parse_args()
    torch.set_num_threads(1)
    overrides = dict(pair.split("=") for pair in options.set)
    tasks[options.task](options, ClassifierSettings.preset(options.preset, **overrides))


if __name__ == "__main__":
    main()
