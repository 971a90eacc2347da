"""How the images are read, where their files do not say it."""

from napari_flim_mbnet.settings.images import ImageSettings
from napari_flim_mbnet.widgets.controls.forms import SettingsForm
from napari_flim_mbnet.widgets.controls.layout import folded, row
from napari_flim_mbnet.widgets.controls.section import PanelSection
from napari_flim_mbnet.widgets.session.session import Session

_AXES = {
    "as the image says": "",
    "planes in depth (ZYX)": "ZYX",
    "time points (TYX)": "TYX",
    "channels (CYX)": "CYX",
} | {axes: axes for axes in ("TZYX", "TCYX", "ZCYX", "CZYX", "TZCYX", "TCZYX")}


class ReadingSettings(PanelSection):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.axes = self.chooser(
            lambda: self.project.set_reading(axes=_AXES[self.axes.currentText()]),
            "What the sliders of a stack step through.",
            list(_AXES),
        )
        self.form = SettingsForm(ImageSettings, hidden=("axes", "scenes", "projection"))
        self.form.edited.connect(self.slot(self._take_form))
        self.join_button = self.button(
            "Use the selected layers as channels",
            self.join,
            "Select several image layers in napari's list, to count them as one image.",
        )
        self._is_stuck = False
        self.box = folded("Image settings", row("axes", self.axes), self.form, self.join_button)
        self.add(self.box, stretch=False)

    def refresh(self) -> None:
        reading, choices = self.project.setup.reading, list(_AXES.values())
        self.form.show_values(reading)
        self.axes.setCurrentIndex(choices.index(reading.axes) if reading.axes in choices else -1)
        # An image that cannot be shown may only need its axes.
        not_shown = bool(self.project.current_image and not self.canvas.image)
        if (is_stuck := self.workspace.is_error and not_shown) != self._is_stuck:
            self._is_stuck = is_stuck
            (self.box.expand if is_stuck else self.box.collapse)(animate=False)

    def _take_form(self) -> None:
        self.project.set_reading(**dict(self.form.read()))

    def join(self) -> None:
        selected = list(self.workspace.viewer.layers.selection)
        self.browser.show(self.browser.image_layers.join(self.project, selected).name)
