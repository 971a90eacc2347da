"""The open project, its background jobs and the message to the user, with Qt signals for each."""

from contextlib import suppress
from pathlib import Path

from napari import Viewer
from qtpy.QtCore import QObject, Qt, Signal

from napari_flim_mbnet.project.project import Project
from napari_flim_mbnet.project.saving.autosave import Autosave
from napari_flim_mbnet.widgets.session.worker import Callback, Worker, error_message


class Workspace(QObject):
    changed = Signal()
    """Something that the panel shows has changed."""
    project_changed = Signal(object)
    """Carries the project's `Change`."""
    project_opened = Signal()
    message_changed = Signal()
    failed = Signal()
    about_to_act = Signal()
    """Comes before each action, so that whatever is behind the viewer can catch up."""
    soon = Signal(object)
    """Attempts an action once the current event is over, and before the window is drawn again."""

    def __init__(self, viewer: Viewer) -> None:
        super().__init__()
        self.viewer = viewer
        self.message, self.is_error = "", False
        self.soon.connect(self.attempt, Qt.ConnectionType.QueuedConnection)
        self.counting = Worker(self)
        """Follows the clicks."""
        self.long_job = Worker(self)
        """Trains, and runs batches. No click replaces its job."""
        self.loading = Worker(self)
        """Reads the image that is to be shown, and computes the layers that explain a model."""
        self.files = Worker(self)
        """Opens projects and models, and exports."""
        self.listing = Worker(self)
        """Says what a folder holds."""
        self.validating = Worker(self)
        """Cross-validates a classifier that is already in use."""
        self.thumbnails = Worker(self)
        """Fills the contact sheet."""
        self.tuning = Worker(self)
        """Fine-tunes the network on the corrections."""
        self.workers = [
            self.long_job,
            self.files,
            self.loading,
            self.counting,
            self.thumbnails,
            self.validating,
            self.listing,
            self.tuning,
        ]
        """The first busy one is the one whose progress is shown."""
        for worker in self.workers:
            worker.failed.connect(self._fail)
        self.open(Project(), None)

    def open(self, project: Project, path: Path | None) -> None:
        """Go over to another project, which the file at `path` keeps."""
        self.project, self.autosave = project, Autosave(path, self._saved)
        project.subscribers.append(self.project_changed.emit)
        self.validating.cancel()
        self.thumbnails.cancel()
        self.project_opened.emit()

    def save(self) -> None:
        """Nothing is written beside the images until there is something to keep."""
        if self.autosave.has_begun or self.project.has_work:
            self.autosave.save(self.project)
        self.changed.emit()

    def save_as(self, path: str | Path) -> None:
        self.autosave.wait()
        self.autosave = Autosave(Path(path), self._saved)
        self.autosave.save(self.project)

    def _saved(self) -> None:
        with suppress(RuntimeError):  # the window was closed meanwhile
            self.message_changed.emit()

    def say(self, message: str, is_error: bool = False) -> None:
        self.message, self.is_error = message, is_error
        self.message_changed.emit()

    def attempt(self, action: Callback) -> None:
        """Whatever goes wrong becomes a sentence in the panel."""
        self.about_to_act.emit()
        try:
            action()
        except Exception as error:
            self._fail(error)

    def cancel(self) -> None:
        for worker in [self.long_job] if self.long_job.busy else self.workers:
            worker.cancel()
        self.failed.emit()
        self.say("Cancelled.")

    def _fail(self, error: Exception) -> None:
        self.failed.emit()
        self.say(error_message(error), is_error=True)
        self.changed.emit()
