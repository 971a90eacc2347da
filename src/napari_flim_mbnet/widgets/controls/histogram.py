"""A histogram on which a range can be dragged."""

import numpy as np
from qtpy.QtCore import QRectF, Qt, Signal
from qtpy.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent
from qtpy.QtWidgets import QWidget

_BINS = 40
_INSIDE, _OUTSIDE = QColor("#3d8bfd"), QColor(128, 128, 128, 140)


class Histogram(QWidget):
    dragged = Signal()

    def __init__(self) -> None:
        super().__init__(toolTip="Drag either end of the blue range.")
        self.setFixedHeight(70)
        self.setCursor(Qt.CursorShape.SizeHorCursor)
        self.limits = [-np.inf, np.inf]
        """An end that is dragged off the plot is open."""
        self._end = 0
        self.show_values(np.empty(0))

    def show_values(self, values: np.ndarray) -> None:
        self._counts, self._edges = np.histogram(values[np.isfinite(values)], _BINS)
        self.update()

    def _x(self, value: float) -> float:
        return float(np.interp(value, self._edges[[0, -1]], [6, self.width() - 6]))

    def paintEvent(self, event: QPaintEvent | None) -> None:
        floor = self.height() - self.fontMetrics().height()
        # On a square-root scale a few odd objects still show beside thousands.
        heights = np.sqrt(self._counts / max(self._counts.max(), 1)) * (floor - 2)
        with QPainter(self) as painter:
            for left, right, height in zip(self._edges, self._edges[1:], heights, strict=False):
                inside = self.limits[0] <= (left + right) / 2 <= self.limits[1]
                bar = QRectF(
                    self._x(left), floor - height, self._x(right) - self._x(left) - 1, height
                )
                painter.fillRect(bar, _INSIDE if inside else _OUTSIDE)
            for limit in self.limits:
                painter.fillRect(QRectF(self._x(limit) - 1, 0, 2, floor), QColor("#ff9f1a"))
            if self._counts.any():
                for value, side in ((self._edges[0], "AlignLeft"), (self._edges[-1], "AlignRight")):
                    flags = Qt.AlignmentFlag[side] | Qt.AlignmentFlag.AlignBottom
                    painter.drawText(self.rect(), flags, f"{value:.5g}")

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._end = int(
            np.argmin([abs(self._x(end) - event.position().x()) for end in self.limits])
        )
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        ends = [6, self.width() - 6]
        value = np.interp(event.position().x(), ends, self._edges[[0, -1]], -np.inf, np.inf)
        bound = max if self._end else min
        self.limits[self._end] = bound(float(f"{value:.4g}"), self.limits[1 - self._end])
        self.update()
        self.dragged.emit()
