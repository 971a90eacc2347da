"""What every counting panel has: an image, a current model, a status line and background jobs."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from magicgui.widgets import ComboBox
from napari import Viewer, layers
from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import (
    QFileDialog,
    QGroupBox,
    QHBoxLayout,
    QLabel,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

import napari_flim_mbnet as api
from napari_flim_mbnet.errors import InputError
from napari_flim_mbnet.progress import Progress
from napari_flim_mbnet.widgets.layers import is_result, result_layer, show_result, to_image
from napari_flim_mbnet.widgets.worker import Worker

if TYPE_CHECKING:
    from napari_flim_mbnet.io.models import Model

_MODEL_FILES = "Models (*.model);;All files (*)"


class Panel(QWidget):
    """Actions take their paths as arguments, and buttons ask for those paths."""

    refreshed = Signal()
    """The layers or the chosen image have changed."""

    def __init__(self, viewer: Viewer) -> None:
        super().__init__()
        self.viewer = viewer
        self.model: Model | None = None
        self.worker = Worker(self)
        self._choosers: list[ComboBox] = []
        self.image = self.layer_chooser(
            lambda layer: isinstance(layer, layers.Image) and not is_result(layer)
        )
        self.image.changed.connect(self.layers_changed)
        events = viewer.layers.events
        for event in (events.inserted, events.removed, events.renamed):
            event.connect(self.layers_changed)

        self.status = QLabel(wordWrap=True, textFormat=Qt.TextFormat.PlainText)
        self._bar = QProgressBar(textVisible=False)
        self.cancel_button = self.button("Cancel", self.cancel, "Stop the job that is running.")
        self._progress = row(self._bar, self.cancel_button)
        self._progress.hide()
        self.worker.busy_changed.connect(self._progress.setVisible)
        self.worker.progressed.connect(self._show_progress)
        self.worker.failed.connect(self._show_error)

        body = QWidget()
        self._sections = QVBoxLayout(body)
        self._sections.setContentsMargins(0, 0, 0, 0)
        self._sections.addStretch()
        scroll = QScrollArea(widgetResizable=True, frameShape=QScrollArea.Shape.NoFrame)
        scroll.setWidget(body)
        layout = QVBoxLayout(self)
        # The buttons must not move under the pointer when a job starts or ends.
        self.status.setMinimumHeight(2 * self.status.fontMetrics().lineSpacing() + 12)
        for widget in (self.status, scroll, self._progress):
            layout.addWidget(widget, stretch=widget is scroll)
        self.setMinimumWidth(350)

    def section(self, title: str, *widgets: QWidget) -> None:
        box = QGroupBox(title)
        layout = QVBoxLayout(box)
        for widget in widgets:
            layout.addWidget(widget)
        self._sections.insertWidget(self._sections.count() - 1, box)

    def guarded(self, action: Callable[[], Any]) -> Callable[..., None]:
        """A slot that shows the action's errors in the panel."""

        def slot(*_: Any) -> None:
            try:
                action()
            except Exception as error:
                self.worker.report(error)

        return slot

    def button(self, text: str, action: Callable[[], Any], tooltip: str) -> QPushButton:
        button = QPushButton(text, toolTip=tooltip)
        button.clicked.connect(self.guarded(action))
        return button

    def layer_chooser(self, wanted: Callable[[layers.Layer], bool], nullable: bool = False) -> Any:
        """A combo box that follows the viewer's layers."""

        def choices(_: Any) -> list[tuple[str, layers.Layer]]:
            return [(layer.name, layer) for layer in self.viewer.layers if wanted(layer)]

        chooser = ComboBox(choices=choices, nullable=nullable)
        chooser.native.setMinimumWidth(100)
        chooser.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._choosers.append(chooser)
        return chooser

    def layers_changed(self, *_: Any) -> None:
        for chooser in self._choosers:
            with chooser.changed.blocked():
                chooser.reset_choices()
        self.refreshed.emit()

    def model_buttons(self) -> list[QWidget]:
        """The rows that apply, save and load the model, and export the segmentation."""
        self.apply_button = self.button(
            "Apply to the image", self.apply, "Count the chosen image with the current model."
        )
        self.export_button = self.button(
            "Export labels…", self._ask_export, "Save the segmentation as a label TIFF."
        )
        self.save_button = self.button("Save model…", self._ask_save, "Save the model as one file.")
        self.load_button = self.button("Load model…", self._ask_load, "Open a saved model.")
        return [row(self.apply_button, self.export_button), row(self.save_button, self.load_button)]

    def say(self, text: str, style: str = "") -> None:
        self.status.setText(text)
        self.status.setStyleSheet(f"padding: 4px; {style}")

    def _show_error(self, text: str) -> None:
        self.say(text, "border: 1px solid #e5484d;")

    def _show_progress(self, done: int, total: int, message: str) -> None:
        if self.worker.busy:
            self._bar.setRange(0, total)
            self._bar.setValue(done)
            self.say(f"{message}…")

    def cancel(self) -> None:
        self.worker.cancel()
        self.say("Cancelled.")

    def chosen_image(self) -> layers.Image:
        if self.image.value is None:
            raise InputError("There is no image. Open one, or try File > Open Sample.")
        return self.image.value

    def current_model(self) -> "Model":
        if self.model is None:
            raise InputError("There is no model yet. Learn one, or load one.")
        return self.model

    def object_diameter(self) -> float | None:
        """The diameter to count with, in a panel that has a field for it."""
        return None

    def count(self, make_model: Callable[[Progress], "Model"], note: str = "") -> None:
        """In the background, make a model and count the chosen image with it."""
        layer = self.chosen_image()
        image, diameter = to_image(layer), self.object_diameter()

        def job(progress: Progress) -> tuple:
            model = make_model(progress)
            progress(0, 0, "Counting")
            result = api.segment(model, image, diameter)
            return model, result, api.measure(result, image)

        def done(outcome: tuple) -> None:
            self.model, result, table = outcome
            if layer not in self.viewer.layers:
                raise InputError(f"{image.name} was closed. Choose an image, and apply the model.")
            show_result(self.viewer, layer, result, table)
            self.refreshed.emit()
            counts = ", ".join(f"{name} {count}" for name, count in result.counts.items())
            detail = f" ({counts})" if len(result.counts) > 1 else ""
            self.say(f"Count: {result.count}{detail} in {layer.name}{note}", "font-weight: bold;")

        self.worker.start(job, done)

    def apply(self) -> None:
        model = self.current_model()
        self.count(lambda _: model)

    def save(self, path: str) -> None:
        api.save_model(self.current_model(), path)
        self.say(f"Saved {path}")

    def load(self, path: str) -> None:
        def done(model: "Model") -> None:
            self.model = model
            self.say(f"Loaded {path}. Now apply it to an image.")

        self.worker.start(lambda _: api.load_model(path), done)

    def _segmentation(self) -> layers.Labels:
        layer = result_layer(self.viewer, self.chosen_image(), "segmentation")
        if layer is None:
            raise InputError(f"{self.image.value.name} has no segmentation yet. Count it first.")
        return layer

    def export(self, path: str) -> None:
        """Write the segmentation layer as it is now, edits included."""
        image = to_image(self.chosen_image())
        labels = np.reshape(self._segmentation().data, image.shape)
        api.write_labels(labels, path, image.pixel_size)
        self.say(f"Saved {path}")

    def _ask_save(self) -> None:
        name = f"{self.current_model().kind}.model"
        if path := QFileDialog.getSaveFileName(self, "Save the model", name, _MODEL_FILES)[0]:
            self.save(path)

    def _ask_load(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Load a model", "", _MODEL_FILES)[0]:
            self.load(path)

    def _ask_export(self) -> None:
        name = f"{self._segmentation().name}.tif"
        if path := QFileDialog.getSaveFileName(self, "Export labels", name, "TIFF (*.tif)")[0]:
            self.export(path)


def row(*widgets: QWidget) -> QWidget:
    holder = QWidget()
    layout = QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget, stretch=not isinstance(widget, QLabel))
    return holder
