"""How the images are read: which channels hold the objects, and what the axes mean."""

from collections.abc import Callable
from functools import partial
from typing import Any

from qtpy.QtWidgets import QComboBox

from napari_flim_mbnet.settings.images import ImageSettings
from napari_flim_mbnet.widgets.controls.base import PanelSection, folded, row
from napari_flim_mbnet.widgets.controls.forms import SettingsForm
from napari_flim_mbnet.widgets.session import Session

_AXES = {
    "as the image says": "",
    "planes in depth (ZYX)": "ZYX",
    "time points (TYX)": "TYX",
    "channels (CYX)": "CYX",
} | {axes: axes for axes in ("TZYX", "TCYX", "ZCYX", "CZYX", "TZCYX", "TCZYX")}


def change_reading(session: Session, **changes: Any) -> None:
    session.configure(reading=ImageSettings.preset(**dict(session.setup.reading) | changes))


class ChannelChooser(PanelSection):
    """Shown only for images that have channels other than a camera's colours."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.channels = self.menu(
            "", self._menu, "All channels are measured, whichever you choose."
        )
        self._row = row("Find objects in", self.channels)
        self.add(self._row, stretch=False)

    def _chosen(self) -> list[str]:
        image = self.session.shown().stage.picture.image
        return [image.channel_labels[index] for index in image.chosen]

    def refresh(self) -> None:
        canvas = self.session.canvas
        shown = bool(canvas and ("C" in canvas.stage.picture.image.axes or self._chosen()))
        self._row.setVisible(shown)
        if shown:
            self.channels.setText(
                f"{', '.join(self._chosen())[:28] or 'all channels'} ▾".replace("&", "&&")
            )

    def _menu(self) -> dict[str, Callable[[], None]]:
        chosen, labels = self._chosen(), self.session.shown().stage.picture.image.channel_labels
        entries: dict[str, Callable[[], None]] = {"all channels": self.choose}
        entries |= {f"{label} alone": partial(self.choose, label) for label in labels}
        if chosen:
            others = (label for label in labels if label not in chosen)
            entries |= {f"add {label}": partial(self.choose, *chosen, label) for label in others}
        return entries

    def choose(self, *channels: str) -> None:
        change_reading(self.session, channels=channels)


class ReadingSettings(PanelSection):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.axes: QComboBox = self.chooser(
            lambda: change_reading(session, axes=_AXES[self.axes.currentText()]),
            "What the sliders of a stack step through.",
            list(_AXES),
        )
        self.form = SettingsForm(ImageSettings, hidden=("axes", "scenes"))
        self.form.edited.connect(self.slot(self._take_form))
        self.join_button = self.button(
            "Use the selected layers as channels",
            self.join,
            "Select several image layers in napari's list, to count them as one image.",
        )
        self._stuck = False
        self.box = folded("Image settings", row("axes", self.axes), self.form, self.join_button)
        self.add(self.box, stretch=False)

    def refresh(self) -> None:
        session = self.session
        self.form.show_values(session.setup.reading)
        values = list(_AXES.values())
        self.axes.setCurrentIndex(
            values.index(own) if (own := session.setup.reading.axes) in values else -1
        )
        if (stuck := bool(session.alarm and session.sheet and not session.canvas)) != self._stuck:
            self._stuck = stuck
            (self.box.expand if stuck else self.box.collapse)(animate=False)

    def _take_form(self) -> None:
        if (reading := self.form.read()) != self.session.setup.reading:
            self.session.configure(reading=reading)

    def join(self) -> None:
        session = self.session
        session.browser.choose(
            session.browser.shelf.join(session.work, list(session.viewer.layers.selection)).name
        )
