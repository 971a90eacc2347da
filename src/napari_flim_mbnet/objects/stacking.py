"""Join the objects of a stack's planes into objects in space."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from napari_flim_mbnet.objects.segmentation import Segmentation


def stack(
    planes: Sequence[Segmentation], spacing: tuple[float, float, float] | None
) -> Segmentation:
    """(Z, H, W) objects. `spacing` is a voxel's depth, height and width, if they are known."""
    starts = np.cumsum([0] + [plane.count for plane in planes])
    labels = np.stack(
        [np.where(p.labels, p.labels + s, 0) for p, s in zip(planes, starts, strict=False)]
    )
    areas = np.bincount(labels.ravel(), minlength=starts[-1] + 1)
    both = (labels[:-1] > 0) & (labels[1:] > 0)
    pairs, shared = np.unique([labels[:-1][both], labels[1:][both]], axis=1, return_counts=True)
    pairs = pairs[:, shared > 0.3 * (areas[pairs].sum(axis=0) - shared)]
    owners = connected_components(
        coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (len(areas),) * 2)
    )[1]
    first = np.unique(owners, return_index=True)[1][1:] - 1
    classes, scores = (
        np.concatenate([getattr(p, n) for p in planes])[first] for n in ("classes", "scores")
    )
    saliency = np.stack([plane.coarse_saliency for plane in planes])
    doubt = float(np.mean([plane.doubt for plane in planes]))
    labels = owners.astype(np.int32)[labels]
    return Segmentation(
        labels, classes, scores, planes[0].class_names, saliency, planes[0].factor, doubt
    )
