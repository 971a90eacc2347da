"""Keep the result up to date: learn and count after each change, in the background."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import QTimer

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.progress import Progress
from napari_flim_mbnet.io.models import Model
from napari_flim_mbnet.io.projects import Setup
from napari_flim_mbnet.project.counter import Counter
from napari_flim_mbnet.project.preview import Outcome, fits, settle
from napari_flim_mbnet.project.project import pipeline_of
from napari_flim_mbnet.widgets.wording import count_line
from napari_flim_mbnet.widgets.worker import Step

if TYPE_CHECKING:
    from napari_flim_mbnet.widgets.session import Session


class LivePreview:
    def __init__(self, session: "Session") -> None:
        self._session, self._counter = session, Counter()
        self.remark = ""
        """What to say after the count that is under way."""
        self.after_learning: Step | None = None
        self.after_counting: Step | None = None
        self._view_timer = QTimer(session, singleShot=True, interval=250)
        self._view_timer.timeout.connect(partial(session.attempt, self._follow_view))
        for event in (session.viewer.scene.camera.events, session.viewer.dims.events.point):
            event.connect(self._view_moved)

    def give_up(self) -> None:
        """Drop what was waiting for a model or a count."""
        self.after_learning = self.after_counting = None

    def count(self, insist: bool = False, then: Step | None = None) -> None:
        """Learn if the markers changed, and count the image. `insist` is for an explicit wish.

        `then` follows this count, or the newer one that takes its place.
        """
        session = self._session
        canvas, setup, marked = session.canvas, session.setup, session.work.marked()
        self.remark, self.after_counting = "", then or self.after_counting
        if not (canvas or self.after_learning):
            return
        wanted = insist or self.after_learning or session.follows_clicks
        relearn = wanted and setup.must_learn
        view = canvas.stage.picture.view(session.viewer.dims.point) if canvas else None

        def job(progress: Progress) -> Iterator[Step]:
            model = self._counter.learn(setup, marked, progress) if relearn else None
            yield partial(self._learned, model)
            if canvas and view:
                now = setup.learned(model) if model else setup
                pipeline, image = pipeline_of(now), canvas.stage.picture.image
                amendments = canvas.sheet.notes.amendments
                if pipeline or (amendments.corrections.classes and fits(image)):
                    for found in self._counter.find(pipeline, image, view, progress):
                        yield partial(self._show, settle(found, image, amendments, now.counting))
                else:
                    yield self._clear
            yield self._counted

        session.live.stream(job)

    def _learned(self, model: Model | None) -> None:
        session = self._session
        if model:
            session.work.setup = session.setup.learned(model)
            session.save()
        waiting, self.after_learning = self.after_learning, None
        if waiting:
            waiting()

    def _counted(self) -> None:
        waiting, self.after_counting = self.after_counting, None
        if waiting:
            waiting()

    def _clear(self) -> None:
        session = self._session
        if session.outcome:
            session.say("")
        session.shown().results.clear()
        session.changed.emit()

    def _show(self, outcome: Outcome) -> None:
        session = self._session
        if session.canvas and session.canvas.show(outcome):
            session.say(f"{count_line(session.work, outcome)}. {self.remark}".removesuffix(". "))
            session.changed.emit()

    def _view_moved(self, _: Any = None) -> None:
        self._view_timer.start()

    def _follow_view(self) -> None:
        session = self._session
        if session.canvas and not fits(session.canvas.stage.picture.image):
            self.count()

    def start_long(self, job: Callable[[Setup, Progress], Any], done: Callable[[Any], Any]) -> None:
        """Start a job that takes a while, once the model has learned from the latest markers."""
        session = self._session
        if session.long.busy:
            raise InputError("Another job is running. Wait for it, or cancel it.")
        if session.canvas:
            session.canvas.take_edits()
        if session.setup.must_learn:
            self.after_learning = lambda: session.long.start(partial(job, session.setup), done)
            self.count()
        else:
            session.long.start(partial(job, session.setup), done)
