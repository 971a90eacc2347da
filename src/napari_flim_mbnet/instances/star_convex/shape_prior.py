"""What objects of one kind are like, and so how much an outline deserves to be one."""

import numpy as np
from pydantic import Field, PositiveFloat

from napari_flim_mbnet.core.stored import Stored
from napari_flim_mbnet.instances.star_convex.tracer import Contours

# What is assumed of log radius and elongation before any object is seen, and for how many objects
# that assumption counts. Three marked eggs say little about how eggs vary.
_USUAL_SPREAD = np.array([0.2, 0.3])
_USUAL_WEIGHT = 2
_CLOSE = 0.25  # the merit that an object like the marked ones may lack
_DOUBTFUL = 0.1  # the merit from which an outline may be taken for an object


class ShapePrior(Stored):
    """Lengths are in working pixels."""

    labels: tuple[int, ...] = Field(min_length=1)
    """Its class, counted from 1, or those of its parts, such as cytoplasm and nucleus."""
    radius: float = Field(gt=0.1, lt=1e4)
    radius_spread: PositiveFloat = 1.0
    """The standard deviation of the radius's logarithm."""
    elongation: float = 0.0
    elongation_spread: PositiveFloat = 1.0
    winding: bool = False
    """Whether the objects bend too much for one outline, as worms and band nuclei do."""
    cut: float = 0.0
    """The merit that an object must reach."""
    sure: float | None = None
    """The merit from which an outline is so good that no other is sought inside it."""

    def shaped_like(self, marked: Contours) -> "ShapePrior":
        """Take the size and shape of the marked objects."""
        traits = np.stack([np.log(marked.radius), marked.elongation])
        count = traits.shape[1]
        variance = count * traits.var(axis=1) + _USUAL_WEIGHT * _USUAL_SPREAD**2
        middle, spread = np.median(traits, axis=1), np.sqrt(variance / (count + _USUAL_WEIGHT))
        prior = ShapePrior(
            labels=self.labels,
            radius=np.exp(middle[0]),
            radius_spread=spread[0],
            elongation=middle[1],
            elongation_spread=spread[1],
        )
        sure = float(np.median(prior.margins(marked))) - _CLOSE
        return prior.model_copy(update={"sure": sure})

    def margins(self, contours: Contours) -> np.ndarray:
        """By how much each outline's merit passes the cut."""
        size = np.log(contours.radius / self.radius) / self.radius_spread
        elongation = (contours.elongation - self.elongation) / self.elongation_spread
        size[(size < 0) & contours.at_frame] *= 0.8  # the frame may have cut it
        evidence = contours.support + 0.1 * contours.likeness - 1.5 * contours.roughness
        return evidence - 0.03 * _surprise(size) - 0.035 * _surprise(elongation) - self.cut

    def with_cut(
        self, marked: np.ndarray, refused: np.ndarray, seen: np.ndarray, counts: np.ndarray
    ) -> "ShapePrior":
        """Set the cut from merits: of marked objects, of outlines under background markers, and of
        the outlines `seen` in the marked images, which each stand for `counts` of their like.

        Where objects like the marked ones abound and doubtful ones are few, as with stained nuclei,
        a doubtful one is most likely an object too, and the cut is low. Where they are rare among
        look-alikes, as with eggs in debris, it stays close to the marked objects.
        """
        high = np.median(marked) - _CLOSE
        sure, doubtful = (
            counts[seen > high].sum(),
            counts[(seen > _DOUBTFUL) & (seen <= high)].sum(),
        )
        trust = sure / (sure + 3 * doubtful + 10)
        cut = high - max(high - _DOUBTFUL, 0) * trust - 0.25 * trust**3
        # The user's verdicts move it: each one on the wrong side is worth a shift of 0.15.
        shifted = cut + np.linspace(-0.5, 0.5, 101)
        wrong = (marked[:, None] < shifted + 0.02).sum(axis=0)
        wrong += (refused[:, None] > shifted - 0.02).sum(axis=0)
        cut = shifted[np.argmin(wrong + ((shifted - cut) / 0.15) ** 2)]
        return self.model_copy(update={"cut": float(cut)})


def _surprise(z: np.ndarray) -> np.ndarray:
    """Like z squared near 0, but with a heavy tail: odd objects do occur."""
    return 4 * np.log1p(z * z / 4)
