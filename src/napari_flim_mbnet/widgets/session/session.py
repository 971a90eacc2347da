"""One session for each viewer. It makes the layers and the count follow the project."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from napari import Viewer

from napari_flim_mbnet.project.locating import add_images
from napari_flim_mbnet.project.preview import warm_up
from napari_flim_mbnet.project.project import Change
from napari_flim_mbnet.widgets.session.browser import Browser
from napari_flim_mbnet.widgets.session.canvas import Canvas
from napari_flim_mbnet.widgets.session.live_count import LiveCount
from napari_flim_mbnet.widgets.session.mouse import Mouse
from napari_flim_mbnet.widgets.session.tuning import BackgroundTuning
from napari_flim_mbnet.widgets.session.workspace import Workspace

_SESSIONS: "WeakValueDictionary[int, Session]" = WeakValueDictionary()


def session_of(viewer: Viewer) -> "Session":
    viewer = getattr(viewer, "__wrapped__", viewer)  # napari hands each plugin a new proxy
    if (session := _SESSIONS.get(id(viewer))) is None:
        session = _SESSIONS[id(viewer)] = Session(viewer)
    return session


class Session:
    def __init__(self, viewer: Viewer) -> None:
        self.workspace = workspace = Workspace(viewer)
        self.canvas = Canvas(workspace)
        self.live_count = LiveCount(workspace, self.canvas)
        self.browser = Browser(workspace, self.canvas, self.live_count)
        self.tuning = BackgroundTuning(workspace, self.live_count)
        self._mouse = Mouse(workspace, self.canvas)
        workspace.project_changed.connect(self._project_changed)
        viewer.mouse_drag_callbacks.append(self._pressed)  # by which the viewer keeps us alive
        ThreadPoolExecutor(1, "flim-mbnet-warm").submit(warm_up)
        self.browser.look_at_layers_soon()

    def _pressed(self, viewer: Viewer, event: Any) -> Iterator[None]:
        yield from self._mouse.pressed(viewer, event)

    def _project_changed(self, change: Change) -> None:
        self.workspace.attempt(partial(self._follow, change))

    def _follow(self, change: Change) -> None:
        workspace, project, image = self.workspace, self.workspace.project, change.image
        workspace.say(change.remark)
        is_elsewhere = image is not None and image is not project.current_image
        if image and is_elsewhere and change.remark and image.name in project.images:
            self.browser.show(image.name, change.remark)  # the user must see what was undone
        elif change.changes_listing and project.source:
            add_images(project, project.source)
            self.browser.show(project.present[0].name, change.remark)
        elif change.changes_reading and project.current_image:
            self.browser.show(project.current, change.remark)
        else:
            self.canvas.show_annotations()
            workspace.save()
            if change.changes_count and (not is_elsewhere or project.setup.must_learn):
                self.live_count.count()
