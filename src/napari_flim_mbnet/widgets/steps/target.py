"""What is to be found: objects or their children, in which channels, and of what size."""

from functools import partial

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.project.setup import Target
from napari_flim_mbnet.settings.flim import FlimSettings
from napari_flim_mbnet.widgets.controls.layout import one_line, row
from napari_flim_mbnet.widgets.controls.section import Entries, PanelSection, show_number
from napari_flim_mbnet.widgets.layers.result_layers import typical_width
from napari_flim_mbnet.widgets.session.session import Session

_COLOURS = ("red", "green", "blue")
_PROJECTIONS = {
    "in 3-D": "none",
    "in its maximum projection": "max",
    "in its mean projection": "mean",
    "in its minimum projection": "min",
}


class TargetChooser(PanelSection):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.target = self.menu(
            "objects",
            self._target_menu,
            "Children are smaller objects inside the objects, such as foci in nuclei. "
            "They have their own clicks, channels and model.",
        )
        self.channels = self.menu(
            "all channels", self._channel_menu, "All channels are measured, whichever you choose."
        )
        self.projection = self.chooser(
            lambda: self.project.set_reading(
                projection=_PROJECTIONS[self.projection.currentText()]
            ),
            "A projection makes one plane of the stack. It has its own markers and corrections.",
            list(_PROJECTIONS),
        )
        self.size = self.number(
            self._set_size,
            "The width of a typical object. Set it if the outlines are too large or too small.",
            "automatic",
            maximum=1e6,
        )
        self.size_found = one_line()
        self.size_found.setToolTip("The median width of the objects in this image.")
        self._projection_row = row("count the stack", self.projection)
        self.add(
            row("Find", self.target, "in", self.channels),
            self._projection_row,
            row("object size", self.size, self.size_found),
            stretch=False,
        )

    def refresh(self) -> None:
        project, image = self.project, self.canvas.image
        self.target.setText(f"{project.target} ▾")
        chosen = self._chosen_channels() if image else []
        self.channels.setText(f"{', '.join(chosen)[:20] or 'all channels'} ▾".replace("&", "&&"))
        self.channels.setEnabled(len(self._channel_names()) > 1 if image else False)
        self._projection_row.setVisible(bool(image and image.signature[1] > 1))
        modes = list(_PROJECTIONS.values())
        self.projection.setCurrentIndex(modes.index(project.setup.reading.projection))
        self._show_size()

    def _target_menu(self) -> Entries:
        entries: Entries = {
            "objects": partial(self.switch_to, "objects"),
            "children inside the objects, such as foci": partial(self.switch_to, "children"),
        }
        if "children" in self.project.setups:
            entries["Remove the children from the project"] = self.project.remove_children
        return entries

    def switch_to(self, target: Target) -> None:
        self.canvas.take_edits()
        self.canvas.marks_background = False
        self.project.switch_to(target)

    def _channel_names(self) -> tuple[str, ...]:
        image = self.canvas.geometry.image
        is_rgb = "S" in image.axes and image.channel_count == 3 and not image.channel_names
        return _COLOURS if is_rgb else image.channel_labels

    def _chosen_channels(self) -> list[str]:
        image, channels = self.canvas.geometry.image, self.project.setup.reading.channels
        names = self._channel_names()
        try:
            return [names[index] for index in image.choose(channels).chosen]
        except InputError:  # the count names the channel that this image lacks
            return list(channels)

    def _channel_menu(self) -> Entries:
        chosen, names = self._chosen_channels(), self._channel_names()
        entries: Entries = {"all channels": self.choose_channels}
        entries |= {f"{name} alone": partial(self.choose_channels, name) for name in names}
        others = [name for name in names if chosen and name not in chosen]
        return entries | {f"add {n}": partial(self.choose_channels, *chosen, n) for n in others}

    def choose_channels(self, *channels: str) -> None:
        self.project.set_reading(channels=channels)

    @property
    def _micrometres_per_pixel(self) -> float | None:
        pixel_size = self.canvas.measured_image.pixel_size if self.canvas.image else None
        return pixel_size[1] if pixel_size else None

    def _show_size(self) -> None:
        """In micrometres if the pixel size is known, and in pixels otherwise."""
        setup, scale, result = self.project.setup, self._micrometres_per_pixel, self.canvas.result
        pixels = setup.learning.object_diameter if setup.finder == "flim" else setup.diameter
        if (suffix := " µm" if scale else " px") != self.size.suffix():
            self.size.blockSignals(True)
            self.size.setSuffix(suffix)
            self.size.setDecimals(2 if scale else 0)
            self.size.blockSignals(False)
        show_number(self.size, (pixels or 0) * (scale or 1))
        if result and (width := typical_width(result.analysis.measured)):
            size = f"{width * scale:.3g} µm" if scale else f"{width:.0f} px"
            self.size_found.setText(f"found: {size}")
        else:
            self.size_found.setText("")

    def _set_size(self, size: float) -> None:
        """It holds for a model that is learned from markers, and for any that takes a size."""
        setup, pixels = self.project.setup, size / (self._micrometres_per_pixel or 1) or None
        learning = setup.learning
        if setup.finder == "flim" or learning.decoder != "mean":
            learning = FlimSettings.preset(**dict(learning) | {"object_diameter": pixels})
        self.project.configure(learning=learning, diameter=pixels)
