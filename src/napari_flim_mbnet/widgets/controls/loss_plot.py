"""A live plot of the training loss."""

import numpy as np
from qtpy.QtCore import QPointF, Qt
from qtpy.QtGui import QColor, QPainter, QPaintEvent, QPen, QPolygonF
from qtpy.QtWidgets import QWidget


class LossPlot(QWidget):
    """Draws `losses`, to which a background job appends, on a logarithmic axis."""

    def __init__(self) -> None:
        super().__init__()
        self.losses: list[float] = []
        self.setFixedHeight(80)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        losses = np.array(self.losses[:])
        if len(losses) < 2:
            return
        means = [part.mean() for part in np.array_split(losses, min(len(losses), 100))]
        heights = np.log(np.maximum(means, 1e-9))
        heights = (heights - heights.min()) / (np.ptp(heights) or 1)
        xs, ys = (
            np.linspace(2, self.width() - 2, len(means)),
            2 + (1 - heights) * (self.height() - 4),
        )
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            text = f"loss {means[-1]:.3g} at step {len(losses)}"
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignRight, text)
            painter.setPen(QPen(QColor("#3d8bfd"), 2))
            painter.drawPolyline(QPolygonF([QPointF(x, y) for x, y in zip(xs, ys, strict=True)]))
