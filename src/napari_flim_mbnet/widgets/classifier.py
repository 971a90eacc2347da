"""The panel in which the user judges objects, and a classifier learns from that in rounds."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari import Viewer, layers
from qtpy.QtCore import QStandardPaths
from qtpy.QtWidgets import QComboBox, QFileDialog, QLabel

import napari_flim_mbnet as api
from napari_flim_mbnet.errors import InputError
from napari_flim_mbnet.progress import Progress
from napari_flim_mbnet.settings.classifier import ARTIFACT, UNREVIEWED, ClassifierSettings
from napari_flim_mbnet.widgets.box_layers import jump_to, objects_in, show_boxes
from napari_flim_mbnet.widgets.companion import Companion
from napari_flim_mbnet.widgets.forms import SettingsForm
from napari_flim_mbnet.widgets.gallery import Gallery
from napari_flim_mbnet.widgets.layers import is_edited, result_layer, show_result, to_image
from napari_flim_mbnet.widgets.panel import Panel, row

if TYPE_CHECKING:
    from napari_flim_mbnet.classifier.model import ClassifierModel
    from napari_flim_mbnet.objects.segmentation import Segmentation
    from napari_flim_mbnet.workflows.review import Review

_ALARM = "border: 1px solid #e5484d;"


def verdict_folder() -> Path:
    data = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.GenericDataLocation)
    return Path(data, "napari-flim-mbnet", "verdicts")


class ClassifierWidget(Panel):
    """A round trains on the verdicts of every image that was reviewed, open or closed."""

    model: "ClassifierModel | None"

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self._reviews: dict[Any, Review] = {}  # by the `unique_id` of images
        self._shown: dict[Any, Any] = {}  # the labels that each review last put in its layer
        self._earlier: list[ClassifierModel | None] = []
        self.objects = Companion(
            self,
            lambda layer: isinstance(layer, layers.Labels) and not layer.name.endswith(" markers"),
            lambda image, _: result_layer(self.viewer, image, "segmentation"),
        )
        self.review_button = self.button(
            "Review", self.review, "List these objects, checked by the classifier if there is one."
        )
        self.gallery = Gallery()
        self.gallery.moved.connect(self.guarded(self._jump))
        actions: dict[str, Callable[[], None]] = {
            "accept": self.accept,
            "reject": partial(self.judge, ARTIFACT),
            "next class": self.next_class,
            "withdraw": partial(self.judge, "", advance=False),
        }
        self.gallery.pressed_key.connect(lambda name: self.guarded(actions[name])())
        self.class_name = QComboBox(editable=True, toolTip="Choose a class, or type a new one.")
        self.class_name.lineEdit().setPlaceholderText("class name")
        self.assign_button = self.button("Assign", self.assign, "Give the object this class.")
        self.train_button = self.button(
            "Train next round", self.train, "Learn from the verdicts on all reviewed images."
        )
        self.undo_button = self.button("Undo round", self.undo, "Go back to the model before it.")
        self.undo_button.setEnabled(False)
        self.form = SettingsForm(ClassifierSettings)
        using, files = self.model_buttons()
        self.apply_button.setText("Search the image")
        self.apply_button.setToolTip("Let the classifier find objects by itself.")
        self.export_button.setText("Export verdicts…")
        self.export_button.setToolTip("Save the verdicts as a table of boxes.")

        self.section(
            "1. Choose an image and its objects",
            self.image.native,
            row(self.objects.chooser.native, self.review_button),
        )
        self.section(
            "2. Judge them, least certain first",
            self.gallery,
            row(
                self.button("Keep (K)", actions["accept"], "It is an object of this class."),
                self.button("Reject (N)", actions["reject"], "It is an artifact."),
                self.button("Class (J)", self.next_class, "Give it the next class."),
                self.button("Clear (U)", actions["withdraw"], "Withdraw the verdict."),
            ),
            row(QLabel("class"), self.class_name, self.assign_button),
        )
        self.section("3. Learn", row(self.train_button, self.undo_button), using, files, self.form)
        # A status that grew or shrank would move the buttons between two verdicts.
        self.status.setMinimumHeight(4 * self.status.fontMetrics().lineSpacing())
        self.worker.busy_changed.connect(self._show_busy)
        self.refreshed.connect(self._follow_image)
        self.say("Count an image with FLIM or MBnet, and press Review. Or load a classifier.")

    def _show_busy(self, busy: bool) -> None:
        """A new job would silently replace a training that is under way."""
        for button in (self.review_button, self.train_button, self.apply_button, self.load_button):
            button.setEnabled(not busy)
        self.undo_button.setEnabled(bool(self._earlier) and not busy)

    def _follow_image(self) -> None:
        review = self._reviews.get(self.image.value.unique_id) if self.image.value else None
        if review is not self.gallery.review:
            self.gallery.show_review(review)

    def _is_current(self, image: layers.Image) -> bool:
        """Whether nothing else has changed the segmentation since the review showed it."""
        layer = result_layer(self.viewer, image, "segmentation")
        shown = self._shown.get(image.unique_id)
        return layer is None or (layer.data is shown and not is_edited(layer))

    def review(self, note: str = "", style: str = "") -> None:
        image = self.chosen_image()
        source, earlier = self.objects.of(image), self._reviews.get(image.unique_id)
        own = source is result_layer(self.viewer, image, "segmentation")
        if earlier and own and self._is_current(image):
            found = earlier.found  # with the rejected objects, which the layer has lost
        elif source is None:
            raise InputError(f"{image.name} has no objects yet. Count it, or choose its labels.")
        else:
            found = objects_in(self.viewer, source, image)
        self._start_review(image, lambda _: found, self.model, note, style)

    def apply(self) -> None:
        from napari_flim_mbnet.workflows.intake import planes_for
        from napari_flim_mbnet.workflows.kinds import as_classifier

        model, layer = as_classifier(self.current_model(), "searches"), self.chosen_image()
        image = to_image(layer)
        self._start_review(
            layer, lambda progress: model.segment(planes_for(model, image), progress)
        )

    def _start_review(
        self,
        layer: layers.Image,
        find: Callable[[Progress], "Segmentation"],
        checker: "ClassifierModel | None" = None,
        note: str = "",
        style: str = "",
    ) -> None:
        image, folder = to_image(layer), verdict_folder()

        def job(progress: Progress) -> "Review":
            from napari_flim_mbnet.workflows.review import Review

            return Review(image, find(progress), folder, checker, progress)

        def done(review: "Review") -> None:
            if layer not in self.viewer.layers:
                raise InputError(f"{image.name} was closed. Choose an image, and review it.")
            self._reviews[layer.unique_id] = review
            self._follow_image()
            self._show(layer, review, note, style)
            if layer is self.image.value:
                self.objects.pair(result_layer(self.viewer, layer, "segmentation"))
                self.gallery.setFocus()

        self.worker.start(job, done)

    def _show(self, layer: layers.Image, review: "Review", note: str = "", style: str = "") -> None:
        result = review.result()
        table = api.measure(result, review.image)
        show_result(self.viewer, layer, result, table)
        show_boxes(self.viewer, layer, table, result.classes)
        self._shown[layer.unique_id] = self._segmentation_of(layer).data
        for name in result.class_names:
            if self.class_name.findText(name) < 0:
                self.class_name.addItem(name)
        counts = ", ".join(f"{name} {count}" for name, count in result.counts.items())
        detail = f" ({counts})" if len(result.counts) > 1 else ""
        self.say(
            f"Count: {result.count}{detail} in {layer.name}. {len(review.boxes) - result.count} "
            f"rejected, {len(review.verdicts)} verdict(s) saved. {note}",
            style or "font-weight: bold;",
        )

    def _segmentation_of(self, image: layers.Image) -> layers.Labels:
        return result_layer(self.viewer, image, "segmentation")

    def _chosen(self) -> tuple["Review", int]:
        if self.gallery.review is None or self.gallery.current is None:
            raise InputError("No object is chosen. Press Review, and click a thumbnail.")
        return self.gallery.review, self.gallery.current

    def _jump(self) -> None:
        review, index = self._chosen()
        jump_to(self.viewer, self.chosen_image(), review.boxes[index])

    def judge(self, name: str, advance: bool = True) -> None:
        """Give the chosen object a class, or with an empty name withdraw its verdict."""
        (review, index), image = self._chosen(), self.chosen_image()
        review.give(index, name)
        self.gallery.show_verdicts()
        self.gallery.setFocus()
        if self._is_current(image):
            self._show(image, review)
            if advance:
                self.gallery.advance()
        elif not self.worker.busy:
            self.review("The segmentation had changed, so the gallery is new.")

    def _class_of(self, review: "Review", index: int) -> str:
        given = review.given()[index]
        return review.kinds[index] if given in ("", ARTIFACT) else given

    def accept(self) -> None:
        self.judge(self._class_of(*self._chosen()))

    def next_class(self) -> None:
        now = self._class_of(*self._chosen())
        if self.class_name.count() < 2:
            raise InputError(f"{now} is the only class. Type another one, and press Assign.")
        following = (self.class_name.findText(now) + 1) % self.class_name.count()
        self.judge(self.class_name.itemText(following), advance=False)

    def assign(self) -> None:
        typed = self.class_name.currentText().strip()
        if typed.casefold() in ("", UNREVIEWED):
            raise InputError("The class has no name. Type one, such as egg.")
        known = (self.class_name.itemText(i) for i in range(self.class_name.count()))
        name = next((n for n in known if n.casefold() == typed.casefold()), typed)
        self.judge(ARTIFACT if self.form.read().means_artifact(name) else name)

    def _judged(self) -> list["Review"]:
        latest = {review.fingerprint: review for review in self._reviews.values()}
        judged = [review for review in latest.values() if len(review.verdicts)]
        if not judged:
            raise InputError("There are no verdicts yet. Press Review, and judge some objects.")
        return sorted(judged, key=lambda review: review.image.name)

    def train(self) -> None:
        labelled = [review.labelled() for review in self._judged()]
        settings, start = self.form.read(), self.model

        def done(model: "ClassifierModel") -> None:
            self._earlier.append(start)
            added = model.rounds[len(start.rounds) if start else 0 :]
            if worse := [record for record in added if record.worse and not record.undone]:
                self._use(model, f"{worse[0]} Check the verdicts, or press Undo round.", _ALARM)
            else:
                self._use(model, str(added[-1]))

        self.worker.start(lambda p: api.train_classifier(labelled, settings, start, p), done)

    def undo(self) -> None:
        self._use(self._earlier.pop(), "The model before is back, and the verdicts stay.")

    def load(self, path: str) -> None:
        def job(_: Progress) -> "ClassifierModel":
            from napari_flim_mbnet.workflows.train_classifier import load_classifier

            return load_classifier(path)

        def done(model: "ClassifierModel") -> None:
            self._earlier.clear()
            self._use(model, f"Loaded {Path(path).name}.")

        self.worker.start(job, done)

    def _use(self, model: "ClassifierModel | None", note: str, style: str = "") -> None:
        self.model = model
        if model:
            self.form.show_values(model.settings)
        self._show_busy(False)
        self.say(note, style)
        if self.gallery.review:
            self.review(note, style)

    def export(self, path: str) -> None:
        """Write the verdicts as a box table."""
        from napari_flim_mbnet.workflows.review import export_verdicts

        export_verdicts(self._judged(), path)
        self.say(f"Saved {path}")

    def _ask_export(self) -> None:
        self._judged()
        if path := QFileDialog.getSaveFileName(self, "Export verdicts", "boxes.csv", "*.csv")[0]:
            self.export(path)
