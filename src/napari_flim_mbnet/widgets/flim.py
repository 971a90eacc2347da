"""The panel that learns a FLIM network from markers."""

from collections.abc import Callable

from napari import Viewer, layers
from qtpy.QtWidgets import QComboBox, QFileDialog, QLabel, QRadioButton

import napari_flim_mbnet as api
from napari_flim_mbnet.markers import BACKGROUND, OBJECT
from napari_flim_mbnet.progress import Progress
from napari_flim_mbnet.settings.flim import FlimSettings
from napari_flim_mbnet.widgets import marker_layers
from napari_flim_mbnet.widgets.companion import Companion, named
from napari_flim_mbnet.widgets.forms import SettingsForm
from napari_flim_mbnet.widgets.layers import is_result, show_saliency, to_image
from napari_flim_mbnet.widgets.panel import Panel, row


class FlimWidget(Panel):
    """Each image keeps its own marker layer, and one model learns from them all."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.markers = Companion(
            self,
            lambda layer: isinstance(layer, layers.Points | layers.Labels) and not is_result(layer),
            lambda image, free: named(free, f"{image.name} markers"),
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
        self.mark_object = QRadioButton("mark", checked=True)
        self.mark_background = QRadioButton("background")
        self.class_name = QComboBox(editable=True, toolTip="Type a new name for a further class.")
        self.class_name.addItem(OBJECT)
        self.form = SettingsForm(FlimSettings, prominent=["encoder"])
        self.run_button = self.button(
            "Learn and count",
            self.learn,
            "Learn from every marked image, and count the chosen one.",
        )
        self.blocks_button = self.button(
            "Show blocks", self.show_blocks, "Add a layer with the saliency after each block."
        )
        self.suggest_button = self.button(
            "Mark what next?", self._ask_suggest, "Open the least certain image of a folder."
        )

        self.section("1. Choose an image", self.image.native)
        self.section(
            "2. Mark objects and background",
            row(self.points_button, self.labels_button),
            row(QLabel("markers"), self.markers.chooser.native),
            row(self.mark_object, self.class_name, self.mark_background),
        )
        self.section("3. Count", self.run_button, self.form)
        self.section(
            "4. Use the model", *self.model_buttons(), row(self.blocks_button, self.suggest_button)
        )

        self.refreshed.connect(self._list_classes)
        self.mark_object.clicked.connect(self.guarded(self._start_marking))
        self.mark_background.clicked.connect(self.guarded(self._start_marking))
        self.class_name.activated.connect(self.guarded(self._start_class))
        self.class_name.lineEdit().editingFinished.connect(self.guarded(self._start_class))
        self._list_classes()
        self.say("Mark about four objects and eight background places in up to three images.")

    def _list_classes(self) -> None:
        layer = self.markers.chooser.value
        names = [] if layer is None else marker_layers.class_names(layer)
        for name in names:
            if self.class_name.findText(name) < 0:
                self.class_name.addItem(name)
        if names and self.class_name.currentText() == OBJECT and OBJECT not in names:
            self.class_name.setCurrentText(names[0])

    def _add_markers(self, add: Callable[[Viewer, layers.Image], layers.Layer]) -> None:
        self.markers.pair(add(self.viewer, self.chosen_image()))
        self._start_class()

    def _start_class(self) -> None:
        self.mark_object.setChecked(True)
        self._start_marking()

    def _start_marking(self) -> None:
        if self.markers.chooser.value is None:
            self.markers.pair(marker_layers.add_points(self.viewer, self.chosen_image()))
        name = self.class_name.currentText().strip() or OBJECT
        self.viewer.layers.selection.active = self.markers.chooser.value
        marker_layers.mark_as(
            self.markers.chooser.value, name if self.mark_object.isChecked() else BACKGROUND
        )

    def learn(self) -> None:
        self.chosen_image()
        settings = self.form.read()
        marked = [
            (to_image(image), marker_layers.to_markers(layer, image, settings.class_names))
            for image, layer in self.markers.all_pairs()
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
        marked = [image.name for image, _ in self.markers.all_pairs()]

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
