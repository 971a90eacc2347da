"""Carry objects from the working grid to the image's own pixels, with smooth outlines."""

import numpy as np

from napari_flim_mbnet.compiled.jit import jit


def enlarge_labels(
    labels: np.ndarray, logits: np.ndarray, factor: int, shape: tuple[int, ...]
) -> np.ndarray:
    """Enlarge (h, w) labels by `factor` to the (H, W) of `shape`.

    An outline runs where the interpolated foreground `logits` cross zero. Where labels and logits
    disagree, as in a filled hole or a dropped object, the labels win. So every object survives.
    """
    if factor == 1:
        return labels.astype(np.int32, copy=False)
    field = np.where(labels > 0, np.clip(logits, 0.2, 6), np.clip(logits, -6, -0.2))
    out, drawn = np.zeros(shape, np.int32), np.zeros(labels.max() + 1, bool)
    _interpolate(
        np.pad(labels.astype(np.int32), 1, "edge"),
        np.pad(field.astype(np.float32), 1, "edge"),
        factor,
        out,
        drawn,
    )
    if not drawn[1:].all():  # the outline of a faint speck may hold no pixel's centre
        specks = labels * ~drawn[labels]
        out += specks.repeat(factor, 0).repeat(factor, 1)[: shape[0], : shape[1]]
    return out


@jit()
def _interpolate(
    labels: np.ndarray, field: np.ndarray, factor: int, out: np.ndarray, drawn: np.ndarray
) -> None:
    """Fill each cell between four working pixels; only cells on an outline cost arithmetic."""
    for i in range(labels.shape[0] - 1):
        top = (i - 1) * factor + factor // 2
        for j in range(labels.shape[1] - 1):
            corners = (labels[i, j], labels[i, j + 1], labels[i + 1, j], labels[i + 1, j + 1])
            if max(corners) == 0:
                continue
            uniform = min(corners) == max(corners)
            left = (j - 1) * factor + factor // 2
            for y in range(max(top, 0), min(top + factor, out.shape[0])):
                v = (y + 0.5) / factor + 0.5 - i
                for x in range(max(left, 0), min(left + factor, out.shape[1])):
                    if uniform:
                        out[y, x], drawn[corners[0]] = corners[0], True
                        continue
                    u = (x + 0.5) / factor + 0.5 - j
                    weights = ((1 - v) * (1 - u), (1 - v) * u, v * (1 - u), v * u)
                    logit, nearest, label = 0.0, 0.0, 0
                    for k in range(4):
                        logit += weights[k] * field[i + k // 2, j + k % 2]
                        if corners[k] > 0 and weights[k] > nearest:
                            nearest, label = weights[k], corners[k]
                    if logit > 0:
                        out[y, x], drawn[label] = label, True
