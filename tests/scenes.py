"""Synthetic micrographs whose objects are known."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import ndimage
from skimage import draw

from napari_flim_mbnet import Markers


class Scene(NamedTuple):
    pixels: np.ndarray
    truth: np.ndarray

    def centres(self):
        """The deepest pixel of each object."""
        return [
            np.unravel_index(
                ndimage.distance_transform_edt(self.truth == i).argmax(), self.truth.shape
            )
            for i in range(1, self.truth.max() + 1)
        ]

    def markers(self, objects=4, label="cell"):
        """Clicks on the first objects, and on eight background places."""
        free = np.argwhere(ndimage.distance_transform_edt(self.truth == 0) > 6)
        background = free[np.random.default_rng(0).choice(len(free), 8)]
        points = self.centres()[:objects]
        return Markers.from_points(
            [*points, *background], [label] * len(points) + ["background"] * 8
        )


def disk(y, x, radius, rng):
    return [(y, x, radius * rng.uniform(0.9, 1.1), radius * rng.uniform(0.8, 1), rng.uniform(0, 3))]


def lobed(y, x, radius, rng):
    angles = rng.uniform(0, 6) + np.array([0, 2.1, 4.2])
    lobe = 0.55 * radius
    return [(y + lobe * np.sin(a), x + lobe * np.cos(a), lobe * 1.1, lobe * 1.1, 0) for a in angles]


def rod(y, x, radius, rng):
    return [(y, x, radius * 1.5 * rng.uniform(0.8, 1), radius / 3.5, rng.uniform(0, 3))]


def crescent(y, x, radius, rng):
    angles = rng.uniform(0, 6) + np.linspace(0, 3.6, 20)
    return [
        (y + radius * np.sin(a), x + radius * np.cos(a), radius / 3, radius / 3, 0) for a in angles
    ]


def photograph(signal, seed=0):
    """Blur and noise, as 16-bit fluorescence."""
    noise = np.random.default_rng(seed).normal(0, 8, signal.shape)
    return (200 + 600 * ndimage.gaussian_filter(signal.astype(float), 1) + noise).astype(np.uint16)


def cells(seed=0, count=12, radius=10, side=4, shape=disk, pairs=False):
    """Bright objects, one in each of `count` of the `side` squared places of a grid."""
    rng = np.random.default_rng(seed)
    pitch = int(radius * (5.2 if pairs else 4))
    truth = np.zeros((pitch * side, pitch * side + 7), np.int32)
    for place in rng.permutation(side * side)[:count]:
        centre = (np.array(divmod(place, side)) + 0.5 + rng.uniform(-0.08, 0.08, 2)) * pitch
        angle = rng.uniform(0, 3)
        apart = 0.8 * radius * np.array([np.sin(angle), np.cos(angle)])
        for y, x in [centre - apart, centre + apart] if pairs else [centre]:
            label = truth.max() + 1
            for *ellipse, rotation in shape(y, x, radius, rng):
                truth[draw.ellipse(*ellipse, truth.shape, rotation)] = label
    brightness = np.append(0, rng.uniform(0.8, 1.2, truth.max()))
    return Scene(photograph(brightness[truth], seed), truth)


def stained(scene, colours):
    """The scene as 8-bit bright-field RGB. Objects take the absorbances of `colours` in turn."""
    table = np.array([(0, 0, 0)] + [colours[i % len(colours)] for i in range(scene.truth.max())])
    absorbed = ndimage.gaussian_filter(table[scene.truth].astype(float), (1, 1, 0))
    noise = np.random.default_rng(1).normal(0, 2, absorbed.shape)
    return scene._replace(pixels=(225 * (1 - absorbed) + noise).astype(np.uint8))


def write_markers(markers, path):
    table = pd.DataFrame(markers.points, columns=["axis-0", "axis-1"])
    table.assign(label=markers.labels).to_csv(path, index_label="index")
