"""Open a project, and go from one of its images to another."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.progress import Progress
from napari_flim_mbnet.project.file_format import PROJECT_SUFFIX
from napari_flim_mbnet.project.images import ProjectImage
from napari_flim_mbnet.project.locating import add_images
from napari_flim_mbnet.project.project import Project
from napari_flim_mbnet.project.saving.recent import earlier_project_file, project_file_of
from napari_flim_mbnet.project.storage import load_project, open_project
from napari_flim_mbnet.widgets.layers.adoption import as_project_image
from napari_flim_mbnet.widgets.layers.display import LayerData, fullest_plane, layer_data
from napari_flim_mbnet.widgets.layers.image_layers import ImageLayers
from napari_flim_mbnet.widgets.layers.overlay_layers import is_ours
from napari_flim_mbnet.widgets.session.canvas import Canvas
from napari_flim_mbnet.widgets.session.live_count import LiveCount
from napari_flim_mbnet.widgets.session.user_layers import take_named_markers
from napari_flim_mbnet.widgets.session.worker import Callback
from napari_flim_mbnet.widgets.session.workspace import Workspace

Opened = tuple[Project, Path | None, str]
"""A project, the file that keeps it, and what to tell the user."""


def _read_project(path: Path | None, _: Progress) -> Opened:
    """A project that cannot be read is left as it is, and its images are opened without it."""
    if path is None:
        return Project(), None, ""
    try:
        return *open_project(path, project_file_of(path)), ""
    except InputError as error:
        if path.suffix.lower() == PROJECT_SUFFIX:
            raise
        project = Project()
        add_images(project, path)
        return project, None, f"{error} This is a new project."


class Browser:
    def __init__(self, workspace: Workspace, canvas: Canvas, live_count: LiveCount) -> None:
        self._workspace, self._canvas, self._live_count = workspace, canvas, live_count
        self._viewer = workspace.viewer
        self.image_layers = ImageLayers(workspace.viewer)
        self._layers_changed = False
        workspace.loading.busy_changed.connect(lambda: workspace.soon.emit(self._drop_spares))
        workspace.about_to_act.connect(self._catch_up)
        for event in (self._viewer.layers.events.inserted, self._viewer.layers.events.removed):
            event.connect(self.look_at_layers_soon)

    def open(self, path: str | Path | None, keep_setup: bool = False) -> None:
        """Open a project, a folder or an image file. None starts an empty project.

        With `keep_setup`, images that have no models yet get the current ones, with their rules.
        """
        workspace = self._workspace
        if workspace.long_job.busy:
            raise InputError("A job is still running. Wait for it, or cancel it.")
        workspace.autosave.wait()

        def done(opened: Opened) -> None:
            project, project_file, remark = opened
            if keep_setup and not project.setup.models:
                setups = workspace.project.setups
                project.setups = {key: setup.changed(stale=False) for key, setup in setups.items()}
            self._leave_image()
            self.image_layers.forget(keep_layers_out=path is not None)
            workspace.open(project, project_file)
            if project.missing:
                missing = len(project.missing)
                remark = f"{missing} image(s) are missing: see Open > Find moved images."
            workspace.say(remark)
            if names := [image.name for image in project.present]:
                self.show(project.current if project.current in names else names[0], remark)
            else:
                self._look_at_layers()

        workspace.files.start(partial(_read_project, Path(path) if path else None), done)

    def show(self, name: str, remark: str = "", then: Callback | None = None) -> None:
        """Show an image with its annotations, and count it."""
        workspace, canvas, project = self._workspace, self._canvas, self._workspace.project
        image, reading = project.images[name], project.setup.reading
        earlier_extent = canvas.geometry.layer.extent.world if canvas.image else []
        self._leave_image()
        project.current, image.closed = name, False
        workspace.save()
        in_micrometres = self.image_layers.may_use_micrometres()

        def read(_: Progress) -> tuple[list[LayerData], int]:
            pixels = image.open(reading)
            plane = fullest_plane(pixels)
            return layer_data(pixels, name, in_micrometres, plane), plane

        def display(data: list[LayerData], plane: int | None) -> None:
            geometry = self.image_layers.show(image, reading, data)
            canvas.begin(image, geometry)
            if not is_ours(geometry.layer):
                for event in ("data", "scale", "translate", "rotate", "affine", "units"):
                    emitter = getattr(geometry.layer.events, event)
                    canvas.overlays.listen(emitter, self._user_changed_image)
            elif not np.array_equal(geometry.layer.extent.world, earlier_extent):
                canvas.fit_to_view()
            if plane is not None and (axis := geometry.axes.find("Z")) >= 0:
                middle = geometry.world(np.array([0, plane, 0, 0]))
                self._viewer.dims.set_point(axis - geometry.ndim, middle[axis])
            canvas.show_annotations()
            take_named_markers(project, canvas)
            workspace.say(remark)
            self._live_count.count()
            workspace.changed.emit()
            canvas.image_shown.emit()
            if then:
                then()

        if self.image_layers.shows_as_it_is(image, reading):
            display([], None)
        else:
            workspace.loading.start(read, lambda found: display(*found))

    def _leave_image(self) -> None:
        image = self._canvas.image
        self._canvas.end()
        self.image_layers.put_away()
        project = self._workspace.project
        if image and not any(image in project.taught(setup) for setup in project.setups.values()):
            image.release()
        self._live_count.stop()
        self._workspace.loading.cancel()

    def _drop_spares(self) -> None:
        """Without an image, the layers that waited for the next one go."""
        if not (self._canvas.image or self._workspace.loading.busy):
            self._canvas.overlays.drop_spares()
            self.image_layers.drop_spares()

    # Following the layers that the user opens, changes and closes in napari.

    def look_at_layers_soon(self, _: Any = None) -> None:
        self._layers_changed = True
        self._workspace.soon.emit(lambda: None)  # each attempt catches up first

    def _catch_up(self) -> None:
        """A script may add a layer and press a button without a pause between the two."""
        if self._layers_changed and not self._canvas.overlays.is_changing:
            self._layers_changed = False
            self._workspace.attempt(self._look_at_layers)

    def _look_at_layers(self) -> None:
        workspace, canvas = self._workspace, self._canvas
        if canvas.image in self.image_layers.drop_closed(workspace.project):
            self._leave_image()
            workspace.say(f"{workspace.project.current} was closed. Choose an image, or open one.")
            workspace.project.current = ""
        groups = self.image_layers.new_groups()
        arrivals = [as_project_image(group) for group in groups]
        remark = self._reopen_earlier_work(arrivals)
        new = [
            self.image_layers.adopt(workspace.project, image, group)
            for image, group in zip(arrivals, groups, strict=True)
        ]
        # An image that a script or another plugin adds does not take the view away.
        from_files = [i for i, g in zip(new, groups, strict=True) if g[0].source.reader_plugin]
        if from_files or (new and not canvas.image):
            self.show((from_files or new)[-1].name, remark)
        elif canvas.image:
            take_named_markers(workspace.project, canvas)
        self._drop_spares()
        workspace.changed.emit()

    def _reopen_earlier_work(self, arrivals: list[ProjectImage]) -> str:
        """While nothing would be lost, a file that was worked on before brings its project back."""
        workspace = self._workspace
        paths = (earlier_project_file(image.path) for image in arrivals if image.path)
        path = next(filter(None, paths), None)
        is_blank = not (workspace.project.has_work or workspace.project.setup.models)
        if not (path and is_blank) or path == workspace.autosave.path:
            return ""
        try:
            project = load_project(path)
        except InputError as error:
            return f"{error} This is a new project."
        self._leave_image()
        groups = self.image_layers.take_groups()
        workspace.open(project, path)
        for image, group in groups.items():
            self.image_layers.adopt(project, image, group)
        return f"Your earlier work is back, from {path.name}."

    def _user_changed_image(self, _: Any) -> None:
        workspace, image = self._workspace, self._canvas.image
        if image and self.image_layers.read_again(image):
            for setup in workspace.project.setups.values():
                if image in workspace.project.taught(setup):
                    stale = workspace.project.can_learn(setup)
                    workspace.project.replace_setup(setup.changed(stale=stale))
            workspace.attempt(partial(self.show, image.name))
