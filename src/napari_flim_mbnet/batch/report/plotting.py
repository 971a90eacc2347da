"""The one way in which matplotlib is used. It is slow to import, so only drawing imports it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DRAWING = threading.Lock()  # matplotlib's settings and fonts are shared by all threads
_STYLE: Any = {
    "text.parse_math": False,  # a name with dollar signs stays text
    "svg.fonttype": "none",  # text can be edited
    "svg.hashsalt": "same file each time",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
}


@contextmanager
def new_figure(width: float, height: float, **options: Any) -> Iterator["Figure"]:
    """Draw and encode a figure of so many inches inside this block."""
    with _DRAWING:
        from matplotlib import style
        from matplotlib.figure import Figure

        with style.context(["default", _STYLE]):
            yield Figure((width, height), **options)


def encode(figure: "Figure", kind: str) -> bytes:
    """The figure as `png` or `svg`."""
    undated = {"Date": None} if kind == "svg" else None
    figure.savefig(buffer := BytesIO(), format=kind, metadata=undated)
    return buffer.getvalue()
