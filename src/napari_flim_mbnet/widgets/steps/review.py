"""The user judges objects, and a classifier learns from that in rounds."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_flim_mbnet.classifier.examples import Labelled
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.model import Model
from napari_flim_mbnet.core.progress import Progress
from napari_flim_mbnet.project.checking.review import Candidate, least_certain, with_verdicts
from napari_flim_mbnet.project.checking.verdicts import (
    cross_validate_verdicts,
    export_verdicts,
    verdict_examples,
)
from napari_flim_mbnet.project.images import ProjectImage
from napari_flim_mbnet.project.setup import Setup
from napari_flim_mbnet.settings.classifier import ARTIFACT, UNREVIEWED, ClassifierSettings
from napari_flim_mbnet.widgets.controls.forms import SettingsForm
from napari_flim_mbnet.widgets.controls.gallery import Gallery
from napari_flim_mbnet.widgets.controls.layout import folded, one_line, row, set_items
from napari_flim_mbnet.widgets.controls.section import PRIMARY, Entries
from napari_flim_mbnet.widgets.session.session import Session
from napari_flim_mbnet.widgets.session.wording import plural
from napari_flim_mbnet.widgets.steps.balance import Balance
from napari_flim_mbnet.widgets.steps.base import Page

_ALL, _UNJUDGED, _LEFT_OUT = "all", "without a verdict", "left out"


class ReviewPage(Page):
    """Judge thumbnails of the objects, the least certain first."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._earlier_classifiers: list[Model | None] = []
        self._classifier: Model | None = None
        self._listed: list[ProjectImage] = []
        self.all_button = self.button(
            "List all images",
            lambda: self.list_objects(self.project.present),
            "Count every image, and list its least certain objects.",
            PRIMARY,
        )
        self.this_button = self.button(
            "List this image",
            lambda: self.list_objects([self.canvas.shown_image()]),
            "List this image's objects.",
        )
        self._candidates: list[Candidate] = []
        self.balance = Balance(session)
        self.filter = self.chooser(self._show_filtered, "Which of the listed objects to show.")
        self.gallery = Gallery()
        self.gallery.pressed_number.connect(
            lambda number: self.workspace.attempt(partial(self._judge_by_number, number))
        )
        self.gallery.moved.connect(self.slot(self._go_to_chosen))
        actions: Entries = {
            "accept": self.accept,
            "reject": partial(self.judge, ARTIFACT),
            "next class": self.next_class,
            "withdraw": self.withdraw,
        }
        self.gallery.pressed_key.connect(lambda name: self.workspace.attempt(actions[name]))
        self.class_name = self.chooser(
            lambda: None,
            "Choose a class, or type a new one. The keys 1 to 9 give them in this order.",
        )
        self.class_name.setEditable(True)
        self.assign_button = self.button("Assign", self.assign, "Give the object this class.")
        self.train_button = self.button(
            "Train a classifier",
            self.train,
            "A classifier learns your verdicts, and checks all objects.",
        )
        self.undo_button = self.button(
            "Undo round", self.undo_round, "Go back to the classifier before it."
        )
        self.accuracy = one_line()
        self.accuracy.setToolTip("Each verdict is tested on a classifier that did not train on it.")
        self.form = SettingsForm(ClassifierSettings)
        export = partial(self.ask_to_save, "Export verdicts", "boxes", ".csv", self.export)
        export_button = self.button("Export verdicts…", export, "As a table of boxes.")
        self.expert = folded("Expert settings", export_button, self.form)
        self.add(
            row(self.all_button, self.this_button),
            self.balance,
            row("show", self.filter),
            self.gallery,
            row(
                self.button("Keep (K)", actions["accept"], "It is an object of this class."),
                self.button("Reject (N)", actions["reject"], "It is an artifact."),
                self.button("Class (J)", actions["next class"], "Give it the next class."),
                self.button("Clear (U)", actions["withdraw"], "Withdraw the verdict."),
            ),
            row("class", self.class_name, self.assign_button),
            row(self.train_button, self.undo_button),
            self.accuracy,
            self.expert,
            stretch=False,
        )
        self._column.setStretchFactor(self.gallery, 1)

    def hint(self) -> str:
        if not self._candidates:
            return "List the objects. The least certain come first."
        return "Keep or reject until the objects are plainly right. Each verdict changes the count."

    def refresh(self) -> None:
        project, first = self.project, next(iter(self._candidates), None)
        if first and not self._still_holds(first):
            self._candidates = []
            self.gallery.show_candidates([])
            self._earlier_classifiers.clear()
        finder = project.setup.default_finder
        self.gallery.threshold = finder.threshold if finder else None
        self.gallery.viewport().update()
        classifier: Any = project.setup.models.get("classifier")
        self.train_button.setText("Train next round" if classifier else "Train a classifier")
        self.undo_button.setEnabled(bool(self._earlier_classifiers))
        if classifier is not self._classifier:
            self._classifier = classifier
            self.form.show_values(classifier.settings if classifier else ClassifierSettings())
            self.accuracy.setText("")
            self.workspace.validating.cancel()
            if self._candidates:
                self.workspace.soon.emit(self._list_again)

    def _still_holds(self, candidate: Candidate) -> bool:
        """Whether its verdict would go to the annotations that the user is working on."""
        image, setup = candidate.image, self.project.setup
        same_key = image.annotation_key(candidate.setup) == image.annotation_key(setup)
        return same_key and self.project.images.get(image.name) is image

    def _list_again(self) -> None:
        """The thumbnails follow a new classifier."""
        if not self.workspace.long_job.busy:
            self.list_objects(self._listed, announce=False)

    def list_objects(self, images: list[ProjectImage], announce: bool = True) -> None:
        prediction = self.canvas.result.prediction if self.canvas.result else None
        if not (self.project.setup.models or prediction):
            raise InputError("There are no objects yet. Find them first.")
        only_view = prediction and not prediction.is_whole and images == [self.canvas.image]
        in_view = prediction if only_view else None

        def done(listed: tuple[list[Candidate], list[str]]) -> None:
            candidates, skipped = listed
            self._listed, self._candidates = images, candidates
            used = dict.fromkeys(name for c in candidates for name in (c.class_name, c.verdict))
            names = [name for name in used if name not in ("", ARTIFACT)]
            set_items(self.class_name, names, next(iter(names), ""))
            self._offer_filters(_ALL)
            self._show_filtered()
            if announce:
                counted = plural(len(images) - len(skipped), "image")
                words = f"Listed {plural(len(candidates), 'object')} of {counted}."
                if skipped:
                    words += f" {len(skipped)} could not be counted, such as {skipped[0]}."
                self.workspace.say(words)
            self.workspace.changed.emit()
            if candidates:
                self._go_to_chosen(self.workspace.message)

        self.live_count.start_long_job(
            lambda setup, progress: least_certain(setup, images, in_view, progress), done
        )

    def _class_names(self) -> list[str]:
        return [self.class_name.itemText(index) for index in range(self.class_name.count())]

    def _offer_filters(self, chosen: str) -> None:
        set_items(self.filter, [_ALL, _UNJUDGED, _LEFT_OUT, *self._class_names()], chosen)

    def _show_filtered(self) -> None:
        def states(candidate: Candidate) -> tuple[str, ...]:
            if verdict := candidate.verdict:
                return (_LEFT_OUT if verdict == ARTIFACT else verdict,)
            is_left_out = candidate.is_left_out(self.gallery.threshold)
            return _UNJUDGED, _LEFT_OUT if is_left_out else candidate.class_name

        wanted = self.filter.currentText()
        shown = [
            candidate
            for candidate in self._candidates
            if wanted == _ALL or wanted in states(candidate)
        ]
        self.gallery.show_candidates(shown)
        self.gallery.setFocus()

    def _chosen(self) -> Candidate:
        if self.gallery.current is None:
            raise InputError("No object is chosen. List the objects, and click a thumbnail.")
        return self.gallery.current

    def _go_to_chosen(self, remark: str = "") -> None:
        chosen = self._chosen()
        low = np.array(chosen.corner)
        point_out = partial(self.canvas.point_out, low, low + chosen.mask.shape)
        if self.canvas.image is chosen.image:
            point_out()
        else:
            self.browser.show(chosen.image.name, remark, point_out)

    def judge(self, name: str | None, advance: bool = True) -> None:
        """Give the selected objects a class, or with None their own. "" withdraws the verdict."""
        self._chosen()
        verdicts = [
            (candidate, _shown_class(candidate) if name is None else name)
            for candidate in self.gallery.selected
        ]
        self.project.correct(with_verdicts(verdicts))
        self.gallery.setFocus()
        if advance:
            self.gallery.advance()

    def _judge_by_number(self, number: int) -> None:
        names = [ARTIFACT, *self._class_names()]
        if number >= len(names):
            raise InputError(f"There is no class {number}. Type its name, and press Assign.")
        self.judge(names[number])

    def withdraw(self) -> None:
        """On an object without a verdict, the key undoes the last one, as it does elsewhere."""
        if self._chosen().verdict:
            self.judge("", advance=False)
        else:
            self.project.undo()

    def accept(self) -> None:
        self.judge(None)

    def next_class(self) -> None:
        now = _shown_class(self._chosen())
        if self.class_name.count() < 2:
            raise InputError(f"{now} is the only class. Type another one, and press Assign.")
        following = (self.class_name.findText(now) + 1) % self.class_name.count()
        self.judge(self.class_name.itemText(following), advance=False)

    def assign(self) -> None:
        typed = self.class_name.currentText().strip()
        if typed.casefold() in ("", UNREVIEWED):
            raise InputError("The class has no name. Type one, such as egg.")
        known = self._class_names()
        name = next((n for n in known if n.casefold() == typed.casefold()), typed)
        if self.form.read().means_artifact(name):
            name = ARTIFACT
        elif name not in known:
            self.class_name.addItem(name)
            self._offer_filters(self.filter.currentText())
        self.judge(name)

    def train(self) -> None:
        project, settings, images = self.project, self.form.read(), self.project.present
        target, start = project.target, project.setup.models.get("classifier")

        def job(setup: Setup, progress: Progress) -> tuple[Model, list[Labelled]]:
            from napari_flim_mbnet.workflows.train_classifier import train_classifier  # torch

            examples = verdict_examples(setup, images, progress)
            progress = self.workspace.long_job.stoppable(progress)
            return train_classifier(examples, settings, start, progress), examples

        def done(trained: tuple[Any, list[Labelled]]) -> None:
            model, examples = trained
            self._earlier_classifiers.append(start)
            project.use_model(model, target, checked=True)
            added, worse = model.rounds_since(start)
            if worse:
                words = "It now gets more of the earlier verdicts wrong."
                self.workspace.say(f"{words} Check them, or press Undo round.", is_error=True)
            else:
                self.workspace.say(f"Trained on {plural(added[-1].examples, 'verdict')}.")
            self.workspace.validating.start(
                partial(cross_validate_verdicts, examples, settings), self._show_accuracy
            )

        self.workspace.validating.cancel()
        self.live_count.start_long_job(job, done)

    def _show_accuracy(self, result: tuple[int, int]) -> None:
        right, total = result
        if total:
            self.accuracy.setText(
                f"Cross-validated: {right} of {total} right ({right / total:.0%})"
            )
        else:
            self.accuracy.setText("There are too few verdicts to say how good it is.")

    def undo_round(self) -> None:
        models, earlier = dict(self.project.setup.models), self._earlier_classifiers.pop()
        models.pop("classifier", None)
        self.project.configure(models=models | ({"classifier": earlier} if earlier else {}))
        self.workspace.say("The round is undone, and your verdicts stay.")

    def export(self, path: str | Path) -> None:
        images = self.project.present
        self.live_count.start_long_job(
            lambda setup, progress: export_verdicts(
                verdict_examples(setup, images, progress), path
            ),
            lambda _: self.workspace.say(f"Saved {path}"),
        )


def _shown_class(candidate: Candidate) -> str:
    return candidate.class_name if candidate.verdict in ("", ARTIFACT) else candidate.verdict
