"""The panel that learns a FLIM network from markers."""

from collections.abc import Callable
from typing import Any

from napari import Viewer, layers
from qtpy.QtWidgets import QComboBox, QFileDialog, QLabel, QRadioButton

import napari_flim_mbnet as api
from napari_flim_mbnet.markers import BACKGROUND, OBJECT
from napari_flim_mbnet.progress import Progress
from napari_flim_mbnet.settings.flim import FlimSettings
from napari_flim_mbnet.widgets import marker_layers
from napari_flim_mbnet.widgets.forms import SettingsForm
from napari_flim_mbnet.widgets.layers import is_result, show_saliency, to_image
from napari_flim_mbnet.widgets.panel import Panel, row


class FlimWidget(Panel):
    """Each image keeps its own marker layer, and one model learns from them all."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self._marker_ids: dict[Any, Any] = {}  # by the `unique_id` of layers
        self.markers = self.layer_chooser(
            lambda layer: isinstance(layer, layers.Points | layers.Labels) and not is_result(layer),
            nullable=True,
        )
        self.points_button = self.button(
            "New clicks",
            lambda: self._add_markers(marker_layers.add_points),
            "Make a Points layer, to mark by clicking.",
        )
        self.labels_button = self.button(
            "New strokes",
            lambda: self._add_markers(marker_layers.add_labels),
            "Make a Labels layer, to mark by painting.",
        )
        self.mark_object = QRadioButton("Mark", checked=True)
        self.mark_background = QRadioButton("Mark background")
        self.class_name = QComboBox(editable=True, toolTip="Type a new name for a further class.")
        self.class_name.addItem(OBJECT)
        self.form = SettingsForm(FlimSettings, prominent=["encoder"])
        self.run_button = self.button(
            "Learn and count", self.learn, "Learn from every marked image, and count the chosen one."
        )
        self.blocks_button = self.button(
            "Show blocks", self.show_blocks, "Add a layer with the saliency after each block."
        )
        self.suggest_button = self.button(
            "What to mark next…", self._ask_suggest, "Open the least certain image of a folder."
        )

        self.section("1. Choose an image", self.image.native)
        self.section(
            "2. Mark a few objects and some background",
            row(self.points_button, self.labels_button),
            row(QLabel("markers"), self.markers.native),
            row(self.mark_object, self.class_name, self.mark_background),
        )
        self.section("3. Count", self.run_button, self.form)
        self.section(
            "4. Use the model", *self.model_buttons(), row(self.blocks_button, self.suggest_button)
        )

        self.image.changed.connect(self._show_markers)
        self.markers.changed.connect(self._pair)
        self.mark_object.clicked.connect(self.guarded(self._start_marking))
        self.mark_background.clicked.connect(self.guarded(self._start_marking))
        self.class_name.activated.connect(self.guarded(self._start_class))
        self.class_name.lineEdit().editingFinished.connect(self.guarded(self._start_class))
        self._show_markers()
        self.say("Mark about four objects and eight background places in up to three images.")

    def _markers_of(self, image: layers.Image) -> layers.Layer | None:
        """The layer chosen for an image; else one named after it, or the only one there is."""
        found = [layer for layer in self.markers.choices if layer is not None]
        if image.unique_id in self._marker_ids:
            return next((m for m in found if m.unique_id == self._marker_ids[image.unique_id]), None)
        free = [layer for layer in found if layer.unique_id not in self._marker_ids.values()]
        named = [layer for layer in free if layer.name == f"{image.name} markers"]
        alone = free if len(free) == len(self.image.choices) == 1 else []
        for layer in named or alone:
            self._marker_ids[image.unique_id] = layer.unique_id
            return layer
        return None

    def layers_changed(self, event: Any = None) -> None:
        with self.markers.changed.blocked(), self.image.changed.blocked():
            super().layers_changed()
        present = {None} | {layer.unique_id for layer in self.viewer.layers}
        self._marker_ids = {k: v for k, v in self._marker_ids.items() if {k, v} <= present}
        self._show_markers()

    def _show_markers(self) -> None:
        image = self.image.value
        layer = None if image is None else self._markers_of(image)
        with self.markers.changed.blocked():
            self.markers.value = layer
        if layer is not None and (names := marker_layers.class_names(layer)):
            for name in names:
                if self.class_name.findText(name) < 0:
                    self.class_name.addItem(name)
            if self.class_name.currentText() == OBJECT and OBJECT not in names:
                self.class_name.setCurrentText(names[0])

    def _pair(self, layer: layers.Layer | None) -> None:
        if self.image.value is not None:
            self._marker_ids[self.image.value.unique_id] = None if layer is None else layer.unique_id
            self._show_markers()

    def _add_markers(self, add: Callable[[Viewer, layers.Image], layers.Layer]) -> None:
        self._pair(add(self.viewer, self.chosen_image()))
        self._start_class()

    def _start_class(self) -> None:
        self.mark_object.setChecked(True)
        self._start_marking()

    def _start_marking(self) -> None:
        if self.markers.value is None:
            self._pair(marker_layers.add_points(self.viewer, self.chosen_image()))
        name = self.class_name.currentText().strip() or OBJECT
        self.viewer.layers.selection.active = self.markers.value
        marker_layers.mark_as(self.markers.value, name if self.mark_object.isChecked() else BACKGROUND)

    def _marked_layers(self) -> list[tuple[layers.Image, layers.Layer]]:
        """By name, as the command orders the images of a folder."""
        images = sorted(self.image.choices, key=lambda image: image.name)
        return [(i, layer) for i in images if (layer := self._markers_of(i)) is not None]

    def learn(self) -> None:
        self.chosen_image()
        settings = self.form.read()
        marked = [
            (to_image(image), marker_layers.to_markers(layer, image, settings.class_names))
            for image, layer in self._marked_layers()
        ]
        used = sum(len(markers) > 0 for _, markers in marked)
        note = f", learned from {used} images" if used > 1 else ""
        self.count(lambda progress: api.learn(marked, settings, progress), note)

    def show_blocks(self) -> None:
        model, layer = self.current_model(), self.chosen_image()
        image = to_image(layer)

        def done(saliencies: list) -> None:
            for number, saliency in enumerate(saliencies, 1):
                shown = show_saliency(self.viewer, layer, f"block {number}", saliency)
                shown.visible = number == len(saliencies)
            self.say("Show and hide the block layers to compare their saliency.")

        self.worker.start(lambda _: api.block_saliencies(model, image), done)

    def suggest(self, folder: str) -> None:
        """Open and choose the image of a folder that the model is least sure of."""
        model = self.current_model()
        marked = [image.name for image, _ in self._marked_layers()]

        def job(progress: Progress) -> tuple:
            first = api.suggest(model, folder, None, marked, progress).iloc[0]
            return first["image"], api.read_image(first["path"])

        def done(found: tuple) -> None:
            name, image = found
            layer = next((other for other in self.image.choices if other.name == name), None)
            if layer is None:
                layer = self.viewer.add_image(image.data, name=name)
            self.image.value = layer
            self.say(f"Mark {name} next: the model is least sure of it.")

        self.worker.start(job, done)

    def _ask_suggest(self) -> None:
        self.current_model()
        if folder := QFileDialog.getExistingDirectory(self, "A folder of images"):
            self.suggest(folder)
