"""The second step: mend the objects, by hand or by judging thumbnails."""

from functools import partial

from napari import layers

from napari_flim_mbnet.analysis.corrections import ERASED, Corrections
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.widgets.controls.layout import heading, row, text
from napari_flim_mbnet.widgets.controls.section import Entries
from napari_flim_mbnet.widgets.session.session import Session
from napari_flim_mbnet.widgets.session.user_layers import take_objects, user_layers
from napari_flim_mbnet.widgets.session.wording import plural
from napari_flim_mbnet.widgets.steps.base import Page, TabbedStep
from napari_flim_mbnet.widgets.steps.mbnet import Trainer
from napari_flim_mbnet.widgets.steps.review import ReviewPage

_TOOLS = {
    "delete": ("Delete", "Click an outline that should not be counted."),
    "add": (
        "Add",
        "Click a missed object, or drag around it. A click with Shift mends the new outline.",
    ),
    "split": ("Split", "Drag a line right across two objects that are drawn as one."),
    "merge": ("Merge", "Drag from one piece of an object into the other."),
    "paint": ("Paint", "Paint with the brush. Press M for a new object, and 5 to pick one."),
    "erase": ("Erase", "Rub out parts of objects."),
}


class HandPage(Page):
    """Delete, add, split, merge or paint objects."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        buttons = [self.tool(title, tool, words) for tool, (title, words) in _TOOLS.items()]
        drop = self.button("Drop corrections", self.drop, "Go back to the model's objects here.")
        self.my_labels = self.menu(
            "Use my labels", self._labels_menu, "Take a Labels layer's objects instead."
        )
        self.checked_button = self.toggle(
            "This image is right",
            self.switch_checked,
            "You have checked every object here. The model learns from all of them.",
        )
        self.corrected, self.quality = text(), text()
        self.trainer = Trainer(session)
        self.add(
            row(*buttons[:3]),
            row(*buttons[3:]),
            row(drop, self.my_labels),
            self.checked_button,
            self.corrected,
            self.quality,
            heading("Let an MBnet learn from them"),
            self.trainer,
        )

    def hint(self) -> str:
        if self.canvas.tool in _TOOLS:
            return f"{_TOOLS[self.canvas.tool][1]} Hold Space to move the image."
        return "Choose a tool, and use it on the image. If all is right, go to Measure."

    def refresh(self) -> None:
        image, setup = self.project.current_image, self.project.setup
        corrections = image.count_annotations(setup).corrections if image else Corrections()
        count = plural(sum(name != ERASED for name in corrections.classes), "object")
        words = f"{count} corrected here. No model changes them." if corrections.classes else ""
        self.corrected.setText("No model changes this image." if corrections.complete else words)
        self.checked_button.setChecked(corrections.complete)
        self.quality.setText(self._quality())

    def _quality(self) -> str:
        if self.project.corrections_teach():
            untested = (
                "The count cannot be trusted yet. Correct an image, and say that it is right."
            )
            return self.session.tuning.reports.get(self.project.target, untested)
        if self.project.setup.default_finder:
            return "Mark an object under Find, and the model learns from your corrections too."
        return ""

    def switch_checked(self) -> None:
        image, result = self.canvas.shown_image(), self.canvas.result
        self.checked_button.toggle()  # it shows the project, which may refuse
        if self.canvas.take_edits() or self.workspace.counting.busy:
            raise InputError("The count is still changing. Look at it, and then press again.")
        corrections = image.count_annotations(self.project.setup).corrections
        if corrections.complete:
            corrections = corrections.model_copy(update={"complete": False})
        elif result and result.prediction.is_whole:
            corrections = corrections.completed(result.corrected, self.canvas.pixels.grid_axes)
        else:
            raise InputError("Only an image whose objects are all shown can be checked whole.")
        self.project.annotate(image, corrections=corrections)

    def drop(self) -> None:
        self.project.annotate(self.canvas.shown_image(), corrections=Corrections())

    def _labels_menu(self) -> Entries:
        self.canvas.shown_image()
        return {
            layer.name: partial(take_objects, self.project, self.canvas, layer)
            for layer in user_layers(self.workspace.viewer, layers.Labels)
        }


class CorrectStep(TabbedStep):
    """Mend mistakes by hand, or judge the uncertain objects."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.hand, self.review = HandPage(session), ReviewPage(session)
        self.add_pages({"By hand": self.hand, "Uncertain objects": self.review})
        self.add(stretch=False)
