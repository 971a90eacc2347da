"""Thumbnails of the objects under review, and the keys that judge them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from qtpy.QtCore import QAbstractListModel, QModelIndex, QRectF, QSize, Qt, Signal
from qtpy.QtGui import QColor, QIcon, QImage, QKeyEvent, QPainter, QPen, QPixmap
from qtpy.QtWidgets import QListView

from napari_flim_mbnet.project.review import Candidate
from napari_flim_mbnet.settings.classifier import ARTIFACT

KEYS = {"K": "accept", "N": "reject", "J": "next class", "U": "withdraw"}
"""Letters that napari binds in no layer."""
_SIDE = 64
_ACCEPTED, _REJECTED = "#30c060", "#e5484d"


class _Thumbnails(QAbstractListModel):
    """Draws a thumbnail only when it is shown, so that thousands of objects cost nothing."""

    def __init__(self, candidates: Sequence[Candidate], parent: QListView) -> None:
        super().__init__(parent)
        self.candidates = candidates

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.candidates)

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        own = self.candidates[index.row()]
        if role == Qt.ItemDataRole.DisplayRole:
            if verdict := own.verdict:
                return f"{'✗' if verdict == ARTIFACT else '✓'} {verdict}"
            if own.rejected:
                return f"{ARTIFACT}?"
            return f"{own.certainty:.0%} {own.kind}" if own.certainty <= 1 else own.kind
        if role == Qt.ItemDataRole.DecorationRole:
            picture = _thumbnail(own)
            icon = QIcon(picture)
            icon.addPixmap(picture, QIcon.Mode.Selected)  # else Qt tints the stain
            return icon
        return None


def _thumbnail(candidate: Candidate) -> QPixmap:
    crop, verdict = candidate.picture.astype(float), candidate.verdict
    low = 0 if len(crop) == 3 and candidate.picture.dtype == np.uint8 else crop.min()
    crop = 255 * (crop - low) / (crop.max() - low or 1)
    _, height, width = crop.shape
    rgb = np.ascontiguousarray(np.resize(crop, (3, height, width)).transpose(1, 2, 0), np.uint8)
    picture = QPixmap.fromImage(
        QImage(rgb.data, width, height, 3 * width, QImage.Format.Format_RGB888).copy()
    ).scaled(_SIDE, _SIDE, transformMode=Qt.TransformationMode.SmoothTransformation)
    with QPainter(picture) as painter:
        top, left, bottom, right = candidate.box * _SIDE / np.tile((height, width), 2)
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
        self.setGridSize(QSize(_SIDE + 18, _SIDE + 22))
        self.setMinimumHeight(_SIDE + 36)
        self.setStyleSheet(
            "QListView { font-size: 11px; } QListView::item:selected { background: #3b6fe0; }"
        )
        self.clicked.connect(self.moved)
        self._thumbnails = _Thumbnails([], self)
        self.setModel(self._thumbnails)

    @property
    def candidates(self) -> Sequence[Candidate]:
        """Their order stays, so that no thumbnail moves under the user's hand."""
        return self._thumbnails.candidates

    @property
    def current(self) -> Candidate | None:
        index = self.currentIndex()
        return self.candidates[index.row()] if index.isValid() else None

    def show_candidates(self, candidates: Sequence[Candidate]) -> None:
        earlier, self._thumbnails = self._thumbnails, _Thumbnails(candidates, self)
        self.setModel(self._thumbnails)
        earlier.deleteLater()
        self.setCurrentIndex(self._thumbnails.index(0))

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
        if self.current is not before:
            self.moved.emit()
