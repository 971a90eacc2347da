"""Opening a project, and going from one of its images to another."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.progress import Progress
from napari_flim_mbnet.io.projects import PROJECT_SUFFIX
from napari_flim_mbnet.project.project import Project, open_project
from napari_flim_mbnet.widgets.layers.canvas import Canvas
from napari_flim_mbnet.widgets.layers.display import layer_data
from napari_flim_mbnet.widgets.layers.image_layers import ImageLayers
from napari_flim_mbnet.widgets.recent import project_of
from napari_flim_mbnet.widgets.worker import Step

if TYPE_CHECKING:
    from napari_flim_mbnet.widgets.session import Session


def _read(path: Path) -> tuple[Project, Path | None, str]:
    """A project that cannot be read is left as it is, and does not keep its images shut."""
    try:
        return *open_project(path, project_of(path)), ""
    except InputError as error:
        if path.suffix.lower() == PROJECT_SUFFIX:
            raise
        work = Project()
        work.add_images(path)
        return work, None, f"{error} This is a new project."


class Browser:
    def __init__(self, session: "Session") -> None:
        self._session, self.shelf = session, ImageLayers(session.viewer)
        self._behind = False
        session.aside.busy_changed.connect(lambda: session.soon.emit(self.tidy))
        events = session.viewer.layers.events
        for event in (events.inserted, events.removed):
            event.connect(self._layers_moved)

    def catch_up(self) -> None:
        """A script may add a layer and press a button without a pause between the two."""
        if self._behind:
            self.notice_layers()

    def open(self, path: str | Path | None, keep_setup: bool = False) -> None:
        """Open a project, a folder or an image file. None starts an empty project.

        With `keep_setup`, images that have no models yet get the current ones, with their rules.
        """
        session = self._session
        if session.long.busy:
            raise InputError("A job is still running. Wait for it, or cancel it.")
        session.keeper.wait()

        def done(opened: tuple[Project, Path | None, str]) -> None:
            work, file, remark = opened
            if keep_setup and not work.setup.models:
                work.setup = session.setup.model_copy(update={"stale": False})
            self._leave()
            session.begin(work, file)
            self.shelf.forget(keep_layers_out=path is not None)
            if work.missing:
                remark = f"{len(work.missing)} image(s) are missing: see Open > Find moved images."
            session.say(remark)
            if present := [name for name, sheet in work.sheets.items() if sheet.source]:
                self.choose(work.current if work.current in present else present[0], remark)
            else:
                self.notice_layers()

        session.files.start(lambda _: _read(Path(path)) if path else (Project(), None, ""), done)

    def _layers_moved(self, _: Any = None) -> None:
        self._behind = True
        self._session.soon.emit(self.catch_up)  # napari is still in the middle of its change

    def notice_layers(self) -> None:
        session = self._session
        self._behind = False
        closed, new = self.shelf.drop_closed(session.work), self.shelf.adopt_new(session.work)
        if session.canvas and session.canvas.sheet in closed:
            self._leave()
            session.say(f"{session.work.current} was closed. Choose an image, or open one.")
            session.work.current = ""
        opened = [sheet for sheet in new if self.shelf.layers_of(sheet)[0].source.reader_plugin]
        if opened or (new and not session.canvas):
            self.choose((opened or new)[-1].name)
        elif session.canvas:
            session.canvas.adopt_markers(by_name=True)
        self.tidy()
        session.changed.emit()

    def _leave(self) -> None:
        session = self._session
        if canvas := session.canvas:
            canvas.take_edits()
            session.canvas = None
            session.stage.end()
            if not any(canvas.sheet.notes.marks):
                canvas.sheet.close()
        if sheet := canvas.sheet if canvas else session.sheet:
            self.shelf.put_away(sheet)
        session.live.cancel()
        session.aside.cancel()
        session.recount.after_counting = None

    def choose(self, name: str, remark: str = "", then: Step | None = None) -> None:
        """Show an image with its notes, and count it."""
        session = self._session
        sheet, reading = session.work.sheets[name], session.setup.reading
        earlier = session.stage.picture.layer.extent.world if session.canvas else []
        self._leave()
        session.work.current, sheet.set_aside = name, False
        session.save()

        def read(_: Progress) -> tuple[Image, list[Any]]:
            image = sheet.open(reading)
            return image, layer_data(image, name)

        def show(image: Image, data: list[Any]) -> None:
            session.canvas = Canvas(
                session, sheet, self.shelf.bring_out(sheet, image, data, reading)
            )
            if data and not np.array_equal(session.stage.picture.layer.extent.world, earlier):
                session.viewer.fit_to_view()
            session.say(remark)
            session.canvas.show_notes()
            session.canvas.adopt_markers(by_name=True)
            session.recount.count()
            session.recount.remark = remark
            if then:
                then()

        if self.shelf.layers_of(sheet):
            show(sheet.open(reading), [])
        else:
            session.aside.start(read, lambda found: show(*found))

    def tidy(self) -> None:
        """Without an image, the layers that waited for the next one go."""
        session = self._session
        if not (session.canvas or session.aside.busy):
            session.stage.drop_spares()
            self.shelf.drop_spares()
