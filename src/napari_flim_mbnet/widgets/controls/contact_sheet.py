"""All images of the project with their outlines, to look through at a glance."""

from collections.abc import Iterator
from copy import copy
from functools import partial

import numpy as np
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QHideEvent, QIcon, QPainter, QPixmap
from qtpy.QtWidgets import QListView, QListWidget, QListWidgetItem

from napari_flim_mbnet.batch.report.snapshot import preview
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.progress import Progress
from napari_flim_mbnet.project.images import ProjectImage
from napari_flim_mbnet.project.preview import LivePreview
from napari_flim_mbnet.project.setup import Setups
from napari_flim_mbnet.widgets.controls.gallery import as_icon, as_pixmap
from napari_flim_mbnet.widgets.controls.section import PanelSection
from napari_flim_mbnet.widgets.session.session import Session
from napari_flim_mbnet.widgets.session.worker import Callback

_SIDE = 220  # pixels of a thumbnail


class ContactSheet(PanelSection):
    """A window of its own. A click on a thumbnail opens that image in the viewer."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.thumbnails = QListWidget(
            viewMode=QListView.ViewMode.IconMode,
            movement=QListView.Movement.Static,
            resizeMode=QListView.ResizeMode.Adjust,
            iconSize=QSize(_SIDE, _SIDE),
            gridSize=QSize(_SIDE + 12, _SIDE + 30),
            textElideMode=Qt.TextElideMode.ElideLeft,
        )
        self.thumbnails.itemClicked.connect(self.slot(self._open_chosen))
        self._names: list[str] = []
        self.workspace.project_opened.connect(self.hide)
        self.add(self.thumbnails, stretch=False)
        self.setWindowTitle("Contact sheet: click an image to open it")
        self.resize(4 * (_SIDE + 12) + 40, 640)

    def fill(self) -> None:
        """Count every image as the project stands now. The thumbnails appear one by one."""
        if not self.project.present:
            raise InputError("There are no images yet. Press Open, and choose a folder.")
        self.live_count.when_learned(self._start)

    def _start(self) -> None:
        images, setups = self.project.present, self.project.setups
        class_names = self.project.class_names("objects")
        self._names = [image.name for image in images]
        self.thumbnails.clear()
        blank = _square_icon(QPixmap())
        for name in self._names:
            self.thumbnails.addItem(QListWidgetItem(blank, name))
        self.show()
        self.raise_()

        def job(progress: Progress) -> Iterator[Callback]:
            for row, image in enumerate(images):
                progress(row, len(images), "Filling the contact sheet")
                try:
                    yield partial(self._show, row, *_thumbnail(setups, image, class_names))
                except InputError as error:
                    yield partial(self._show_failure, row, str(error))

        self.workspace.thumbnails.stream(job)

    def _show(self, row: int, rgb: np.ndarray, count: str) -> None:
        item = self.thumbnails.item(row)
        item.setIcon(_square_icon(as_pixmap(rgb, _SIDE)))
        item.setText(f"{self._names[row]}: {count}")

    def _show_failure(self, row: int, reason: str) -> None:
        self.thumbnails.item(row).setText(f"{self._names[row]}: not counted")
        self.thumbnails.item(row).setToolTip(reason)

    def _open_chosen(self) -> None:
        if (name := self._names[self.thumbnails.currentRow()]) in self.project.images:
            self.browser.show(name)

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():
            self.workspace.thumbnails.cancel()


def _square_icon(picture: QPixmap) -> QIcon:
    """Icons of one size keep all captions in line."""
    square = QPixmap(_SIDE, _SIDE)
    square.fill(Qt.GlobalColor.transparent)
    with QPainter(square) as painter:
        painter.drawPixmap((_SIDE - picture.width()) // 2, _SIDE - picture.height(), picture)
    return as_icon(square)


def _thumbnail(
    setups: Setups, image: ProjectImage, class_names: tuple[str, ...]
) -> tuple[np.ndarray, str]:
    image = copy(image)  # so that the project does not keep every image in memory
    image.release()
    *_, result = LivePreview().count(setups, image)
    pixels, analysis = image.open(setups["objects"].reading), result.analysis
    names = tuple(dict.fromkeys((*class_names, *result.corrected.class_names)))
    counts = analysis.counts["count"].tolist()
    count = f"{counts[0]:,}" if len(counts) == 1 else f"{counts[0]:,} to {counts[-1]:,}"
    return preview(pixels, analysis.labels, analysis.objects, names), count
