"""Counting with a ready MBnet, and training one."""

import numpy as np
from qtpy.QtWidgets import QCheckBox, QComboBox, QMessageBox, QSpinBox

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.progress import Progress
from napari_flim_mbnet.io.models import Model, load_model
from napari_flim_mbnet.io.projects import Setup
from napari_flim_mbnet.mbnet.ready import CARDS, READY_MODELS
from napari_flim_mbnet.project.training import masked_pairs
from napari_flim_mbnet.settings.mbnet import MbnetSettings
from napari_flim_mbnet.widgets.controls.base import (
    PRIMARY,
    PanelSection,
    folded,
    heading,
    row,
    set_items,
)
from napari_flim_mbnet.widgets.controls.forms import SettingsForm
from napari_flim_mbnet.widgets.controls.loss_plot import LossPlot
from napari_flim_mbnet.widgets.session import Session
from napari_flim_mbnet.widgets.steps.base import Step
from napari_flim_mbnet.widgets.steps.explain import plane_in_view
from napari_flim_mbnet.widgets.steps.reading import ChannelChooser, ReadingSettings
from napari_flim_mbnet.widgets.wording import plural
from napari_flim_mbnet.workflows.segment import activation_maps

_MBNETS = ("mbnet", "ready")
_OWN = "my own"


class Trainer(PanelSection):
    """Trains on the outlines of the images that the user marked or corrected."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.train_button = self.button(
            "",
            self.train,
            "It learns the outlines, as they are now, of the images that you worked on.",
        )
        self.plot = LossPlot()
        self.plot.hide()
        session.long.progressed.connect(self._replot)
        self.afresh = QCheckBox("start afresh", toolTip="Do not go on from the current MBnet.")
        self.form = SettingsForm(MbnetSettings)
        self.expert = folded("Training settings", self.afresh, self.form)
        self.add(self.train_button, self.plot, self.expert, stretch=False)

    def refresh(self) -> None:
        again = self.session.setup.finder in _MBNETS
        self.train_button.setText(
            "Retrain on my corrections" if again else "Train an MBnet on these outlines"
        )

    def _replot(self, *_: object) -> None:
        self.plot.update()

    def train(self) -> None:
        session, settings = self.session, self.form.read()
        there = [
            sheet for sheet in session.work.sheets.values() if sheet.source and not sheet.set_aside
        ]
        taught = [s for s in there if s.notes.amendments.corrections.classes or any(s.notes.marks)]
        taught = taught or [session.shown().sheet]
        again = session.setup.finder in _MBNETS and not self.afresh.isChecked()
        losses: list[float] = []

        def job(setup: Setup, progress: Progress) -> Model:
            from napari_flim_mbnet.workflows.train_mbnet import train_mbnet

            start, pairs = (
                setup.models[setup.finder] if again else None,
                masked_pairs(setup, taught, progress),
            )
            return train_mbnet(pairs, settings, start, progress, losses.append)

        def done(model: Model) -> None:
            session.use(model, finder="mbnet", diameter=None)  # it has learned the objects' size
            session.recount.remark = f"Trained on {plural(len(taught), 'image')}."

        session.recount.start_long(job, done)
        self.plot.losses = losses
        self.plot.show()


class MbnetWay(Step):
    """Count with a tiny trained network: a ready one, or one that you train."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.ready = QComboBox(toolTip="A trained model that comes with the plugin.")
        self.ready.addItems(READY_MODELS)
        self._own: Model | None = None
        self.count_button = self.button(
            "Count", self.count_ready, "Count with this model.", PRIMARY
        )
        self.diameter = QSpinBox(
            maximum=4000,
            suffix=" px",
            specialValueText="as in training",
            keyboardTracking=False,
            toolTip="For objects of another size than those that the model was trained on.",
        )
        self.diameter.valueChanged.connect(self.slot(self._take_diameter))
        self.trainer = Trainer(session)
        self.maps_button = self.toggle(
            "Activations", self._switch_maps, "A layer's maps, as a stack."
        )
        self.network_layer: QComboBox = self.chooser(
            self.show_maps, "The layer of the network to show."
        )
        self.network_layer.setPlaceholderText("first layer")
        self.add(
            ChannelChooser(session),
            heading("Take a model"),
            row(
                self.ready,
                self.button("About", self._about, "Its data, limits and terms."),
                self.count_button,
            ),
            row("object diameter", self.diameter),
            heading("Or train your own"),
            self.trainer,
            folded("See why", row(self.maps_button, self.network_layer)),
            ReadingSettings(session),
        )

    def hint(self) -> str:
        if self.session.setup.finder not in _MBNETS:
            return (
                "Choose a ready model and press Count, or train one on the outlines that you have."
            )
        return "If the outlines are too coarse or too fine, give the diameter. Then go to Correct."

    def refresh(self) -> None:
        setup = self.session.setup
        if (own := setup.models.get("mbnet")) is not self._own:
            self._own, names = own, [*READY_MODELS, *[_OWN] * bool(own)]
            set_items(self.ready, names, names[-1] if own else names[0])
        self.diameter.setValue(round(setup.diameter or 0))
        canvas = self.session.canvas
        self.maps_button.setChecked(bool(canvas and canvas.stage.layer("activations") is not None))

    def _take_diameter(self) -> None:
        if (diameter := self.diameter.value()) != round(self.session.setup.diameter or 0):
            self.session.configure(diameter=float(diameter) or None)

    def count_ready(self) -> None:
        session, name = self.session, self.ready.currentText()
        session.shown()
        if name == _OWN:
            session.configure(finder="mbnet")
            return
        session.files.start(
            lambda _: load_model(READY_MODELS[name]),
            lambda model: session.configure(
                models=session.setup.models | {"ready": model}, finder="ready"
            ),
        )

    def _about(self) -> None:
        name = self.ready.currentText()
        words = (
            CARDS[name].read_text("utf-8") if name in CARDS else "You trained or loaded this one."
        )
        QMessageBox.about(self, name, words)

    def _switch_maps(self) -> None:
        if (stage := self.session.shown().stage).layer("activations") is None:
            self.show_maps()
        else:
            stage.remove("activations")

    def show_maps(self) -> None:
        canvas, setup = self.session.shown(), self.session.setup
        if setup.finder not in _MBNETS or (model := setup.models.get(setup.finder)) is None:
            raise InputError("There is no MBnet yet. Count with a ready one, or train one.")
        plane, corner = plane_in_view(self.session)

        def done(found: dict[str, np.ndarray]) -> None:
            if self.session.canvas is not canvas:
                return
            name = own if (own := self.network_layer.currentText()) in found else next(iter(found))
            set_items(self.network_layer, list(found), name)
            maps = found[name] / np.maximum(
                np.abs(found[name]).max(axis=(1, 2), keepdims=True), 1e-9
            )
            flat = canvas.stage.picture.flat_placement(
                np.divide(plane.shape, maps.shape[1:]), np.array(corner)
            )
            canvas.stage.remove("activations")
            placement = {"affine": flat["affine"], "units": ("pixel", *flat["units"])}
            canvas.stage.show(
                "activations", "image", maps, placement, rgb=False, colormap="viridis"
            )
            self.session.say(f"{name} has {len(maps)} maps. The slider steps through them.")

        self.session.aside.start(lambda _: activation_maps(model, plane, setup.diameter), done)
