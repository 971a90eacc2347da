"""The shared kernels against the library calls that could replace them.

Prints the CPU milliseconds of each on a megapixel, as the least of five runs in one thread.
"""

import time
from collections.abc import Callable

import numpy as np
from scipy import ndimage
from skimage import morphology, segmentation, transform

from napari_flim_mbnet.compiled.distance import depths, nearest_labels
from napari_flim_mbnet.compiled.interpolation import enlarge
from napari_flim_mbnet.compiled.smoothing import gaussian
from napari_flim_mbnet.compiled.threads import alone
from napari_flim_mbnet.instances.upsampling import enlarge_labels
from napari_flim_mbnet.instances.watershed import fill_holes, split
from napari_flim_mbnet.preprocessing.binning import shrink

SIDE = 1024


def milliseconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(5):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return 1000 * min(times)


def main() -> None:
    noise = np.random.default_rng(0).normal(size=(SIDE, SIDE)).astype(np.float32)
    plane = ndimage.gaussian_filter(noise, 6)
    plane = plane / plane.std() - 0.7
    mask = plane > 0
    labels = ndimage.label(mask)[0]
    small, small_labels = plane[::2, ::2].copy(), labels[::2, ::2].copy()

    def zoomed(array: np.ndarray, order: int) -> np.ndarray:
        return ndimage.zoom(array, 2, order=order, mode="nearest", grid_mode=True)

    pairs = {
        "bilinear sampling": (
            lambda: enlarge(small[None], 2, plane.shape),
            lambda: zoomed(small, 1),
        ),
        "label sampling": (
            lambda: enlarge_labels(small_labels, small, 2, plane.shape),
            lambda: zoomed(small_labels, 0) * (zoomed(small, 1) > 0),
        ),
        "block means": (
            lambda: shrink(plane[None], 2),
            lambda: transform.downscale_local_mean(plane, 2),
        ),
        "Gaussian blur": (
            lambda: gaussian(plane, 1, 4),
            lambda: ndimage.gaussian_filter(plane, 1),
        ),
        "nearest label": (
            lambda: nearest_labels(labels, 30),
            lambda: ndimage.distance_transform_edt(~mask, return_indices=True),
        ),
        "depth in each object": (
            lambda: depths(labels),
            lambda: ndimage.distance_transform_edt(mask & ~segmentation.find_boundaries(labels)),
        ),
        "hole filling": (
            lambda: fill_holes(mask, 50),
            lambda: morphology.remove_small_holes(mask, 50),
        ),
        "watershed": (
            lambda: split(mask, plane, 0.6),
            lambda: segmentation.watershed(-plane, mask=mask),
        ),
    }
    print("| operation | kernel | library |\n|---|---|---|")
    with alone():
        for name, (kernel, library) in pairs.items():
            print(f"| {name} | {milliseconds(kernel):.1f} | {milliseconds(library):.1f} |")


if __name__ == "__main__":
    main()
