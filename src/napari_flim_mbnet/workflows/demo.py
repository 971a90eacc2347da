"""The whole job on a sample that needs no download."""

from pathlib import Path

import numpy as np
from skimage.segmentation import find_boundaries

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.io.images import read_labels
from napari_flim_mbnet.io.models import save_model
from napari_flim_mbnet.io.results import ResultFolder
from napari_flim_mbnet.io.writers.label_files import write_picture
from napari_flim_mbnet.workflows.run import RunResult, run
from napari_flim_mbnet.workflows.sample import SAMPLE_IMAGE, sample
from napari_flim_mbnet.workflows.train import learn


def demo(out: str | Path, progress: Progress = silent) -> RunResult:
    """Learn from the sample, and write a run's results, the model and `overlay.png`."""
    image, markers = sample()
    model = learn([(image, markers)], progress=progress)
    batch = run(model, SAMPLE_IMAGE, out, extras=["overlay.png", "demo.model"])
    for error in batch.failures.values():
        raise InputError(error)
    save_model(model, Path(out, "demo.model"))
    labels = read_labels(ResultFolder(out).labels(SAMPLE_IMAGE.stem))
    picture = np.array(image.data)
    picture[find_boundaries(labels, mode="inner")] = (0, 255, 0)
    write_picture(picture, Path(out, "overlay.png"))
    return batch
