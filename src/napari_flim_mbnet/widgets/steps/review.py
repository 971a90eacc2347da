"""The user judges objects, and a classifier learns from that in rounds."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from qtpy.QtWidgets import QComboBox

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.progress import Progress
from napari_flim_mbnet.io.models import Model
from napari_flim_mbnet.io.projects import Setup
from napari_flim_mbnet.project.review import Candidate, doubtful, export_verdicts, labelled
from napari_flim_mbnet.settings.classifier import ARTIFACT, UNREVIEWED, ClassifierSettings
from napari_flim_mbnet.widgets.controls.base import PRIMARY, folded, row, set_items
from napari_flim_mbnet.widgets.controls.forms import SettingsForm
from napari_flim_mbnet.widgets.controls.gallery import Gallery
from napari_flim_mbnet.widgets.session import Session
from napari_flim_mbnet.widgets.steps.base import Step
from napari_flim_mbnet.widgets.wording import plural


class ReviewWay(Step):
    """Judge thumbnails of the objects, the least certain first."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._earlier: list[Model | None] = []
        self._classifier: Model | None = None
        self.all_button = self.button(
            "List all images",
            partial(self.list_objects, True),
            "Count every image, and list its least certain objects.",
            PRIMARY,
        )
        self.this_button = self.button(
            "List this image", partial(self.list_objects, False), "List this image's objects."
        )
        self.gallery = Gallery()
        self.gallery.moved.connect(self.slot(self._jump))
        actions: dict[str, Callable[[], None]] = {
            "accept": self.accept,
            "reject": partial(self.judge, ARTIFACT),
            "next class": self.next_class,
            "withdraw": self.withdraw,
        }
        self.gallery.pressed_key.connect(lambda name: session.attempt(actions[name]))
        self.class_name: QComboBox = self.chooser(
            lambda: None, "Choose a class, or type a new one."
        )
        self.class_name.setEditable(True)
        self.assign_button = self.button("Assign", self.assign, "Give the object this class.")
        self.train_button = self.button(
            "Train a classifier",
            self.train,
            "A classifier learns your verdicts, and checks all objects.",
        )
        self.undo_button = self.button(
            "Undo round", self.undo, "Go back to the classifier before it."
        )
        self.form = SettingsForm(ClassifierSettings)
        export = partial(self.ask_to_save, "Export verdicts", "boxes", ".csv", self.export)
        self.expert = folded(
            "Expert settings",
            self.button("Export verdicts…", export, "As a table of boxes."),
            self.form,
        )
        self.add(
            row(self.all_button, self.this_button),
            self.gallery,
            row(
                self.button("Keep (K)", actions["accept"], "It is an object of this class."),
                self.button("Reject (N)", actions["reject"], "It is an artifact."),
                self.button("Class (J)", self.next_class, "Give it the next class."),
                self.button("Clear (U)", actions["withdraw"], "Withdraw the verdict."),
            ),
            row("class", self.class_name, self.assign_button),
            row(self.train_button, self.undo_button),
            self.expert,
            stretch=False,
        )
        self._column.setStretchFactor(self.gallery, 1)

    def hint(self) -> str:
        if not self.gallery.candidates:
            return "List the objects. The least certain come first."
        return (
            "Keep or reject until the objects are plainly right. Your verdicts hold in every count."
        )

    def refresh(self) -> None:
        session = self.session
        if any(
            session.work.sheets.get(c.sheet.name) is not c.sheet
            for c in self.gallery.candidates[:1]
        ):
            self.gallery.show_candidates([])
            self._earlier.clear()
        self.gallery.viewport().update()
        again = "classifier" in session.setup.models
        self.train_button.setText("Train next round" if again else "Train a classifier")
        self.undo_button.setEnabled(bool(self._earlier))
        if (classifier := session.setup.models.get("classifier")) is not self._classifier:
            self._classifier = classifier
            self.form.show_values(classifier.settings if classifier else ClassifierSettings())  # type: ignore[arg-type]

    def list_objects(self, every: bool) -> None:
        session = self.session
        sheets = (
            [s for s in session.work.sheets.values() if s.source]
            if every
            else [session.shown().sheet]
        )
        found = session.outcome.found if session.outcome else None
        if not (session.setup.models or found):
            raise InputError("There are no objects yet. Find them first.")
        shown = found if found and not found.whole and len(sheets) == 1 else None

        def done(listed: tuple[Any, Any]) -> None:
            candidates, skipped = listed
            self.gallery.show_candidates(candidates)
            names = dict.fromkeys(name for own in candidates for name in (own.kind, own.verdict))
            kinds = [name for name in names if name not in ("", ARTIFACT)]
            set_items(self.class_name, kinds, next(iter(kinds), ""))
            self.gallery.setFocus()
            images = plural(len(sheets) - len(skipped), "image")
            words = f"Listed {plural(len(candidates), 'object')} of {images}."
            if skipped:
                words += f" {len(skipped)} could not be counted, such as {skipped[0]}."
            session.say(words)
            session.changed.emit()
            if candidates:
                self._jump(words)

        session.recount.start_long(
            lambda setup, progress: doubtful(setup, sheets, shown, progress), done
        )

    def _chosen(self) -> Candidate:
        if self.gallery.current is None:
            raise InputError("No object is chosen. List the objects, and click a thumbnail.")
        return self.gallery.current

    def _jump(self, remark: str = "") -> None:
        session, chosen = self.session, self._chosen()
        low = np.array(chosen.corner)

        def jump() -> None:
            session.shown().point_out(low, low + chosen.mask.shape)

        if session.canvas and session.canvas.sheet is chosen.sheet:
            jump()
        else:
            session.browser.choose(chosen.sheet.name, remark, jump)

    def judge(self, name: str, advance: bool = True) -> None:
        """Give the chosen object a class, or with an empty name withdraw its verdict."""
        chosen = self._chosen()
        self.session.amend(chosen.sheet, corrections=chosen.judged(name))
        self.gallery.setFocus()
        if advance:
            self.gallery.advance()

    def withdraw(self) -> None:
        """On an object without a verdict, the key undoes the last one, as it does elsewhere."""
        if self._chosen().verdict:
            self.judge("", advance=False)
        else:
            self.session.undo()

    def _class(self) -> str:
        chosen = self._chosen()
        return chosen.kind if chosen.verdict in ("", ARTIFACT) else chosen.verdict

    def accept(self) -> None:
        self.judge(self._class())

    def next_class(self) -> None:
        now = self._class()
        if self.class_name.count() < 2:
            raise InputError(f"{now} is the only class. Type another one, and press Assign.")
        following = (self.class_name.findText(now) + 1) % self.class_name.count()
        self.judge(self.class_name.itemText(following), advance=False)

    def assign(self) -> None:
        typed = self.class_name.currentText().strip()
        if typed.casefold() in ("", UNREVIEWED):
            raise InputError("The class has no name. Type one, such as egg.")
        known = [self.class_name.itemText(i) for i in range(self.class_name.count())]
        name = next((n for n in known if n.casefold() == typed.casefold()), typed)
        if self.form.read().means_artifact(name):
            name = ARTIFACT
        elif name not in known:
            self.class_name.addItem(name)
        self.judge(name)

    def train(self) -> None:
        session, settings, sheets = (
            self.session,
            self.form.read(),
            list(self.session.work.sheets.values()),
        )
        start: Any = session.setup.models.get("classifier")

        def job(setup: Setup, progress: Progress) -> Model:
            from napari_flim_mbnet.workflows.train_classifier import train_classifier

            return train_classifier(labelled(setup, sheets, progress), settings, start, progress)

        def done(model: Any) -> None:
            self._earlier.append(start)
            added, worse = model.rounds_since(start)
            session.use(model, checked=True)
            session.recount.remark = (
                f"{worse[0]} Check the verdicts, or press Undo round." if worse else str(added[-1])
            )
            session.say(session.recount.remark, alarm=bool(worse))

        session.recount.start_long(job, done)

    def undo(self) -> None:
        models, earlier = dict(self.session.setup.models), self._earlier.pop()
        models.pop("classifier", None)
        models |= {"classifier": earlier} if earlier else {}
        self.session.configure(models=models)
        self.session.recount.remark = "The round is undone, and your verdicts stay."

    def export(self, path: str | Path) -> None:
        session, sheets = self.session, list(self.session.work.sheets.values())
        session.recount.start_long(
            lambda setup, progress: export_verdicts(labelled(setup, sheets, progress), path),
            lambda _: session.say(f"Saved {path}"),
        )
