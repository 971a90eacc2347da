"""The project that is open in a viewer. All panels of that viewer show and change this one."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from napari import Viewer, layers
from qtpy.QtCore import QObject, Qt, Signal

from napari_flim_mbnet.analysis.annotations import Annotations
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.markers import BACKGROUND
from napari_flim_mbnet.io.models import Model
from napari_flim_mbnet.io.projects import Setup
from napari_flim_mbnet.project.counter import warm_up
from napari_flim_mbnet.project.images import ProjectImage
from napari_flim_mbnet.project.preview import Outcome
from napari_flim_mbnet.project.project import Project
from napari_flim_mbnet.widgets.autosave import Autosave
from napari_flim_mbnet.widgets.browser import Browser
from napari_flim_mbnet.widgets.layers.canvas import Canvas
from napari_flim_mbnet.widgets.layers.overlay_layers import OverlayLayers
from napari_flim_mbnet.widgets.layers.tools import (
    BACKGROUND_KEY,
    MARKING,
    OBJECT_KEY,
    UNDO_KEYS,
    take_up,
)
from napari_flim_mbnet.widgets.live_preview import LivePreview
from napari_flim_mbnet.widgets.worker import Worker, sentence

_SESSIONS: "WeakValueDictionary[int, Session]" = WeakValueDictionary()
_MOST_UNDOS = 200


class Undo(NamedTuple):
    """How things were before a change."""

    what: str
    setup: Setup
    sheet: ProjectImage | None
    notes: Annotations | None


def session_of(viewer: Viewer) -> "Session":
    viewer = getattr(viewer, "__wrapped__", viewer)  # napari hands each plugin a new proxy
    if (session := _SESSIONS.get(id(viewer))) is None:
        session = _SESSIONS[id(viewer)] = Session(viewer)
    return session


class Session(QObject):
    changed = Signal()
    said = Signal()
    began = Signal()
    """Another project was opened."""
    picked = Signal(int)
    """The user clicked the object with this label."""
    soon = Signal(object)
    """Attempts an action once the current event is over, and before the window is drawn again."""

    def __init__(self, viewer: Viewer) -> None:
        super().__init__()
        self.viewer = viewer
        self.soon.connect(self.attempt, Qt.ConnectionType.QueuedConnection)
        self.work, self.keeper = Project(), self._new_keeper(None)
        self.canvas: Canvas | None = None
        self.stage = OverlayLayers(viewer, self._bind_keys)
        self.tool, self.follows_clicks = "", True
        self.marks_background, self._class_name = False, ""
        self.message, self.alarm = "", False
        self.live = Worker(self)
        """Follows the clicks."""
        self.long = Worker(self)
        """Trains and runs batches, which no click may replace."""
        self.aside = Worker(self)
        """Reads the image that is to be shown, and works out the layers that explain a model."""
        self.files = Worker(self)
        """Opens projects and models, and exports."""
        self.workers = self.live, self.long, self.aside, self.files
        self.undos: deque[Undo] = deque(maxlen=_MOST_UNDOS)
        self.revision = 0
        """Rises with each change that the user makes."""
        for worker in self.workers:
            worker.failed.connect(self._fail)
        self.browser, self.recount = Browser(self), LivePreview(self)
        viewer.dims.events.ndisplay.connect(self._display_changed)
        viewer.mouse_drag_callbacks.append(self._pressed)  # by which the viewer keeps us alive
        ThreadPoolExecutor(1, "flim-mbnet-warm").submit(warm_up)
        self.attempt(self.browser.notice_layers)

    def _new_keeper(self, path: Path | None) -> Autosave:
        keeper = Autosave(self, path)
        keeper.saved.connect(self.said)
        return keeper

    @property
    def setup(self) -> Setup:
        return self.work.setup

    @property
    def sheet(self) -> ProjectImage | None:
        return self.work.sheets.get(self.work.current)

    @property
    def outcome(self) -> Outcome | None:
        return self.canvas.results.outcome if self.canvas else None

    def shown(self) -> Canvas:
        if self.canvas is None:
            if self.sheet:
                self.sheet.open(self.setup.reading)  # which says what is wrong with it
            raise InputError("No image is shown. Open one, or try File > Open Sample.")
        return self.canvas

    def say(self, message: str, alarm: bool = False) -> None:
        self.message, self.alarm = message, alarm
        self.said.emit()

    def _fail(self, error: Exception) -> None:
        self.recount.give_up()
        self.say(sentence(error), alarm=True)
        self.changed.emit()

    def attempt(self, action: Callable[[], Any]) -> None:
        """Whatever goes wrong becomes a sentence in the panel."""
        try:
            self.browser.catch_up()
            action()
        except Exception as error:
            self._fail(error)

    def begin(self, work: Project, path: Path | None) -> None:
        """Go over to another project, which the file at `path` keeps."""
        self.work, self.keeper, self.marks_background = work, self._new_keeper(path), False
        self.revision += 1
        self.undos.clear()
        self.recount.give_up()
        self.began.emit()
        self.tool = "" if work.setup.models else "clicks"

    def save_as(self, path: str | Path) -> None:
        self.keeper.wait()
        self.keeper = self._new_keeper(Path(path))
        self.keeper.save(self.work)

    def save(self) -> None:
        """Nothing is written beside the images until there is something to keep."""
        noted = any(not sheet.notes.empty for sheet in self.work.sheets.values())
        if self.keeper.begun or noted or (self.setup.models and self.work.files()):
            self.keeper.save(self.work)
        self.changed.emit()

    def configure(self, **changes: Any) -> None:
        """Change the setup, and count anew."""
        if changes.keys() & {"reading", "learning"} and all(self.work.marks()):
            changes["stale"] = True
        self._remember(None, "model" if "models" in changes else "setting")
        self.work.setup = self.setup.model_copy(update=changes)
        self._follow(reread="reading" in changes)

    def use(self, model: Model, **changes: Any) -> None:
        self.configure(models=self.setup.having(model), **changes)

    def amend(self, sheet: ProjectImage, **changes: Any) -> None:
        """Change fields of an image's notes or amendments."""
        before, notes = sheet.notes, sheet.notes.changed(**changes)
        if notes is before:
            return
        marked = bool(changes.keys() & {"clicks", "strokes"})
        self._remember(sheet, "marker" if marked else "change")
        sheet.notes = notes
        if marked:  # the model at hand goes on counting until there is enough to learn from
            enough = all(self.work.marks())
            learning = {"stale": enough} | ({"finder": "flim"} if enough else {})
            self.work.setup = self.setup.model_copy(update=learning)
        if sheet is self.sheet and notes.hand_count is before.hand_count:
            self._follow()
        else:
            self.save()

    def _follow(self, reread: bool = False) -> None:
        self.save()
        if reread and self.sheet:
            self.browser.choose(self.sheet.name)
        else:
            self.recount.count()

    def _remember(self, sheet: ProjectImage | None, what: str) -> None:
        self.revision += 1
        self.undos.append(Undo(what, self.setup, sheet, sheet.notes if sheet else None))

    def undo(self) -> None:
        """Take back the last marker, correction, verdict, region, setting or model."""
        if not self.undos:
            raise InputError("There is nothing to undo.")
        (what, setup, sheet, notes), reading = self.undos.pop(), self.setup.reading
        self.work.setup, self.revision = setup, self.revision + 1
        if sheet and notes:
            sheet.notes = notes
        if sheet and sheet is not self.sheet and sheet.name in self.work.sheets:
            self.browser.choose(sheet.name, f"Your last {what} here is undone.")
            return
        if self.canvas:
            self.canvas.show_notes()
        self._follow(reread=setup.reading != reading)
        self.recount.remark = "" if sheet else f"The last {what} is undone."

    @property
    def class_name(self) -> str:
        """What object markers are given."""
        names = self.setup.class_names
        return self._class_name if self._class_name in names else names[0]

    def take_up(self, tool: str) -> None:
        """Choose what the mouse does."""
        if self.tool == "hand count":
            self.stage.set_visible(True, "segmentation", "count")
        self.tool = tool
        if tool:
            self.viewer.dims.ndisplay = 2
        if self.canvas:
            self.canvas.show_notes()
            if self.outcome and self.stage.layer("segmentation") is None and tool:
                self.recount.count()
        self.changed.emit()

    def put_down(self, *_: Any) -> None:
        """Give the mouse back to napari, when no panel shows the tool or it cannot work."""
        if self.tool:
            self.tool = ""
            self.stage.set_visible(True, "segmentation", "count")
            take_up(self.stage, "")
            self.changed.emit()

    def _display_changed(self, event: Any) -> None:
        if event.value == 3:
            self.put_down()

    def mark(self, label: str, tool: str = "") -> None:
        """Go on marking, with a class or the background."""
        self.marks_background = label == BACKGROUND
        self._class_name = self._class_name if self.marks_background else label
        if tool or self.tool in MARKING:
            self.take_up(tool or self.tool)

    def _bind_keys(self, layer: layers.Layer) -> None:
        actions = dict.fromkeys(UNDO_KEYS, self.undo) | {
            OBJECT_KEY: lambda: self.mark(self.class_name),
            BACKGROUND_KEY: lambda: self.mark(BACKGROUND),
        }
        for key, action in actions.items():
            layer.bind_key(key, lambda _, action=action: self.attempt(action), overwrite=True)

    def cancel(self) -> None:
        for worker in [self.long] if self.long.busy else self.workers:
            worker.cancel()
        self.recount.give_up()
        self.say("Cancelled.")

    def _pressed(self, _: Viewer, event: Any) -> Iterator[None]:
        if self.canvas:
            yield from self.canvas.pressed(event)
