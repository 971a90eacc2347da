"""Say which of the user's own layers marks objects, and which marks the background."""

from napari import layers
from qtpy.QtWidgets import QComboBox

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.widgets.controls.layout import row, set_items
from napari_flim_mbnet.widgets.controls.section import PanelSection
from napari_flim_mbnet.widgets.session.session import Session
from napari_flim_mbnet.widgets.session.user_layers import (
    Role,
    guess_roles,
    take_markers,
    user_layers,
)

_NO_LAYER = "none"


class OwnMarkers(PanelSection):
    """It is shown while a Points or Labels layer of the user is visible."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        tooltip = "Your layer that marks {}. Learn and count copies its markers."
        self.choosers: dict[Role, QComboBox] = {
            "objects": self.chooser(lambda: None, tooltip.format("objects")),
            "background": self.chooser(lambda: None, tooltip.format("the background")),
        }
        self._listed: list[tuple[layers.Layer, str]] = []
        self._rows = [
            row("my layer of objects", self.choosers["objects"]),
            row("my layer of background", self.choosers["background"]),
        ]
        # A layer that is renamed, hidden or shown changes the choices.
        self.workspace.viewer.layers.events.connect(self._layer_event)
        self.add(*self._rows, stretch=False)

    def _layer_event(self, event: object) -> None:
        if getattr(event, "type", "") in ("name", "visible"):
            self.workspace.soon.emit(self.refresh)

    @property
    def candidates(self) -> list[layers.Layer]:
        visible = [layer for layer in user_layers(self.workspace.viewer) if layer.visible]
        return visible if self.canvas.image else []

    def refresh(self) -> None:
        candidates = self.candidates
        self.setHidden(not candidates)
        if (listed := [(layer, layer.name) for layer in candidates]) == self._listed:
            return
        self._listed = listed
        # Once there are markers, a further layer may be anything, such as another tool's result.
        guessed = {} if self.project.can_learn() else guess_roles(candidates)
        for role, chooser in self.choosers.items():
            current = guessed[role].name if role in guessed else _NO_LAYER
            set_items(chooser, [_NO_LAYER, *(name for _, name in listed)], current)

    def take(self) -> None:
        """Copy the markers of the chosen layers into the project."""
        self.refresh()
        roles = {
            role: self._listed[chooser.currentIndex() - 1][0]
            for role, chooser in self.choosers.items()
            if chooser.currentIndex() > 0
        }
        if len(set(map(id, roles.values()))) < len(roles):
            raise InputError("One layer cannot mark both objects and background. Choose two.")
        if roles:
            take_markers(self.project, self.canvas, roles)
        elif self._listed and not self.project.can_learn():
            raise InputError(
                "Say which of your layers marks objects, and which marks the background: choose "
                "them above Learn and count, and press it again."
            )
