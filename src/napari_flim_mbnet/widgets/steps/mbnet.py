"""Count with a ready MBnet, or train one."""

from typing import Any

import numpy as np
from qtpy.QtWidgets import QCheckBox, QComboBox, QMessageBox

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.lazy import evenly
from napari_flim_mbnet.core.model import Model
from napari_flim_mbnet.core.progress import Progress
from napari_flim_mbnet.io.models import load_model
from napari_flim_mbnet.mbnet.ready import CARDS, READY_MODELS
from napari_flim_mbnet.project.setup import Setup
from napari_flim_mbnet.project.training import masked_pairs
from napari_flim_mbnet.settings.mbnet import MbnetSettings
from napari_flim_mbnet.widgets.controls.forms import SettingsForm
from napari_flim_mbnet.widgets.controls.layout import folded, heading, row, set_items
from napari_flim_mbnet.widgets.controls.loss_plot import LossPlot
from napari_flim_mbnet.widgets.controls.section import PRIMARY, PanelSection
from napari_flim_mbnet.widgets.session.session import Session
from napari_flim_mbnet.widgets.session.wording import plural
from napari_flim_mbnet.widgets.steps.base import Page
from napari_flim_mbnet.widgets.steps.explain import plane_in_view
from napari_flim_mbnet.workflows.segment import activation_maps

_MY_MODEL = "my own"
_MOST_DISTILLED = 48  # images; a larger folder is sampled evenly


def current_mbnet(setup: Setup) -> Model | None:
    """The model that finds the objects, if it is an MBnet."""
    model = setup.models.get(setup.finder)
    return model if model and model.kind == "mbnet" else None


class Trainer(PanelSection):
    """Trains on the outlines of the images that the user marked or corrected."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.train_button = self.button(
            "",
            self.train,
            "It learns the outlines, as they are now, of the images that you worked on.",
        )
        self.distil_button = self.button(
            "Make a fast MBnet from this model",
            self.distil,
            "For large batches. It learns from this model's objects, and is compared with them.",
        )
        self.plot = LossPlot()
        self.plot.hide()
        self.workspace.long_job.progressed.connect(self._replot)
        self.afresh = QCheckBox("start afresh", toolTip="Do not go on from the current MBnet.")
        self.form = SettingsForm(MbnetSettings)
        self.expert = folded("Training settings", self.afresh, self.form)
        self.add(self.train_button, self.distil_button, self.plot, self.expert, stretch=False)

    def refresh(self) -> None:
        pipeline = self.project.setup.pipeline
        self.distil_button.setVisible(bool(pipeline and pipeline.model.kind == "flim"))
        if current_mbnet(self.project.setup):
            self.train_button.setText("Retrain on my corrections")
        else:
            self.train_button.setText("Train an MBnet on these outlines")

    def _replot(self, *_: object) -> None:
        self.plot.update()

    def train(self) -> None:
        project, settings, afresh = self.project, self.form.read(), self.afresh.isChecked()
        target, marked = project.target, project.marked()
        images = [
            image
            for image in project.present
            if image in marked
            or (image.count_annotations(project.setup).corrections.classes and not image.closed)
        ] or [self.canvas.shown_image()]
        losses: list[float] = []

        def job(setup: Setup, progress: Progress) -> Model:
            from napari_flim_mbnet.workflows.train_mbnet import train_mbnet  # it imports torch

            pairs = masked_pairs(setup, images, progress)
            start = None if afresh else current_mbnet(setup)
            progress = self.workspace.long_job.stoppable(progress)
            return train_mbnet(pairs, settings, start, progress, losses.append)

        def done(model: Model) -> None:
            project.use_model(model, target, finder="mbnet", diameter=None)  # it learned the size
            steps = plural(len(losses), "step")
            self.workspace.say(f"Trained on {plural(len(images), 'image')}, in {steps}.")

        self.live_count.start_long_job(job, done)
        self.plot.losses = losses
        self.plot.show()

    def distil(self) -> None:
        project, settings, target = self.project, self.form.read(), self.project.target
        images = evenly(project.present, _MOST_DISTILLED)
        losses: list[float] = []

        def job(setup: Setup, progress: Progress) -> Any:
            from napari_flim_mbnet.workflows.distil import distil  # it imports torch

            pairs = masked_pairs(setup, images, progress)
            progress = self.workspace.long_job.stoppable(progress)
            return distil(pairs, settings, None, progress, losses.append)

        def done(distillation: Any) -> None:
            project.use_model(distillation.model, target, finder="mbnet", diameter=None)
            self.workspace.say(f"{distillation} Undo goes back to the teacher.")

        self.live_count.start_long_job(job, done)
        self.plot.losses = losses
        self.plot.show()


class MbnetPage(Page):
    """Count with a tiny trained network: a ready one, or one that you train."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.ready = QComboBox(toolTip="A trained model that comes with the plugin.")
        self.ready.addItems(READY_MODELS)
        self._my_model: Model | None = None
        self.count_button = self.button("Count", self.count, "Count with this model.", PRIMARY)
        about = self.button("About", self._about, "Its data, limits and terms.")
        self.trainer = Trainer(session)
        self.maps_button = self.toggle(
            "Activations", self._switch_maps, "A layer's maps, as a stack."
        )
        self.network_layer = self.chooser(self.show_maps, "The layer of the network to show.")
        self.network_layer.setPlaceholderText("first layer")
        self.add(
            row("model", self.ready, about, self.count_button),
            heading("Or train your own"),
            self.trainer,
            folded("See why", row(self.maps_button, self.network_layer)),
            stretch=False,
        )

    def hint(self) -> str:
        if current_mbnet(self.project.setup):
            return "If the outlines are too large or too small, set the object size."
        return "Choose a ready model and press Count, or train one on the outlines that you have."

    def refresh(self) -> None:
        if (model := self.project.setup.models.get("mbnet")) is not self._my_model:
            self._my_model = model
            names = [*READY_MODELS, _MY_MODEL] if model else list(READY_MODELS)
            set_items(self.ready, names, names[-1] if model else names[0])
        self.maps_button.setChecked(self.canvas.overlays.layer("activations") is not None)

    def count(self) -> None:
        self.canvas.shown_image()
        if (name := self.ready.currentText()) == _MY_MODEL:
            self.project.configure(finder="mbnet")
        else:
            self.workspace.files.start(lambda _: load_model(name), self.project.use_ready_model)

    def _about(self) -> None:
        name = self.ready.currentText()
        card = CARDS[name].read_text("utf-8") if name in CARDS else "You trained or loaded this."
        QMessageBox.about(self, name, card)

    def _switch_maps(self) -> None:
        if self.canvas.overlays.layer("activations") is None:
            self.show_maps()
        else:
            self.canvas.overlays.remove("activations")

    def show_maps(self) -> None:
        geometry, overlays, setup = self.canvas.geometry, self.canvas.overlays, self.project.setup
        if (model := current_mbnet(setup)) is None:
            raise InputError("There is no MBnet yet. Count with a ready one, or train one.")
        plane, corner = plane_in_view(self.canvas)

        def done(by_layer: dict[str, np.ndarray]) -> None:
            if not self.canvas.is_showing(geometry):
                return
            chosen = self.network_layer.currentText()
            name = chosen if chosen in by_layer else next(iter(by_layer))
            set_items(self.network_layer, list(by_layer), name)
            peaks = np.abs(by_layer[name]).max(axis=(1, 2), keepdims=True)
            maps = by_layer[name] / np.maximum(peaks, 1e-9)
            flat = geometry.flat_placement(np.divide(plane.shape, maps.shape[1:]), corner)
            placement = {"affine": flat["affine"], "units": ("pixel", *flat["units"])}
            overlays.remove("activations")
            overlays.show("activations", "image", maps, placement, rgb=False, colormap="viridis")
            self.workspace.say(f"{name} has {len(maps)} maps. The slider steps through them.")

        self.workspace.loading.start(lambda _: activation_maps(model, plane, setup.diameter), done)
