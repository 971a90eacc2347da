"""Keep the result up to date: learn and count after each change, in the background."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from qtpy.QtCore import QTimer

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.progress import Progress
from napari_flim_mbnet.project.images import ProjectImage
from napari_flim_mbnet.project.preview import LivePreview
from napari_flim_mbnet.project.results import ImageResult, is_counted_whole
from napari_flim_mbnet.project.setup import Setup, Setups, Target
from napari_flim_mbnet.widgets.session.canvas import Canvas
from napari_flim_mbnet.widgets.session.worker import Callback
from napari_flim_mbnet.widgets.session.workspace import Workspace


class LiveCount:
    def __init__(self, workspace: Workspace, canvas: Canvas) -> None:
        self._workspace, self._canvas, self._preview = workspace, canvas, LivePreview()
        self.follows_clicks = True
        self._after_learning: Callback | None = None
        self._after_counting: Callback | None = None
        self._last_error = ""
        self._view_timer = QTimer(workspace, singleShot=True, interval=250)
        self._view_timer.timeout.connect(partial(workspace.attempt, self._follow_view))
        for event in (workspace.viewer.scene.camera.events, workspace.viewer.dims.events.point):
            event.connect(self._view_moved)
        canvas.count_wanted.connect(partial(workspace.attempt, self.count))
        workspace.counting.failed.connect(self._note_error)
        workspace.failed.connect(self._drop_waiting)
        workspace.project_opened.connect(self._drop_waiting)

    def _drop_waiting(self) -> None:
        self._after_learning = self._after_counting = None

    def stop(self) -> None:
        """The image is no longer shown."""
        self._workspace.counting.cancel()
        self._after_counting = None

    def count(self, learn: bool = False, then: Callback | None = None) -> None:
        """Learn if the markers changed, and count the image on show.

        With `learn`, it learns even while it does not follow the clicks. `then` is called after
        this count, or after the newer one that takes its place.
        """
        project, image = self._workspace.project, self._canvas.image
        self._after_counting = then or self._after_counting
        if not (image or self._after_learning):
            return
        setups, target = project.setups, project.target
        may_learn = learn or self._after_learning or self.follows_clicks
        marked = {
            key: project.taught(setup)
            for key, setup in setups.items()
            if may_learn and setup.must_learn and project.can_learn(setup)
        }
        view = self._canvas.geometry.view(self._workspace.viewer.dims.point) if image else None

        def job(progress: Progress) -> Iterator[Callback]:
            learned = {
                key: setups[key].with_learned(self._preview.learn(setups[key], images, progress))
                for key, images in marked.items()
            }
            yield partial(self._learned, learned)
            now = setups | learned
            if image and _has_objects(now, target, image):
                for result in self._preview.count(now, image, target, view, progress):
                    yield partial(self._show, result)
            elif image:
                yield self._clear
            yield self._counted

        self._workspace.counting.stream(job)

    def _learned(self, learned: Setups) -> None:
        project = self._workspace.project
        for target, setup in learned.items():
            project.replace_setup(project.setups[target].with_learned(setup.models["flim"]))
        if learned:
            self._workspace.save()
        waiting, self._after_learning = self._after_learning, None
        if waiting:
            waiting()

    def _counted(self) -> None:
        waiting, self._after_counting = self._after_counting, None
        if waiting:
            waiting()

    def _clear(self) -> None:
        self._canvas.results.clear()
        self._workspace.changed.emit()

    def _note_error(self, _: Exception) -> None:
        self._last_error = self._workspace.message

    def _show(self, result: ImageResult) -> None:
        if self._workspace.message == self._last_error:  # it no longer holds
            self._workspace.say("")
        self._canvas.show_result(result)
        self._workspace.changed.emit()

    def _view_moved(self, _: Any = None) -> None:
        self._view_timer.start()

    def _follow_view(self) -> None:
        if self._canvas.image and not is_counted_whole(self._canvas.geometry.image):
            self.count()

    def when_learned(self, action: Callback) -> None:
        """Call `action` once the models have learned from the latest markers and edits."""
        self._canvas.take_edits()
        if any(setup.must_learn for setup in self._workspace.project.setups.values()):
            self._after_learning = action
            self.count()
        else:
            action()

    def start_long_job(
        self, job: Callable[[Setup, Progress], Any], done: Callable[[Any], Any]
    ) -> None:
        """The job gets the current target's setup, with a model that is up to date."""
        workspace, target = self._workspace, self._workspace.project.target
        if workspace.long_job.busy:
            raise InputError("Another job is running. Wait for it, or cancel it.")
        self.when_learned(
            lambda: workspace.long_job.start(partial(job, workspace.project.setups[target]), done)
        )


def _has_objects(setups: Setups, target: Target, image: ProjectImage) -> bool:
    """Whether a model finds objects in the image, or the user drew some."""
    if setups[target].pipeline:
        return True
    shown = (setups["objects"], setups[target])
    drawn = not all(image.count_annotations(setup).corrections.empty for setup in shown)
    has_parents = setups["objects"].pipeline is not None
    return (drawn or has_parents) and is_counted_whole(image.open(setups[target].reading))
