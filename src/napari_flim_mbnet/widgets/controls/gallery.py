"""Thumbnails of the objects under review, and the keys that judge them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from qtpy.QtCore import (
    QAbstractListModel,
    QItemSelectionModel,
    QModelIndex,
    QRectF,
    QSize,
    Qt,
    Signal,
)
from qtpy.QtGui import QColor, QIcon, QImage, QKeyEvent, QPainter, QPen, QPixmap
from qtpy.QtWidgets import QListView

from napari_flim_mbnet.project.checking.review import JUDGED, Candidate
from napari_flim_mbnet.settings.classifier import ARTIFACT

KEYS = {"K": "accept", "N": "reject", "J": "next class", "U": "withdraw"}
"""Letters that napari binds in no layer."""
_SIDE = 64
_ACCEPTED, _REJECTED = "#30c060", "#e5484d"


class _Thumbnails(QAbstractListModel):
    """Draws a thumbnail only when it is shown, so that thousands of objects cost nothing."""

    def __init__(self, candidates: Sequence[Candidate], parent: "Gallery") -> None:
        super().__init__(parent)
        self.candidates, self._gallery = candidates, parent

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.candidates)

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        candidate = self.candidates[index.row()]
        if role == Qt.ItemDataRole.DisplayRole:
            return _caption(candidate, self._gallery.threshold)
        if role == Qt.ItemDataRole.DecorationRole:
            return as_icon(_thumbnail(candidate))
        return None


def as_pixmap(rgb: np.ndarray, side: int) -> QPixmap:
    """An (H, W, 3) picture with values up to 255, scaled to fit a square."""
    rgb, (height, width, _) = np.ascontiguousarray(rgb, np.uint8), rgb.shape
    image = QImage(rgb.data, width, height, 3 * width, QImage.Format.Format_RGB888).copy()
    return QPixmap.fromImage(image).scaled(
        side, side, Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
    )


def as_icon(picture: QPixmap) -> QIcon:
    icon = QIcon(picture)
    icon.addPixmap(picture, QIcon.Mode.Selected)  # or Qt would tint the stain
    return icon


def _caption(candidate: Candidate, threshold: float | None) -> str:
    if verdict := candidate.verdict:
        return f"{'✗' if verdict == ARTIFACT else '✓'} {verdict}"
    if candidate.score is not None:
        word = "missed?" if candidate.is_left_out(threshold) else candidate.class_name
        return f"{candidate.score:.0%} {word}"
    if candidate.rejected:
        return f"{ARTIFACT}?"
    if candidate.certainty == JUDGED:  # the verdict was withdrawn since
        return candidate.class_name
    return f"{candidate.certainty:.0%} {candidate.class_name}"


def _thumbnail(candidate: Candidate) -> QPixmap:
    crop, verdict = candidate.thumbnail.astype(float), candidate.verdict
    is_photograph = len(crop) == 3 and candidate.thumbnail.dtype == np.uint8
    low = 0 if is_photograph else crop.min()
    crop = 255 * (crop - low) / (crop.max() - low or 1)
    _, height, width = crop.shape
    picture = as_pixmap(np.resize(crop, (3, height, width)).transpose(1, 2, 0), _SIDE)
    with QPainter(picture) as painter:
        top, left, bottom, right = candidate.box * _SIDE / max(height, width)
        painter.setPen(QColor(255, 255, 0, 170))
        painter.drawRect(QRectF(left, top, right - left, bottom - top))
        if verdict:
            painter.setPen(QPen(QColor(_REJECTED if verdict == ARTIFACT else _ACCEPTED), 8))
            painter.drawRect(picture.rect())
    return picture


class Gallery(QListView):
    pressed_key = Signal(str)
    """A value of `KEYS`."""
    pressed_number = Signal(int)
    moved = Signal()
    """The user clicked a thumbnail, or went to another."""

    def __init__(self) -> None:
        super().__init__()
        self.setViewMode(QListView.ViewMode.IconMode)
        self.setMovement(QListView.Movement.Static)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setUniformItemSizes(True)
        self.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.threshold: float | None = None
        """The score under which a candidate is a near miss."""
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

    @property
    def selected(self) -> list[Candidate]:
        rows = sorted(index.row() for index in self.selectedIndexes())
        return [self.candidates[row] for row in rows] or list(filter(None, [self.current]))

    def show_candidates(self, candidates: Sequence[Candidate]) -> None:
        earlier, self._thumbnails = self._thumbnails, _Thumbnails(candidates, self)
        self.setModel(self._thumbnails)
        earlier.deleteLater()
        self.setCurrentIndex(self._thumbnails.index(0))

    def advance(self) -> None:
        last = max(index.row() for index in [self.currentIndex(), *self.selectedIndexes()])
        following = self._thumbnails.index(last + 1)
        if following.isValid():
            self.selectionModel().setCurrentIndex(
                following, QItemSelectionModel.SelectionFlag.ClearAndSelect
            )
            self.moved.emit()

    def sizeHint(self) -> QSize:
        return self.minimumSize()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        before = self.current
        if action := KEYS.get(event.text().upper()):
            if not event.isAutoRepeat():  # a key that is held must not judge unseen objects
                self.pressed_key.emit(action)
            return
        if event.text().isdecimal():
            if not event.isAutoRepeat():
                self.pressed_number.emit(int(event.text()))
            return
        super().keyPressEvent(event)
        if self.current is not before:
            self.moved.emit()
