"""Opening a project, and going from one of its images to another."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari_flim_mbnet.image import Image
from napari_flim_mbnet.progress import Progress
from napari_flim_mbnet.widgets.canvas import Canvas
from napari_flim_mbnet.widgets.display import layer_data
from napari_flim_mbnet.widgets.shelf import Shelf
from napari_flim_mbnet.widgets.worker import Step
from napari_flim_mbnet.workflows.work import Work, open_work

if TYPE_CHECKING:
    from napari_flim_mbnet.widgets.session import Session


class Browser:
    def __init__(self, session: "Session") -> None:
        self._session, self.shelf = session, Shelf(session.viewer)
        self._behind = False
        events = session.viewer.layers.events
        for event in (events.inserted, events.removed):
            event.connect(self._layers_moved)

    def catch_up(self) -> None:
        """A script may add a layer and press a button without a pause between the two."""
        if self._behind:
            self.notice_layers()

    def open(self, path: str | Path | None) -> None:
        """Open a project, a folder or an image file. None starts an empty project."""
        session = self._session
        session.keeper.wait()

        def done(opened: tuple[Work, Path | None]) -> None:
            self._leave()
            session.long.cancel()
            session.begin(*opened)
            self.shelf.forget(keep_layers_out=path is not None)
            session.tool = session.tool or "clicks" * (not session.setup.models)
            present = [name for name, sheet in session.work.sheets.items() if sheet.source]
            session.say("")
            if present:
                self.choose(session.work.current if session.work.current in present else present[0])
            else:
                self.notice_layers()
            session.changed.emit()

        session.files.start(lambda _: open_work(Path(path)) if path else (Work(), None), done)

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
        session.recount.after_counting = None

    def choose(self, name: str, remark: str = "", then: Step | None = None) -> None:
        """Show an image with its notes, and count it."""
        session = self._session
        sheet, reading = session.work.sheets[name], session.setup.reading
        earlier = session.canvas.stage.picture.image.shape if session.canvas else None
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
            if data and image.shape != earlier:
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
            session.live.start(read, lambda found: show(*found))

    def tidy(self) -> None:
        """Without an image, the layers that waited for the next one go."""
        session = self._session
        if not (session.canvas or session.live.busy):
            session.stage.drop_spares()
            self.shelf.drop_spares()
