"""Marking objects and background, from which a FLIM network learns."""

from collections.abc import Callable
from functools import partial

from qtpy.QtWidgets import QCheckBox, QComboBox

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.markers import BACKGROUND
from napari_flim_mbnet.project.images import ProjectImage
from napari_flim_mbnet.project.training import next_to_mark
from napari_flim_mbnet.settings.flim import FlimSettings
from napari_flim_mbnet.widgets.controls.base import folded, row, set_items
from napari_flim_mbnet.widgets.controls.forms import SettingsForm
from napari_flim_mbnet.widgets.layers.tools import BACKGROUND_KEY, MARKING, OBJECT_KEY
from napari_flim_mbnet.widgets.session import Session
from napari_flim_mbnet.widgets.steps.base import Step
from napari_flim_mbnet.widgets.steps.explain import Explanations
from napari_flim_mbnet.widgets.steps.reading import ChannelChooser, ReadingSettings
from napari_flim_mbnet.widgets.wording import marking_hint


class MarkWay(Step):
    """Click a few objects and some background. The outlines follow each click."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.channels, self.reading = ChannelChooser(session), ReadingSettings(session)
        self.object_button = self.toggle(
            f"Object ({OBJECT_KEY})",
            self.mark_class,
            "Click inside an object. You need not mark all.",
        )
        self.background_button = self.toggle(
            f"Background ({BACKGROUND_KEY})",
            partial(self.mark, BACKGROUND),
            "Click beside objects, and on whatever looks like one but is none.",
        )
        self.class_name: QComboBox = self.chooser(
            self.mark_class, "Type a new name for a further class."
        )
        self.class_name.setEditable(True)
        self.class_name.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.class_name.lineEdit().editingFinished.connect(self.slot(self._take_typed_class))
        self.means: QComboBox = self.chooser(
            lambda: self.mark(BACKGROUND if session.marks_background else session.class_name),
            "Mark by clicking or by painting.",
            MARKING,
        )
        self.live = QCheckBox("after each click", checked=True, toolTip="Learn and count at once.")
        self.live.clicked.connect(self.slot(self._follow))
        self.learn_button = self.button(
            "Learn and count", self.learn, "Learn from every marked image."
        )
        self.suggest_button = self.button(
            "Which image should I mark next?", self.suggest, "Go to the one that would teach most."
        )
        self.explanations = Explanations(session)
        self.form = SettingsForm(FlimSettings, hidden=["class_names"])
        self.form.edited.connect(self.slot(self._take_form))
        own = self.menu("Take markers from my layer", self._own_layers, "A Points or Labels layer.")
        self.expert = folded("Expert settings", own, self.form)
        self._classes: tuple[str, ...] = ()
        self.add(
            self.channels,
            row(self.object_button, self.background_button),
            row("class", self.class_name, "by", self.means),
            row(self.learn_button, self.live),
            self.suggest_button,
            folded("See why", self.explanations),
            self.reading,
            self.expert,
        )

    def hint(self) -> str:
        return marking_hint(self.session.work, marking=self._marking)

    @property
    def _marking(self) -> bool:
        return self.session.tool in MARKING

    def refresh(self) -> None:
        session, names = self.session, self.session.setup.class_names
        self.object_button.setChecked(self._marking and not session.marks_background)
        self.background_button.setChecked(self._marking and session.marks_background)
        if names != self._classes:
            self._classes = names
            set_items(self.class_name, names, session.class_name)
        self.live.setChecked(session.follows_clicks)
        self.suggest_button.setEnabled(len(session.work.sheets) > 1)
        self.form.show_values(session.setup.learning)

    def mark(self, label: str) -> None:
        self.session.shown()
        self.session.mark(label, self.means.currentText())

    def mark_class(self) -> None:
        names = self.session.setup.class_names
        typed = self.class_name.currentText().strip() or names[0]
        name = next((n for n in (*names, BACKGROUND) if n.casefold() == typed.casefold()), typed)
        self.session.work.name_classes([name])
        self.mark(name)
        self.setFocus()  # or the next key would be typed into the box

    def _take_typed_class(self) -> None:
        if self.class_name.currentText().strip() not in ("", self.session.class_name):
            self.mark_class()

    def _follow(self) -> None:
        self.session.follows_clicks = self.live.isChecked()
        self.session.recount.count()

    def learn(self) -> None:
        session = self.session
        session.shown()
        if not session.work.marked():
            session.shown().adopt_markers(by_name=False)
        learning = self.form.read()
        if not all(session.work.marks()):
            wanted = "background" if any(session.work.marks()) else "objects and some background"
            raise InputError(f"There is too little to learn from. Mark some {wanted} first.")
        session.configure(learning=learning, finder="flim")
        session.recount.count(insist=True)

    def _take_form(self) -> None:
        if (learning := self.form.read()) != self.session.setup.learning:
            self.session.configure(learning=learning)

    def _own_layers(self) -> dict[str, Callable[[], None]]:
        canvas = self.session.shown()
        return {
            layer.name: partial(canvas.take_markers, layer) for layer in canvas.foreign_layers()
        }

    def suggest(self) -> None:
        session, sheets = self.session, list(self.session.work.sheets.values())

        def done(found: tuple[ProjectImage, str]) -> None:
            session.browser.choose(found[0].name, f"Mark this one: {found[1]}.")

        session.recount.start_long(
            lambda setup, progress: next_to_mark(setup, sheets, progress), done
        )
