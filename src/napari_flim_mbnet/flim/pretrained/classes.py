"""Sort objects into classes, by the same kernels that found them."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from napari_flim_mbnet.flim.network.architecture import EMBEDDING_STRIDE, HEIGHT
from napari_flim_mbnet.flim.network.flim_layer import VOTES, FlimLayer
from napari_flim_mbnet.flim.pretrained.objects import Click, WorkingObjects


class ClassVoter:
    def __init__(
        self,
        kernels: np.ndarray,
        labels: np.ndarray,
        sharpness: np.ndarray,
        kinds: Sequence[Sequence[int]],
    ) -> None:
        self._kernels, self._labels = kernels[labels > 0], labels[labels > 0]
        self._sharpness, self._kinds = sharpness, kinds
        self._count = sum(map(len, kinds))

    def votes(self, embeddings: np.ndarray) -> np.ndarray:
        """(classes, h / 4, w / 4): of each class's kernels against those of the other classes."""
        votes = np.zeros((self._count, *embeddings.shape[1:]), np.float32)
        for index in range(self._count if self._count > 1 else 0):
            layer = FlimLayer(self._kernels, self._labels == index + 1, self._sharpness)
            in_each_embedding = layer(embeddings)[VOTES]
            # Colour has as much say as all learned embeddings, which were taught to ignore stain.
            votes[index] = in_each_embedding[:-1].mean(axis=0) + in_each_embedding[-1]
        return votes

    def classes(
        self, found: WorkingObjects, votes: np.ndarray, maps: np.ndarray, clicks: Sequence[Click]
    ) -> np.ndarray:
        """Each object's class, from 0: that of a click in it, or else its inner pixels' vote."""
        if self._count == 1:
            return np.zeros(len(found.scores), int)
        rows, columns = np.nonzero(found.labels)
        owners, weights = found.labels[rows, columns] - 1, expit(maps[HEIGHT, rows, columns])
        votes = votes[:, rows // EMBEDDING_STRIDE, columns // EMBEDDING_STRIDE]
        of_kinds = [votes[list(kind)].max(axis=0) for kind in self._kinds]
        totals = [np.bincount(owners, weights * vote, len(found.scores)) for vote in of_kinds]
        classes = np.array([kind[0] for kind in self._kinds])[np.argmax(totals, axis=0)]
        for point, label in clicks:
            if label and found.labels[point]:
                classes[found.labels[point] - 1] = label - 1
        return classes
