"""Apply a model to files, and write the results."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_flim_mbnet.errors import InputError
from napari_flim_mbnet.io.folders import Images, find_images
from napari_flim_mbnet.io.models import Model
from napari_flim_mbnet.io.results import ResultFolder
from napari_flim_mbnet.objects.measurements import measure
from napari_flim_mbnet.progress import Progress, silent
from napari_flim_mbnet.workflows.kinds import as_classifier
from napari_flim_mbnet.workflows.segment import segment


class Batch(NamedTuple):
    counts: pd.DataFrame
    failures: dict[str, str]
    """The error of each image that could not be counted."""


def run(
    model: Model,
    images: Images,
    out: str | Path,
    progress: Progress = silent,
    *,
    diameter: float | None = None,
    classifier: Model | None = None,
    extras: Sequence[str] = (),
) -> Batch:
    """Count the images of a file, folder or glob. One that fails does not stop the others.

    `diameter` and `classifier` are as in `segment`. `extras` names further files that the caller
    will write in `out`.
    """
    paths = find_images(images)
    if diameter is not None:  # a diameter that the model refuses must not clear an earlier run
        segment(model, np.zeros((8, 8)), diameter)
    names = (as_classifier(classifier, "checks objects") if classifier else model).class_names
    folder = ResultFolder(out)
    folder.begin(
        model,
        {name: file.path for name, file in paths.items()},
        {"object_diameter": diameter},
        extras,
        classifier,
    )
    per_class = names if len(names) > 1 else ()
    rows, objects, failures = [], [], {}
    for done, (name, file) in enumerate(paths.items()):
        progress(done, len(paths), name)
        try:
            image = file.read()
            result = segment(model, image, diameter, classifier)
        except InputError as error:
            failures[name] = str(error)
            continue
        folder.write_image(name, image, result)
        rows.append([name, result.count, *(result.counts[kind] for kind in per_class)])
        objects.append(measure(result, image).assign(image=name))
    counts = pd.DataFrame(rows, columns=["image", "count", *(f"count_{c}" for c in per_class)])
    folder.finish(counts, objects, failures)
    return Batch(counts, failures)
