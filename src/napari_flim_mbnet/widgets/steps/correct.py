"""The second step: mend the objects, by hand or by judging thumbnails."""

from functools import partial

from napari import layers

from napari_flim_mbnet.analysis.corrections import ERASED, Corrections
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
    "add": ("Add", "Drag around a missed object, or click its middle."),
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
        self.corrected = text()
        self.trainer = Trainer(session)
        self.add(
            row(*buttons[:3]),
            row(*buttons[3:]),
            row(drop, self.my_labels),
            heading("Let a network learn from them"),
            self.trainer,
            self.corrected,
        )

    def hint(self) -> str:
        if self.canvas.tool in _TOOLS:
            return f"{_TOOLS[self.canvas.tool][1]} Hold Space to move the image."
        return "Choose a tool, and use it on the image. If all is right, go to Measure."

    def refresh(self) -> None:
        image, setup = self.project.current_image, self.project.setup
        classes = image.count_annotations(setup).corrections.classes if image else ()
        count = plural(sum(name != ERASED for name in classes), "object")
        self.corrected.setText(f"{count} corrected here. No model changes them." if classes else "")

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
