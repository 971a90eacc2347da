"""The Bag of Feature Points (BoFP) encoder: cluster once, and reuse the points in every block."""

from collections.abc import Sequence

import numpy as np

from napari_flim_mbnet.flim.kernels import DEVIATION_FLOOR, Bank, label_quotas, unit_norm
from napari_flim_mbnet.flim.patches import Marker, cluster_centres, patches
from napari_flim_mbnet.settings.flim import FlimSettings

_POINT_PATCH = 7  # the side of the input patches that feature points are chosen on


def feature_points(
    images: Sequence[np.ndarray], markers: Sequence[Marker], settings: FlimSettings
) -> list[Marker]:
    """The bag of feature points: of each marker, the pixels nearest to its patch clusters."""
    bag = []
    for marker in markers:
        rows = patches(images[marker.image], marker.pixels, _POINT_PATCH)
        rows = rows.reshape(len(rows), -1)
        centres = cluster_centres(rows, settings.kernels_per_marker, settings.seed)
        nearest = np.square(rows - centres[:, None]).sum(axis=2).argmin(axis=1)
        bag.append(marker._replace(pixels=marker.pixels[np.unique(nearest)]))
    return bag


def bofp_bank(
    features: Sequence[np.ndarray], bag: Sequence[Marker], settings: FlimSettings
) -> Bank:
    """One kernel per feature point: K = P / |P| / deviation, and b = -<mean, K>.

    P is the point's patch, z-scored among the points of its own image.
    """
    units, weights, biases, labels, origins = [], [], [], [], []
    for index in sorted({marker.image for marker in bag}):
        in_image = [marker for marker in bag if marker.image == index]
        points = np.concatenate([marker.pixels for marker in in_image])
        found = patches(features[index], points, settings.kernel_size, settings.dilation)
        mean, deviation = found.mean(axis=0), found.std(axis=0) + DEVIATION_FLOOR
        units.append(unit_norm((found - mean) / deviation))
        weights.append(units[-1] / deviation)
        biases.append(-(weights[-1] * mean).sum(axis=(1, 2, 3)))
        labels += [np.full(len(marker.pixels), marker.label) for marker in in_image]
        origins.append(np.insert(points, 0, index, axis=1))
    bank = Bank(*map(np.concatenate, (weights, biases, labels, origins)))
    if len(bank.labels) <= settings.max_kernels:
        return bank
    directions = np.concatenate(units)
    kept = np.concatenate(
        [
            members[_cover(directions[members], share)]
            for members, share in label_quotas(bank.labels, settings.max_kernels)
        ]
    )
    return Bank(*(field[kept] for field in bank))


def _cover(units: np.ndarray, count: int) -> list[int]:
    """Greedily choose the unit patches that are, together, most similar to all of them."""
    flat = units.reshape(len(units), -1)
    similarity = flat @ flat.T
    covered = np.zeros(len(units), np.float32)
    chosen: list[int] = []
    for _ in range(count):
        gains = np.maximum(similarity - covered, 0).sum(axis=1)
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        covered = np.maximum(covered, similarity[chosen[-1]])
    return chosen
