"""The second step: mend the objects, by hand or by judging thumbnails."""

from collections.abc import Callable
from functools import partial

from napari import layers

from napari_flim_mbnet.analysis.corrections import ERASED, Corrections
from napari_flim_mbnet.widgets.controls.base import heading, row, text
from napari_flim_mbnet.widgets.session import Session
from napari_flim_mbnet.widgets.steps.base import Fork, Step
from napari_flim_mbnet.widgets.steps.mbnet import Trainer
from napari_flim_mbnet.widgets.steps.review import ReviewWay
from napari_flim_mbnet.widgets.wording import plural

_TOOLS = {
    "delete": ("Delete", "Click an outline that should not be counted."),
    "add": ("Add", "Drag around a missed object, or click its middle."),
    "split": ("Split", "Drag a line right across two objects that are drawn as one."),
    "merge": ("Merge", "Drag from one piece of an object into the other."),
    "paint": ("Paint", "Paint with napari's brush. Press M for a new object, and 5 to pick one."),
    "erase": ("Erase", "Rub out parts of objects."),
}


class HandWay(Step):
    """Delete, add, split, merge or paint objects."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        buttons = [self.tool(title, tool, words) for tool, (title, words) in _TOOLS.items()]
        self.kept = text()
        self.trainer = Trainer(session)
        self.add(
            row(*buttons[:3]),
            row(*buttons[3:]),
            row(
                self.button("Drop corrections", self.drop, "Go back to the model's objects here."),
                self.menu(
                    "Use my labels", self._own_layers, "Take a Labels layer's objects instead."
                ),
            ),
            heading("Let a network learn from them"),
            self.trainer,
            self.kept,
        )

    def hint(self) -> str:
        if self.session.tool in _TOOLS:
            return f"{_TOOLS[self.session.tool][1]} Hold Space to move the image."
        return "Choose a tool, and use it on the image. If nothing needs mending, go to Measure."

    def refresh(self) -> None:
        sheet = self.session.sheet
        classes = sheet.notes.amendments.corrections.classes if sheet else ()
        count = plural(sum(name != ERASED for name in classes), "object")
        self.kept.setText(
            f"{count} corrected here, which every model will respect." * bool(classes)
        )

    def drop(self) -> None:
        self.session.amend(self.session.shown().sheet, corrections=Corrections())

    def _own_layers(self) -> dict[str, Callable[[], None]]:
        canvas = self.session.shown()
        return {
            own.name: partial(canvas.take_objects, own)
            for own in canvas.foreign_layers(layers.Labels)
        }


class CorrectStep(Fork):
    """Mend mistakes by hand, or judge the doubtful objects."""

    def __init__(self, session: Session) -> None:
        hand, review = HandWay(session), ReviewWay(session)
        super().__init__(session, {"By hand": hand, "Doubtful objects": review})
        self.hand, self.review = hand, review
        self.add(stretch=False)
