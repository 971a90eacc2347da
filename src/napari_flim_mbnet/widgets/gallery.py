"""Thumbnails of the objects under review, and the keys that judge them."""

from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtCore import QAbstractListModel, QModelIndex, QRectF, QSize, Qt, Signal
from qtpy.QtGui import QColor, QIcon, QImage, QKeyEvent, QPainter, QPen, QPixmap
from qtpy.QtWidgets import QListView

from napari_flim_mbnet.settings.classifier import ARTIFACT

if TYPE_CHECKING:
    from napari_flim_mbnet.workflows.review import Review

KEYS = {"K": "accept", "N": "reject", "J": "next class", "U": "withdraw"}
"""Letters that napari binds in no layer."""
_SIDE = 76
_MARGIN = 1.5
_ACCEPTED, _REJECTED = "#30c060", "#e5484d"


class _Thumbnails(QAbstractListModel):
    """Draws a thumbnail only when it is shown, so that thousands of objects cost nothing."""

    def __init__(self, review: "Review | None", parent: QListView) -> None:
        super().__init__(parent)
        self.review = review
        self.order = review.order() if review else np.arange(0)
        self.given = review.given() if review else np.empty(0, object)

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.order)

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if self.review is None:
            return None
        number = self.order[index.row()]
        given, said = self.given[number], self.review.suggested[number]
        if role in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole):
            if given:
                return f"{'✗' if given == ARTIFACT else '✓'} {given}"
            return f"{self.review.scores[number]:.0%} {said}"
        if role == Qt.ItemDataRole.DecorationRole:
            picture = _thumbnail(self.review.planes, self.review.boxes[number], given)
            icon = QIcon(picture)
            icon.addPixmap(picture, QIcon.Mode.Selected)  # else Qt tints the stain
            return icon
        return None


def _thumbnail(planes: np.ndarray, box: np.ndarray, verdict: str) -> QPixmap:
    side = _MARGIN * max(box[2:] - box[:2])
    corner = (box[:2] + box[2:] - side) / 2
    rows, columns = (
        (start + (np.arange(_SIDE) + 0.5) * side / _SIDE).astype(int).clip(0, size - 1)
        for start, size in zip(corner, planes.shape[1:], strict=True)
    )
    crop = planes[:3, rows[:, None], columns].astype(float)
    low = 0 if len(crop) == 3 and planes.dtype == np.uint8 else crop.min()
    crop = 255 * (crop - low) / (crop.max() - low or 1)
    rgb = np.ascontiguousarray(np.resize(crop, (3, _SIDE, _SIDE)).transpose(1, 2, 0), np.uint8)
    picture = QPixmap.fromImage(
        QImage(rgb.data, _SIDE, _SIDE, 3 * _SIDE, QImage.Format.Format_RGB888).copy()
    )
    with QPainter(picture) as painter:
        top, left, bottom, right = (box - np.tile(corner, 2)) * _SIDE / side
        painter.setPen(QColor(255, 255, 0, 170))
        painter.drawRect(QRectF(left, top, right - left, bottom - top))
        if verdict:
            painter.setPen(QPen(QColor(_REJECTED if verdict == ARTIFACT else _ACCEPTED), 8))
            painter.drawRect(picture.rect())
    return picture


class Gallery(QListView):
    pressed_key = Signal(str)
    """A value of `KEYS`."""
    moved = Signal()
    """The user clicked a thumbnail, or went to another."""

    def __init__(self) -> None:
        super().__init__()
        self.setViewMode(QListView.ViewMode.IconMode)
        self.setMovement(QListView.Movement.Static)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setUniformItemSizes(True)
        self.setIconSize(QSize(_SIDE, _SIDE))
        self.setGridSize(QSize(_SIDE + 18, _SIDE + 26))
        self.setMinimumHeight(2 * (_SIDE + 30))
        self.setStyleSheet(
            "QListView { font-size: 11px; } QListView::item:selected { background: #3b6fe0; }"
        )
        self.clicked.connect(self.moved)
        self._thumbnails = _Thumbnails(None, self)
        self.setModel(self._thumbnails)

    @property
    def review(self) -> "Review | None":
        return self._thumbnails.review

    @property
    def current(self) -> int | None:
        """The index of the chosen object in the review."""
        index = self.currentIndex()
        return int(self._thumbnails.order[index.row()]) if index.isValid() else None

    def show_review(self, review: "Review | None") -> None:
        earlier, self._thumbnails = self._thumbnails, _Thumbnails(review, self)
        self.setModel(self._thumbnails)
        earlier.deleteLater()
        self.setCurrentIndex(self._thumbnails.index(0))

    def show_verdicts(self) -> None:
        """The order stays, so that no thumbnail moves under the user's hand."""
        if self.review:
            self._thumbnails.given = self.review.given()
            self.viewport().update()

    def advance(self) -> None:
        following = self._thumbnails.index(self.currentIndex().row() + 1)
        if following.isValid():
            self.setCurrentIndex(following)
            self.moved.emit()

    def sizeHint(self) -> QSize:
        return self.minimumSize()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        before = self.current
        if action := KEYS.get(event.text().upper()):
            if not event.isAutoRepeat():  # a key that is held must not judge unseen objects
                self.pressed_key.emit(action)
            return
        super().keyPressEvent(event)
        if self.current != before:
            self.moved.emit()
