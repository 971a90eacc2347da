"""The FLIM layer's kernels, from the embeddings under the markers, by BoFP or by Cluster."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_flim_mbnet.compiled.threads import each
from napari_flim_mbnet.core.lazy import evenly
from napari_flim_mbnet.flim.kernels import label_quotas
from napari_flim_mbnet.flim.patches import Marker, cluster_centres
from napari_flim_mbnet.flim.pretrained.windows import WindowedImage
from napari_flim_mbnet.settings.flim import FlimSettings

MOST_KERNELS = 128
"""However many markers there are. The labels share them equally."""

_PIECE = 32  # working pixels a side: a longer stroke counts as several markers


class MarkerKernels(NamedTuple):
    values: np.ndarray
    """(N, length) float32."""
    labels: np.ndarray
    """(N,) 0 is background, and classes count from 1."""
    origins: np.ndarray
    """(N, 3) the image, row and column of the marked pixel that is most like each."""


def kernels_of(
    images: Sequence[WindowedImage],
    markers: Sequence[Marker],
    thicknesses: Sequence[float],
    settings: FlimSettings,
) -> MarkerKernels:
    """A click gives one kernel, and each piece of a stroke `kernels_per_marker` of them."""
    pieces = [
        piece for marker in markers for piece in _pieces(images, marker, thicknesses[marker.image])
    ]
    labels = np.array([piece.label for piece in pieces])
    chosen = [
        pieces[index]
        for members, share in label_quotas(labels, MOST_KERNELS)
        for index in evenly(members.tolist(), share)
    ]

    def of_piece(piece: Marker) -> MarkerKernels:
        image, thickness = images[piece.image], thicknesses[piece.image]
        points = image.working_points(piece.pixels, thickness)
        window = image.around((points.min(axis=0) + points.max(axis=0)) // 2, thickness)
        cells, firsts = np.unique(window.cells(points), axis=1, return_index=True)
        origins = np.insert(piece.pixels[firsts], 0, piece.image, axis=1)
        marked = MarkerKernels(
            window.embeddings[:, *cells].T, np.full(len(firsts), piece.label), origins
        )
        return _reduced(marked, settings.kernels_per_marker, settings)

    bank = _joined(each(of_piece, chosen))
    return _joined(
        [
            _reduced(MarkerKernels(*(field[members] for field in bank)), share, settings)
            for members, share in label_quotas(bank.labels, MOST_KERNELS)
        ]
    )


def _pieces(images: Sequence[WindowedImage], marker: Marker, thickness: float) -> list[Marker]:
    if len(marker.pixels) == 1:
        return [marker]
    pixels = marker.thinned(4000).pixels
    points = images[marker.image].working_points(pixels, thickness)
    squares = np.unique((points - points.min(axis=0)) // _PIECE, axis=0, return_inverse=True)[1]
    return [marker._replace(pixels=pixels[squares == n]) for n in range(squares.max() + 1)]


def _reduced(marked: MarkerKernels, count: int, settings: FlimSettings) -> MarkerKernels:
    """Cluster keeps the k-means centres. BoFP keeps the marked place that is nearest to each."""
    if len(marked.values) <= count:
        return marked
    centres = cluster_centres(marked.values, count, settings.seed)
    nearest = np.square(marked.values - centres[:, None]).sum(axis=2).argmin(axis=1)
    values = centres if settings.encoder == "cluster" else marked.values[nearest]
    return MarkerKernels(values, marked.labels[nearest], marked.origins[nearest])


def _joined(banks: Sequence[MarkerKernels]) -> MarkerKernels:
    return MarkerKernels(*map(np.concatenate, zip(*banks, strict=True)))
