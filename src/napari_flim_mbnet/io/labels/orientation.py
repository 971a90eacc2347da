"""The eight ways in which a picture can be turned or mirrored, numbered as in EXIF."""

import numpy as np

ORIENTATIONS = range(1, 9)
_FLIPPED = {  # which of the shown picture's axes run backwards; from 5 on they are also exchanged
    1: (False, False),
    2: (False, True),
    3: (True, True),
    4: (True, False),
    5: (False, False),
    6: (False, True),
    7: (True, True),
    8: (True, False),
}
EXCHANGED = 5
"""The one in which rows and columns only change places."""


def shown_shape(shape: tuple[int, int], orientation: int) -> tuple[int, int]:
    return (shape[1], shape[0]) if orientation >= EXCHANGED else shape


def as_stored(shown: np.ndarray, orientation: int) -> np.ndarray:
    """A plane that was drawn on the turned picture, in the picture's own rows and columns."""
    rows, columns = _FLIPPED[orientation]
    plane = shown[:: -1 if rows else 1, :: -1 if columns else 1]
    return plane.T if orientation >= EXCHANGED else plane


def points_as_stored(shown: np.ndarray, shape: tuple[int, int], orientation: int) -> np.ndarray:
    """The same for (N, 2) rows and columns. `shape` is that of the stored picture."""
    last = np.subtract(shown_shape(shape, orientation), 1)
    points = np.where(_FLIPPED[orientation], last - shown, shown)
    return points[:, ::-1] if orientation >= EXCHANGED else points
