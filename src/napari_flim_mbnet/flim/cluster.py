"""The Cluster encoder: in every block, the kernels are the k-means centres of marked patches."""

from collections.abc import Sequence

import numpy as np

from napari_flim_mbnet.flim.kernels import DEVIATION_FLOOR, Bank, label_quotas, unit_norm
from napari_flim_mbnet.flim.patches import Marker, cluster_centres, patches
from napari_flim_mbnet.settings.flim import FlimSettings


def cluster_bank(
    features: Sequence[np.ndarray], markers: Sequence[Marker], settings: FlimSettings
) -> Bank:
    """Per marker, the unit-norm k-means centres of its patches, z-scored by channel."""
    marked = np.concatenate([features[m.image][:, *m.pixels.T] for m in markers], axis=1)
    mean = marked.mean(axis=1)[:, None, None]
    deviation = marked.std(axis=1)[:, None, None] + DEVIATION_FLOOR
    groups, units, places = [], [], []
    for marker in markers:
        points = np.unique(marker.pixels, axis=0)
        found = patches(features[marker.image], points, settings.kernel_size, settings.dilation)
        rows = ((found - mean) / deviation).reshape(len(found), -1)
        groups.append(cluster_centres(rows, settings.kernels_per_marker, settings.seed))
        units.append(unit_norm(rows))
        places.append(np.insert(points, [0, 0], [marker.label, marker.image], axis=1))
    centres = unit_norm(np.concatenate(groups))
    labels = np.repeat([marker.label for marker in markers], [len(group) for group in groups])
    if len(labels) > settings.max_kernels:
        quotas = label_quotas(labels, settings.max_kernels)
        groups = [cluster_centres(centres[rows], share, settings.seed) for rows, share in quotas]
        centres = unit_norm(np.concatenate(groups))
        labels = np.repeat([labels[rows[0]] for rows, _ in quotas], [len(g) for g in groups])
    weights = centres.reshape(-1, *found.shape[1:]) / deviation
    known = np.concatenate(places)
    similarity = np.where(labels[:, None] == known[:, 0], centres @ np.concatenate(units).T, -2)
    biases = -(weights * mean).sum(axis=(1, 2, 3))
    return Bank(weights, biases, labels, known[similarity.argmax(axis=1), 1:])
