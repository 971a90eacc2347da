"""How well a model does on evidence that it did not learn from."""

from collections.abc import Iterable

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt
from scipy import ndimage, sparse

from napari_flim_mbnet.core.stored import Stored
from napari_flim_mbnet.flim.tuning.windows import EvidenceWindow
from napari_flim_mbnet.metrics import Tally

_DEEP = 5  # working pixels a side of the square around a background click that must not be object
_FEWEST_OBJECTS = 20  # held out in wholly checked images, from which the figure means something
_GOOD_ENOUGH = 0.85  # object F1


class Quality(Stored):
    """What a model got right of the held-out evidence."""

    hits: NonNegativeInt = 0
    found: NonNegativeInt = 0
    true: NonNegativeInt = 0
    """These three count the objects in wholly checked images, which alone show false finds."""
    right: NonNegativeInt = 0
    tested: NonNegativeInt = 0
    """These two count the markers and corrections in all other images."""
    errors: NonNegativeFloat = 0
    """As `mistakes`, but an outline that is partly right counts as a part of one."""

    @classmethod
    def pooled(cls, parts: Iterable["Quality"]) -> "Quality":
        every = list(parts)
        return cls(
            **{name: sum(getattr(part, name) for part in every) for name in cls.model_fields}
        )

    @property
    def mistakes(self) -> int:
        """Missed objects, false ones, and markers that the model contradicts."""
        return self.found + self.true - 2 * self.hits + self.tested - self.right

    @property
    def f1(self) -> float:
        """The object F1 in the wholly checked images."""
        return Tally(self.hits, self.found, self.true).f1

    @property
    def is_good(self) -> bool:
        return self.true >= _FEWEST_OBJECTS and self.f1 >= _GOOD_ENOUGH

    def __str__(self) -> str:
        if self.true:
            figure = (
                f"Of {self.true} objects that it did not learn from, the model misses "
                f"{self.true - self.hits} and adds {self.found - self.hits} false "
                f"(object F1 {self.f1:.2f})."
            )
        else:
            figure = (
                f"Of {self.tested} markers and corrections that it did not learn from, the model "
                f"gets {self.right} right."
            )
        if self.is_good:
            return f"{figure} New images are often worse, so count one by hand before you trust it."
        if self.true >= _FEWEST_OBJECTS:
            return f"{figure} The count cannot be trusted yet. Correct more objects."
        return f"{figure} The count cannot be trusted yet: too few images are wholly checked."


def quality_in(window: EvidenceWindow, found: np.ndarray, fold: int) -> Quality:
    """Compare the labels that a model `found` with one fold of a window's evidence."""
    held_out = window.folds == fold
    of_outlines, of_found = _best_overlaps(window.outlines, found)
    overlaps = of_outlines[np.intersect1d(window.owned, window.outlines[held_out])]
    hits, errors = int((overlaps > 0.5).sum()), _errors(overlaps)
    if window.complete:
        numbers = np.unique(found[found > 0])
        middles = (
            np.rint(ndimage.center_of_mass(found > 0, found, numbers)).astype(int).reshape(-1, 2)
        )
        finds = of_found[numbers[(held_out & window.core)[*middles.T]]]
        false = int((finds <= 0.5).sum())
        return Quality(
            hits=hits, found=hits + false, true=len(overlaps), errors=errors + _errors(finds)
        )
    # A click in an outline says no more than the outline does.
    counts = (held_out & window.core & (window.outlines == 0))[*window.clicks[:, :2].T]
    rows, columns, is_object = window.clicks[counts].T
    nearest = ndimage.maximum_filter(found, _DEEP)[rows, columns]
    is_deep = (nearest > 0) & (ndimage.minimum_filter(found, _DEEP)[rows, columns] == nearest)
    wrong = int(np.where(is_object, nearest == 0, is_deep).sum())
    return Quality(
        right=hits + len(rows) - wrong, tested=len(overlaps) + len(rows), errors=errors + wrong
    )


def _best_overlaps(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By label, from 0, each object's highest IoU with one of the other image."""
    shared = sparse.coo_array((np.ones(first.size), (first.ravel(), second.ravel())))
    shared.sum_duplicates()
    unions = shared.sum(axis=1)[shared.row] + shared.sum(axis=0)[shared.col] - shared.data
    shared.data *= (shared.row > 0) * (shared.col > 0) / unions
    return shared.max(axis=1).toarray().ravel(), shared.max(axis=0).toarray().ravel()


def _errors(overlaps: np.ndarray) -> float:
    """A match needs an IoU of a half. A ramp around that tells two models apart on few objects."""
    return float(np.clip(1.5 - 2 * overlaps, 0, 1).sum())
