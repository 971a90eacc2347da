"""What outlines and corrections teach, with default settings. The user is simulated from masks."""

import argparse
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from datasets import LEFT_OUT, Field, fields, marked
from kinds import score, truth_of

import napari_flim_mbnet as fm
from napari_flim_mbnet import metrics
from napari_flim_mbnet.core.markers import BACKGROUND, OBJECT
from napari_flim_mbnet.core.uncertainty import expected_errors
from napari_flim_mbnet.flim.network import weights
from napari_flim_mbnet.settings.classifier import ARTIFACT

Row = dict[str, float | str]


class Trial:
    """One kind of specimen with one marker set."""

    def __init__(self, name: str, options: argparse.Namespace) -> None:
        self.name, self.options, self.memory = name, options, fm.Memory()
        by_file = {field.image.name: field for field in fields(name, "train")}
        pairs = marked(name, options.markers)
        self.marked = [by_file[image.name] for image, _ in pairs]
        self.evidence = [fm.Evidence(by_file[im.name].image, markers) for im, markers in pairs]
        stems = {field.stem for field in self.marked} if options.split == "train" else set()
        test = [field for field in fields(name, options.split) if field.stem not in stems]
        self.test = test[:: -(-len(test) // options.most)]
        self.from_clicks = fm.learn(self.evidence, memory=self.memory)

    def scored(self, model: fm.FlimModel) -> Row:
        with self.memory.in_use():
            results = [fm.segment(model, field.image) for field in self.test]
        scores = score(self.name, results, self.test)
        return {key: scores[key] for key in ("object F1", "count error")}

    def tuned(self, evidence: list[fm.Evidence]) -> Row:
        at_once = self.scored(fm.learn(evidence, memory=self.memory))["object F1"]
        start = time.process_time()
        model, quality, _ = fm.tune(evidence)
        return {
            "CPU s": time.process_time() - start,
            "took over": float(model.weights.tuned),
            "own figure": quality.f1 if quality.true else np.nan,
            "clicks": self.scored(self.from_clicks)["object F1"],
            "at once": at_once,
        } | self.scored(model)


def outlines(trial: Trial) -> Iterator[Row]:
    """The clicked objects are outlined."""
    evidence = []
    for field, own in zip(trial.marked, trial.evidence, strict=True):
        truth = truth_of(trial.name, field)
        clicked = truth[*own.markers.points[own.markers.labels != BACKGROUND].T]
        mask = truth * np.isin(truth, clicked)
        evidence.append(fm.Evidence.from_mask(own.image, mask, own.markers, partly_labelled=True))
    yield trial.tuned(evidence)


def whole(trial: Trial) -> Iterator[Row]:
    """The marked images are wholly corrected."""
    masks = [truth_of(trial.name, field) for field in trial.marked]
    pairs = list(zip(trial.evidence, masks, strict=True))
    yield trial.tuned([fm.Evidence.from_mask(own.image, mask, own.markers) for own, mask in pairs])


def mbnet(trial: Trial) -> Iterator[Row]:
    """An MBnet learns from the same wholly corrected images, from nothing."""
    start = time.process_time()
    model = fm.train_mbnet([(field.image, truth_of(trial.name, field)) for field in trial.marked])
    yield {"CPU s": time.process_time() - start} | trial.scored(model)


def worst_error(found: np.ndarray, truth: np.ndarray) -> tuple[int, np.ndarray, str]:
    """The area, the mask and the class of the largest missed or false object."""
    missed = np.bincount(truth.ravel())
    missed[[0, *metrics.matched_objects(truth, found)]] = 0
    false = np.bincount(found.ravel())
    false[[0, *metrics.matched_objects(found, truth)]] = 0
    # A find that lies mostly on true objects is mended by outlining those.
    false[np.bincount(found.ravel(), (truth > 0).ravel()) > false / 2] = 0
    if false.max() > missed.max():
        return false.max(), (found == false.argmax()) & (truth == 0), ARTIFACT
    return missed.max(), truth == missed.argmax(), OBJECT


def mending(trial: Trial) -> Iterator[Row]:
    """The worst error in the marked images is mended, again and again."""
    evidence, model, options = list(trial.evidence), trial.from_clicks, trial.options
    truths = [truth_of(trial.name, field) for field in trial.marked]
    yield {"corrections": 0} | trial.scored(model)
    for done in range(1, options.corrections + 1):
        with trial.memory.in_use():
            shown = [fm.segment(model, own.image, corrections=own.corrections) for own in evidence]
        errors = [worst_error(s.labels, truth) for s, truth in zip(shown, truths, strict=True)]
        index = int(np.argmax([area for area, _, _ in errors]))
        area, mask, name = errors[index]
        if area:
            corrections = evidence[index].corrections.under(mask, [name], "YX")
            evidence[index] = replace(evidence[index], corrections=corrections)
        if done % options.tune_every == 0:
            model = fm.tune(evidence, rival=model, memory=trial.memory).model
        elif area:
            model = fm.learn(evidence, memory=trial.memory, start=model)
        if done % 5 == 0:
            yield {"corrections": done} | trial.scored(model)


def flags(trial: Trial) -> Iterator[Row]:
    """The share of all errors in the fifth of the images that is flagged first."""

    def errors_of(field: Field) -> tuple[float, int]:
        result = fm.segment(trial.from_clicks, field.image)
        hits, found, true = metrics.tally_objects(result.labels, truth_of(trial.name, field))
        return expected_errors(result.doubt, result.count), found + true - 2 * hits

    expected, errors = np.array([errors_of(field) for field in trial.test]).T
    fifth = max(round(len(errors) / 5), 1)
    yield {
        "by chance": fifth / len(errors),
        "flagged": errors[np.argsort(-expected)[:fifth]].sum() / errors.sum(),
        "at best": np.sort(errors)[-fifth:].sum() / errors.sum(),
    }


def main() -> None:
    jobs = {job.__name__: job for job in (outlines, whole, mbnet, mending, flags)}
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("job", choices=jobs)
    add("--sets", nargs="+", default=LEFT_OUT)
    add("--split", default="test", help="train, to choose between designs on unmarked images")
    add("--markers", default="a", help="one marker set")
    add("--most", type=int, default=1000, help="images of a set")
    add("--corrections", type=int, default=50)
    add("--tune-every", type=int, default=10, help="corrections between two tunings")
    add("--weights", type=Path, help="in place of those that ship")
    options = parser.parse_args()
    weights.PRETRAINED = options.weights or weights.PRETRAINED
    rows = []
    for name in options.sets:
        rows += [{"set": name} | row for row in jobs[options.job](Trial(name, options))]
    table = pd.DataFrame(rows).set_index("set")
    if options.job == "mending":
        curves = table.pivot(columns="corrections", values="object F1")
        last = table[table["corrections"] == table["corrections"].max()]
        falls = (curves.cummax(axis=1) - curves).max(axis=1)
        table = curves.assign(**{"largest fall": falls, "count error": last["count error"]})
    table.loc["mean"], table.loc["median"] = table.mean(), table.median()
    print(table.round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()
