"""Fields derived from the settings."""

from collections.abc import Collection
from typing import Any, Generic, Literal, TypeVar, get_args, get_origin

from magicgui.widgets import CheckBox, ComboBox, Container, LineEdit
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QVBoxLayout, QWidget

from napari_flim_mbnet.settings.base import Settings

S = TypeVar("S", bound=Settings)


class SettingsForm(QWidget, Generic[S]):
    """A field for each setting, with its help as the tooltip. The settings check what is typed."""

    edited = Signal()

    def __init__(self, settings: type[S], hidden: Collection[str] = ()) -> None:
        """The `hidden` settings have controls of their own, or none in a window."""
        super().__init__()
        self._settings, self._shown = settings, settings()
        self.preset = ComboBox(
            choices=["default", *settings.presets],
            label="preset",
            tooltip="paper is the method as published.",
        )
        self.fields = {
            name: self._field(name) for name in settings.model_fields if name not in hidden
        }
        self.preset.changed.connect(self._take_preset)
        self._fill(self._shown)
        presets = [self.preset] if settings.presets else []
        self._container = Container(widgets=[*presets, *self.fields.values()])
        self._container.margins = (0, 0, 0, 0)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._container.native)

    def _field(self, name: str) -> Any:
        field = self._settings.model_fields[name]
        options: dict[str, Any] = {"name": name, "tooltip": field.description}
        if field.annotation is bool:
            widget: Any = CheckBox(**options)
        elif get_origin(field.annotation) is Literal:
            widget = ComboBox(choices=get_args(field.annotation), **options)
        else:
            widget = LineEdit(**options)
            widget.native.editingFinished.connect(self.edited)
            return widget
        widget.changed.connect(lambda _: self.edited.emit())
        return widget

    def _take_preset(self, name: str) -> None:
        self._fill(self._settings.preset(name))
        self.edited.emit()

    def show_values(self, settings: S) -> None:
        """What the user is typing stays, unless the settings have changed."""
        if settings != self._shown:
            self._shown = settings
            self._fill(settings)

    def _fill(self, settings: S) -> None:
        for name, field in self.fields.items():
            value = getattr(settings, name)
            if isinstance(field, LineEdit):
                parts = value if isinstance(value, tuple) else [] if value is None else [value]
                value = ", ".join(map(str, parts))
            with field.changed.blocked():
                field.value = value

    def read(self) -> S:
        """The settings that are shown. An empty field means the preset's value."""
        values = {name: field.value for name, field in self.fields.items() if field.value != ""}
        for name, value in values.items():
            if get_origin(self._settings.model_fields[name].annotation) is tuple:
                values[name] = [part.strip() for part in value.split(",")]
        hidden = {name: value for name, value in self._shown if name not in self.fields}
        return self._settings.preset(self.preset.value, **hidden, **values)
