"""Object F1 in space on nuclei3d from 36 simulated clicks, beside the forest."""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from datasets import Field, fields, simulate_clicks
from forest import Forest, features
from scipy import ndimage
from skimage import feature, morphology, segmentation

import napari_flim_mbnet as fm
from napari_flim_mbnet.core.segmentation import keep_objects, object_areas
from napari_flim_mbnet.metrics import tally_objects, tally_pixels

Finder = Callable[[fm.Image], np.ndarray]


def clicks(stack: Field, seed: int) -> fm.Markers:
    """Twelve clicks in each of three planes, one from each third of the stack."""
    rng, points, labels = np.random.default_rng(seed), [], []
    for third in np.array_split(np.arange(len(stack.mask)), 3):
        z = rng.choice(third)
        own = simulate_clicks(Field(stack.stem, stack.image.plane(z), stack.mask[z]), (), rng)
        points += [(z, *point) for point in own.points]
        labels += list(own.labels)
    return fm.Markers.from_points(points, labels)


def plane_features(image: fm.Image) -> np.ndarray:
    return np.stack([features(image.plane(z)) for z in range(image.length("Z"))])


def space_features(image: fm.Image) -> np.ndarray:
    pixels = np.asarray(image.data, np.float32)
    low, high = np.percentile(pixels, [1, 99.8])
    return feature.multiscale_basic_features(
        (pixels - low) / np.float32(high - low), sigma_min=1, sigma_max=16
    )


def learn_forest(stack: Field, markers: fm.Markers, describe: Callable) -> Finder:
    """The forest's recipe, with its opening, watershed and size filter in space."""
    volume = np.median(np.unique(stack.mask[stack.mask > 0], return_counts=True)[1])
    described = describe(stack.image)
    marked = [(described[z], own) for (_, z), own in markers.by_plane(stack.image).items()]
    trees = Forest(marked, volume, touching=True).trees
    steps = np.array([stack.image.z_step / stack.image.pixel_size[0], 1, 1])
    radius = np.cbrt(volume * steps[0] * 3 / (4 * np.pi))

    def find(image: fm.Image) -> np.ndarray:
        values = describe(image)
        mask = trees.predict(values.reshape(-1, values.shape[-1])).reshape(image.grid) > 0
        mask = ndimage.binary_fill_holes(ndimage.binary_opening(mask, morphology.ball(2)))
        depth = ndimage.gaussian_filter(ndimage.distance_transform_edt(mask, steps), 1)
        spacing = np.rint(0.7 * radius / steps).astype(int)
        peaks = (depth == ndimage.maximum_filter(depth, 2 * spacing + 1)) & mask
        labels = segmentation.watershed(-depth, ndimage.label(peaks)[0], mask=mask)
        sizes = object_areas(labels) / volume
        return keep_objects(labels, (sizes >= 0.25) & (sizes <= 4))

    return find


def finder(model: fm.FlimModel | fm.MbnetModel) -> Finder:
    return lambda image: fm.segment(model, image).labels


METHODS: dict[str, Callable[[Field, fm.Markers], Finder]] = {
    "flim": lambda stack, markers: finder(fm.learn([(stack.image, markers)])),
    "forest-planes": lambda stack, markers: learn_forest(stack, markers, plane_features),
    "forest-space": lambda stack, markers: learn_forest(stack, markers, space_features),
    "mbnet-mask": lambda stack, _: finder(fm.train_mbnet([(stack.image, stack.mask)])),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--split", choices=["train", "test"], default="test")
    options = parser.parse_args()
    (train,), (scored,) = fields("nuclei3d", "train"), fields("nuclei3d", options.split)
    train = replace(train, image=replace(train.image, data=np.asarray(train.image.data)))
    METHODS["flim"](train, clicks(train, 0))(train.image)  # loads the compiled loops
    rows = []
    for method in options.methods:
        for seed, name in enumerate("-" if method == "mbnet-mask" else "abc"):
            start = time.process_time()
            find = METHODS[method](train, clicks(train, seed))
            learned = time.process_time()
            labels = find(scored.image)
            seconds = {"learn_cpu_s": learned - start, "count_cpu_s": time.process_time() - learned}
            objects, voxels = tally_objects(labels, scored.mask), tally_pixels(labels, scored.mask)
            scores = {"f1": objects.f1, "dice": voxels.f1, **objects._asdict()}
            rows.append({"method": method, "clicks": name} | scores | seconds)
    table = pd.DataFrame(rows)
    print(table.round(3).to_string(index=False), end="\n\n")
    print(table.groupby("method", sort=False).mean(numeric_only=True).round(3).to_string())


if __name__ == "__main__":
    main()
