"""Fields derived from the settings."""

from collections.abc import Sequence
from typing import Any, Generic, Literal, TypeVar, get_args, get_origin

from magicgui.widgets import CheckBox, ComboBox, Container, LineEdit
from qtpy.QtWidgets import QVBoxLayout, QWidget
from superqt import QCollapsible

from napari_flim_mbnet.settings.base import Settings

S = TypeVar("S", bound=Settings)


class SettingsForm(QWidget, Generic[S]):
    """The `prominent` settings, and the rest folded away. The settings check what is typed."""

    def __init__(self, settings: type[S], prominent: Sequence[str] = ()) -> None:
        super().__init__()
        self._settings = settings
        self.preset = ComboBox(
            choices=["default", *settings.presets],
            label="preset",
            tooltip="paper is the method as published.",
        )
        self.fields = {name: self._field(name) for name in settings.model_fields}
        self.preset.changed.connect(lambda name: self.show_values(settings.preset(name)))
        self.show_values(settings())

        rest = [field for name, field in self.fields.items() if name not in prominent]
        self._containers = [
            Container(widgets=[self.fields[name] for name in prominent]),
            Container(widgets=[self.preset, *rest]),
        ]
        for container in self._containers:
            container.margins = (0, 0, 0, 0)
        self.folded = QCollapsible("Expert settings")
        self.folded.layout().setContentsMargins(0, 0, 0, 0)
        self.folded.addWidget(self._containers[1].native)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._containers[0].native)
        layout.addWidget(self.folded)

    def _field(self, name: str) -> Any:
        field = self._settings.model_fields[name]
        options: dict[str, Any] = {"name": name, "tooltip": field.description}
        if field.annotation is bool:
            return CheckBox(**options)
        if get_origin(field.annotation) is Literal:
            return ComboBox(choices=get_args(field.annotation), **options)
        return LineEdit(**options)

    def show_values(self, settings: S) -> None:
        for name, value in settings:
            if isinstance(self.fields[name], LineEdit):
                parts = value if isinstance(value, tuple) else [] if value is None else [value]
                value = ", ".join(map(str, parts))
            self.fields[name].value = value

    def read(self) -> S:
        """The settings that are shown. An empty field means the preset's value."""
        values = {name: field.value for name, field in self.fields.items() if field.value != ""}
        for name, value in values.items():
            if get_origin(self._settings.model_fields[name].annotation) is tuple:
                values[name] = [part.strip() for part in value.split(",")]
        return self._settings.preset(self.preset.value, **values)
