"""Tune the network whenever the corrections change, and let a better one take over."""

from functools import partial
from operator import is_
from typing import Any

from qtpy.QtCore import QTimer

from napari_flim_mbnet.core.progress import Progress
from napari_flim_mbnet.flim.memory import Memory
from napari_flim_mbnet.project.setup import Setup, Target
from napari_flim_mbnet.project.training import evidence_of
from napari_flim_mbnet.widgets.session.live_count import LiveCount
from napari_flim_mbnet.widgets.session.workspace import Workspace
from napari_flim_mbnet.workflows.tune import Tuning, tune

PAUSE = 3000
"""Milliseconds without a change, after which a tuning starts."""


class BackgroundTuning:
    """A tuning that has started runs to its end, so that steady correcting cannot starve it."""

    def __init__(self, workspace: Workspace, live_count: LiveCount) -> None:
        self._workspace, self._live_count, self._memory = workspace, live_count, Memory()
        self.reports: dict[Target, str] = {}
        """What the last tuning said of itself and of the model's quality."""
        self._timer = QTimer(workspace, singleShot=True)
        self._timer.timeout.connect(partial(workspace.attempt, self.start))
        workspace.project_changed.connect(self._start_soon)
        workspace.project_opened.connect(self._project_opened)
        self._project_opened()

    def _start_soon(self, _: Any = None) -> None:
        self._timer.start(PAUSE)

    def _project_opened(self) -> None:
        """Opening a project must not change its counts, so its evidence counts as dealt with."""
        self._workspace.tuning.cancel()
        setups = self._workspace.project.setups
        self._dealt_with = {target: self._drawn(setup) for target, setup in setups.items()}
        self.reports = {}

    def _drawn(self, setup: Setup) -> list[Any]:
        """The evidence as frozen objects, which are replaced whenever it changes."""
        drawn = [image.annotations_for(setup) for image in self._workspace.project.taught(setup)]
        return [
            part
            for annotations in drawn
            for part in (
                annotations.clicks,
                annotations.strokes,
                annotations.amendments.corrections,
            )
        ]

    def _is_dealt_with(self, setup: Setup) -> bool:
        now, before = self._drawn(setup), self._dealt_with.get(setup.target, [])
        return len(now) == len(before) and all(map(is_, now, before))

    def start(self) -> None:
        workspace, project = self._workspace, self._workspace.project
        setup, images = project.setup, project.taught()
        if all(image.count_annotations(setup).corrections.empty for image in images):
            self.reports.pop(setup.target, None)
            return
        if not project.corrections_teach() or self._is_dealt_with(setup):
            return
        if workspace.tuning.busy or workspace.long_job.busy:
            self._start_soon()
            return
        self._dealt_with[setup.target] = self._drawn(setup)

        def job(progress: Progress) -> Tuning:
            evidence, rival = evidence_of(setup, images), setup.models["flim"]
            return tune(evidence, setup.learning, progress, rival=rival, memory=self._memory)

        workspace.tuning.start(job, partial(self._tuned, setup))

    def _tuned(self, started_with: Setup, tuning: Tuning) -> None:
        workspace, project = self._workspace, self._workspace.project
        setup = project.setups.get(started_with.target)
        if (
            not (setup and project.corrections_teach(setup))
            or setup.reading != started_with.reading
        ):
            return
        before, now = started_with.default_finder, setup.default_finder
        if not (before and now and before.weights.digest == now.weights.digest):
            return  # the user has loaded another model, or gone back to an earlier one
        self.reports[setup.target] = f"{tuning.outcome} {tuning.quality}"
        if tuning.model.weights.digest != now.weights.digest:
            is_behind = setup.learning != started_with.learning or not self._is_dealt_with(setup)
            project.replace_setup(setup.with_learned(tuning.model).changed(stale=is_behind))
            workspace.say("A better model has taken over. Your corrections stay.")
            workspace.save()
            self._live_count.count(learn=True)
        workspace.changed.emit()
