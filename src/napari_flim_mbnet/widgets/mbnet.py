"""The panel that applies and trains an MBnet."""

from typing import TYPE_CHECKING

import numpy as np
from napari import Viewer, layers
from qtpy.QtWidgets import QCheckBox, QComboBox, QLabel, QMessageBox, QSpinBox

import napari_flim_mbnet as api
from napari_flim_mbnet.errors import InputError
from napari_flim_mbnet.mbnet.ready import CARDS, READY_MODELS
from napari_flim_mbnet.progress import Progress
from napari_flim_mbnet.settings.mbnet import MbnetSettings
from napari_flim_mbnet.widgets.companion import Companion, named
from napari_flim_mbnet.widgets.forms import SettingsForm
from napari_flim_mbnet.widgets.layers import (
    is_edited,
    labels_on,
    result_layer,
    show_maps,
    to_image,
)
from napari_flim_mbnet.widgets.loss_plot import LossPlot
from napari_flim_mbnet.widgets.panel import Panel, row

if TYPE_CHECKING:
    from napari_flim_mbnet.io.models import Model


class MbnetWidget(Panel):
    """Each image keeps its own mask layer, and one model trains on them all."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.ready = QComboBox(toolTip="A trained model that ships with the plugin.")
        self.ready.addItems(READY_MODELS)
        self.ready_button = self.button("Count", self.count_ready, "Count with the ready model.")
        card_button = self.button("About", self._show_card, "Its data, limits and terms of use.")
        self.diameter = QSpinBox(
            maximum=4000,
            suffix=" px",
            specialValueText="as in training",
            toolTip="For objects of another size than those that the model was trained on.",
        )
        self.masks = Companion(
            self,
            lambda layer: isinstance(layer, layers.Labels) and not layer.name.endswith(" markers"),
            self._guess_mask,
        )
        self.retrain = QCheckBox("start from the current model")
        self.form = SettingsForm(MbnetSettings, prominent=["partly_labelled"])
        self.train_button = self.button(
            "Train and count",
            self.train,
            "Train on every image that has a mask: true, painted, corrected, or made by FLIM.",
        )
        self.plot = LossPlot()
        self.plot.hide()
        self.worker.progressed.connect(lambda *_: self.plot.update())
        self.maps_button = self.button(
            "Show activations", self.show_activations, "Add a stack of a layer's activation maps."
        )
        self.network_layer = QComboBox(toolTip="The layer of the network to show.")
        self.network_layer.setPlaceholderText("first layer")
        self.network_layer.activated.connect(self.guarded(self.show_activations))

        self.section(
            "1. Choose an image", self.image.native, row(QLabel("object diameter"), self.diameter)
        )
        self.section("2. Take a ready model", row(self.ready, card_button, self.ready_button))
        self.section(
            "or train your own",
            row(QLabel("mask"), self.masks.chooser.native),
            self.retrain,
            self.train_button,
            self.plot,
            self.form,
        )
        self.section(
            "3. Use the model", *self.model_buttons(), row(self.maps_button, self.network_layer)
        )
        self.say("Count with a ready model. Correct its outlines, and train one of your own.")

    def _guess_mask(self, image: layers.Image, free: list[layers.Layer]) -> layers.Layer | None:
        """What the user corrected comes before what a model made."""
        result = result_layer(self.viewer, image, "segmentation")
        if result in free and is_edited(result):
            return result
        kept = [named(free, f"{image.name}{end}") for end in (" edited segmentation", " mask", "")]
        return next((layer for layer in (*kept, result) if layer in free), None)

    def object_diameter(self) -> float | None:
        return self.diameter.value() or None

    def count_ready(self) -> None:
        path = READY_MODELS[self.ready.currentText()]
        self.count(lambda _: api.load_model(path))

    def _show_card(self) -> None:
        name = self.ready.currentText()
        QMessageBox.about(self, name, CARDS[name].read_text("utf-8"))

    def train(self) -> None:
        self.chosen_image()
        settings = self.form.read()
        start = self.current_model() if self.retrain.isChecked() else None
        pairs = [(to_image(i), labels_on(mask, i)) for i, mask in self.masks.all_pairs()]
        if not pairs:
            raise InputError("No image has a mask. Choose a Labels layer, or count an image first.")
        losses: list[float] = []
        self.plot.losses = losses
        self.plot.show()
        self.diameter.setValue(0)  # the new model learns the size of these objects

        def job(progress: Progress) -> "Model":
            return api.train_mbnet(pairs, settings, start, progress, losses.append)

        self.count(job, f", trained on {len(pairs)} image(s)")

    def show_activations(self) -> None:
        model, layer, diameter = self.current_model(), self.chosen_image(), self.object_diameter()
        image = to_image(layer)

        def done(maps: dict[str, np.ndarray]) -> None:
            name = self.network_layer.currentText()
            name = name if name in maps else next(iter(maps))
            self.network_layer.clear()
            self.network_layer.addItems(maps)
            self.network_layer.setCurrentText(name)
            show_maps(self.viewer, layer, maps[name])
            self.say(f"{name} has {len(maps[name])} maps. The slider steps through them.")

        self.worker.start(lambda _: api.activation_maps(model, image, diameter), done)
