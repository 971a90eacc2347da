"""The two ways to turn marked patches into kernels: BoFP and Cluster."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_flim_mbnet.flim.patches import Marker, cluster_centres, patches
from napari_flim_mbnet.settings.flim import FlimSettings

_SLACK = 0.01  # added to each standard deviation
_POINT_PATCH = 7  # the side of the input patches that feature points are chosen on


class Bank(NamedTuple):
    """Kernels with the normalisation folded in."""

    weights: np.ndarray  # (K, C, size, size)
    biases: np.ndarray  # (K,)
    labels: np.ndarray  # (K,) of the markers that they came from
    origins: np.ndarray  # (K, 3) the image, row and column of the patch most like each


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
        own = [marker for marker in bag if marker.image == index]
        points = np.concatenate([marker.pixels for marker in own])
        found = patches(features[index], points, settings.kernel_size, settings.dilation)
        mean, deviation = found.mean(axis=0), found.std(axis=0) + _SLACK
        units.append(_unit_norm((found - mean) / deviation))
        weights.append(units[-1] / deviation)
        biases.append(-(weights[-1] * mean).sum(axis=(1, 2, 3)))
        labels += [np.full(len(marker.pixels), marker.label) for marker in own]
        origins.append(np.insert(points, 0, index, axis=1))
    bank = Bank(*map(np.concatenate, (weights, biases, labels, origins)))
    if len(bank.labels) <= settings.max_kernels:
        return bank
    directions = np.concatenate(units)
    kept = np.concatenate(
        [
            members[_cover(directions[members], share)]
            for members, share in _quotas(bank.labels, settings.max_kernels)
        ]
    )
    return Bank(*(field[kept] for field in bank))


def cluster_bank(
    features: Sequence[np.ndarray], markers: Sequence[Marker], settings: FlimSettings
) -> Bank:
    """Per marker, the unit-norm k-means centres of its patches, z-scored by channel."""
    marked = np.concatenate([features[m.image][:, *m.pixels.T] for m in markers], axis=1)
    mean = marked.mean(axis=1)[:, None, None]
    deviation = marked.std(axis=1)[:, None, None] + _SLACK
    groups, units, places = [], [], []
    for marker in markers:
        points = np.unique(marker.pixels, axis=0)
        found = patches(features[marker.image], points, settings.kernel_size, settings.dilation)
        rows = ((found - mean) / deviation).reshape(len(found), -1)
        groups.append(cluster_centres(rows, settings.kernels_per_marker, settings.seed))
        units.append(_unit_norm(rows))
        places.append(np.insert(points, [0, 0], [marker.label, marker.image], axis=1))
    centres = _unit_norm(np.concatenate(groups))
    labels = np.repeat([marker.label for marker in markers], [len(group) for group in groups])
    if len(labels) > settings.max_kernels:
        quotas = _quotas(labels, settings.max_kernels)
        groups = [cluster_centres(centres[rows], share, settings.seed) for rows, share in quotas]
        centres = _unit_norm(np.concatenate(groups))
        labels = np.repeat([labels[rows[0]] for rows, _ in quotas], [len(g) for g in groups])
    weights = centres.reshape(-1, *found.shape[1:]) / deviation
    known = np.concatenate(places)
    likeness = np.where(labels[:, None] == known[:, 0], centres @ np.concatenate(units).T, -2)
    biases = -(weights * mean).sum(axis=(1, 2, 3))
    return Bank(weights, biases, labels, known[likeness.argmax(axis=1), 1:])


def _unit_norm(rows: np.ndarray) -> np.ndarray:
    norms = np.sqrt(np.square(rows).sum(axis=tuple(range(1, rows.ndim)), keepdims=True))
    return rows / np.maximum(norms, 1e-6)


def _quotas(labels: np.ndarray, most: int) -> list[tuple[np.ndarray, int]]:
    """Each label's kernels, and how many of them may stay. Labels share equally."""
    groups = sorted((np.flatnonzero(labels == label) for label in np.unique(labels)), key=len)
    quotas = []
    for index, members in enumerate(groups):
        share = min(len(members), max(most // (len(groups) - index), 1))
        quotas.append((members, share))
        most -= share
    return quotas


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
