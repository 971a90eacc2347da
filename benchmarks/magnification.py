"""Object F1 when test images are shown at another magnification, with and without pixel sizes.

python benchmarks/magnification.py [--images N]
"""

import argparse
from dataclasses import replace

import numpy as np
from datasets import fields, marked
from skimage import transform

import napari_flim_mbnet as fm
from napari_flim_mbnet.metrics import tally_objects

ZOOMS = (1, 0.5, 1.5, 2)


def magnified(image: fm.Image, zoom: float) -> fm.Image:
    """As a camera with pixels of 1 / `zoom` micrometres would have stored it."""
    planes = image.planes()
    scaled = transform.rescale(planes, zoom, preserve_range=True, channel_axis=0)
    return fm.Image(scaled.round().astype(planes.dtype), "CYX", pixel_size=(1 / zoom, 1 / zoom))


def learned(name: str) -> fm.FlimModel:
    return fm.learn([(replace(i, pixel_size=(1, 1)), markers) for i, markers in marked(name, "a")])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, help="use only so many of each test set")
    count = parser.parse_args().images
    ready = fm.load_model("nuclei")
    known = ready.trained_on.model_copy(update={"pixel_size": (1, 1)})
    cases = [(name, learned(name)) for name in ("nuclei", "schisto", "histology")]
    cases.append(("nuclei", ready.model_copy(update={"trained_on": known})))
    print("| set | model |", " | ".join(f"{zoom}x" for zoom in ZOOMS), "|")
    for name, model in cases:
        cells = []
        for zoom in ZOOMS:
            tallies = []
            for field in fields(name, "test")[:count]:
                image = magnified(field.image, zoom)
                truth = transform.resize(field.mask, image.shape, order=0, anti_aliasing=False)
                shown = image, replace(image, pixel_size=None)
                tallies.append([tally_objects(fm.segment(model, i).labels, truth) for i in shown])
            hits, found, true = np.sum(tallies, axis=0).T
            cells.append("{:.2f} ({:.2f})".format(*2 * hits / (found + true)))
        print(f"| {name} | {model.kind} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
