"""Mark objects and background, from which a FLIM network learns."""

from functools import partial

from qtpy.QtWidgets import QCheckBox, QComboBox

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.markers import BACKGROUND
from napari_flim_mbnet.io.models import GENERALIST, load_model
from napari_flim_mbnet.project.images import ProjectImage
from napari_flim_mbnet.project.training import next_to_mark
from napari_flim_mbnet.settings.flim import FlimSettings
from napari_flim_mbnet.widgets.controls.forms import SettingsForm
from napari_flim_mbnet.widgets.controls.layout import folded, row, set_items
from napari_flim_mbnet.widgets.controls.section import PRIMARY, Entries
from napari_flim_mbnet.widgets.layers.tools import BACKGROUND_KEY, MARKING, OBJECT_KEY
from napari_flim_mbnet.widgets.session.session import Session
from napari_flim_mbnet.widgets.session.wording import marking_hint
from napari_flim_mbnet.widgets.steps.base import Page
from napari_flim_mbnet.widgets.steps.explain import Explanations
from napari_flim_mbnet.widgets.steps.own_markers import OwnMarkers


class MarkPage(Page):
    """Click a few objects and some background. The outlines follow each click."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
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
        self.class_name = self.chooser(self.mark_class, "Type a new name for a further class.")
        self.class_name.setEditable(True)
        self.class_name.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.class_name.lineEdit().editingFinished.connect(self.slot(self._take_typed_class))
        self.rename_button = self.menu("Rename", self._rename_menu, "Give a class another name.")
        self.marking_tool = self.chooser(
            lambda: self.mark(
                BACKGROUND if self.canvas.marks_background else self.canvas.class_name
            ),
            "Mark by clicking or by painting.",
            MARKING,
        )
        self.marking_tool.setFixedWidth(84)
        self.marking_tool.setSizePolicy(self.rename_button.sizePolicy())
        self.rename_button.setFixedWidth(80)
        self.own_markers = OwnMarkers(session)
        self.live = QCheckBox("after each click", checked=True, toolTip="Learn and count at once.")
        self.live.clicked.connect(self.slot(self._follow_clicks))
        self.learn_button = self.button(
            "Learn and count", self.learn, "Learn from every marked image."
        )
        self.start_button = self.button(
            "Count without clicks",
            self.count_without_clicks,
            "The ready model cells finds what is plain to see. Your clicks carry on from there.",
            PRIMARY,
        )
        self.suggest_button = self.button(
            "Which image should I mark next?", self.suggest, "Go to the one that would help most."
        )
        self.explanations = Explanations(session)
        self.form = SettingsForm(
            FlimSettings, hidden=["class_names", "threshold", "object_diameter"]
        )
        self.form.edited.connect(self.slot(self._take_form))
        self.expert = folded("Expert settings", self.form)
        self._shown_classes: tuple[str, ...] = ()
        self.add(
            row(self.object_button, self.background_button),
            row("class", self.class_name, self.rename_button, self.marking_tool),
            self.own_markers,
            row(self.learn_button, self.live),
            self.start_button,
            self.suggest_button,
            folded("See why", self.explanations),
            self.expert,
            stretch=False,
        )

    def hint(self) -> str:
        if self.own_markers.candidates and not self.project.can_learn():
            return "Choose below which of your layers marks what. Then press Learn and count."
        return marking_hint(self.project, self.canvas.tool in MARKING)

    def refresh(self) -> None:
        canvas, setup = self.canvas, self.project.setup
        is_marking = canvas.tool in MARKING
        self.object_button.setChecked(is_marking and not canvas.marks_background)
        self.background_button.setChecked(is_marking and canvas.marks_background)
        if setup.class_names != self._shown_classes:
            self._shown_classes = setup.class_names
            set_items(self.class_name, setup.class_names, canvas.class_name)
        self.live.setChecked(self.live_count.follows_clicks)
        is_unstarted = not (setup.pipeline or self.project.marked())
        self.start_button.setVisible(is_unstarted)
        self.suggest_button.setVisible(not is_unstarted)
        self.suggest_button.setEnabled(len(self.project.images) > 1)
        self.form.show_values(setup.learning)

    def mark(self, label: str) -> None:
        self.canvas.shown_image()
        self.canvas.mark_as(label, self.marking_tool.currentText())

    def mark_class(self) -> None:
        names = self.project.setup.class_names
        typed = self.class_name.currentText().strip() or names[0]
        name = next((n for n in (*names, BACKGROUND) if n.casefold() == typed.casefold()), typed)
        self.project.declare_classes([name])
        self.mark(name)
        self.setFocus()  # or the next key would be typed into the box

    def _take_typed_class(self) -> None:
        if self.class_name.currentText().strip() not in ("", self.canvas.class_name):
            self.mark_class()

    def _rename_menu(self) -> Entries:
        return {
            f"{name}…": partial(
                self.ask_for_name, "Rename a class", name, partial(self.project.rename_class, name)
            )
            for name in self.project.class_names()
        }

    def _follow_clicks(self) -> None:
        self.live_count.follows_clicks = self.live.isChecked()
        self.live_count.count()

    def count_without_clicks(self) -> None:
        self.canvas.shown_image()
        self.workspace.files.start(lambda _: load_model(GENERALIST), self.project.use_ready_model)

    def learn(self) -> None:
        self.canvas.shown_image()
        self.own_markers.take()
        learning = self.form.read()
        marked_objects, _ = self.project.marker_counts()
        if self.project.can_learn():
            if (learning, "flim") != (self.project.setup.learning, self.project.setup.finder):
                self.project.configure(learning=learning, finder="flim")
            self.project.replace_setup(self.project.setup.changed(stale=True))
            self.canvas.take_edits()
            self.live_count.count(learn=True)
        elif marked_objects:
            self.mark(BACKGROUND)
            self.workspace.say("The objects are marked. Now click about eight background places.")
        else:
            raise InputError("There is too little to learn from. Mark some objects first.")

    def _take_form(self) -> None:
        if (learning := self.form.read()) != self.project.setup.learning:
            self.project.configure(learning=learning)

    def suggest(self) -> None:
        images = self.project.present

        def done(found: tuple[ProjectImage, str]) -> None:
            image, reason = found
            self.browser.show(image.name, f"Mark this one: {reason}.")

        self.live_count.start_long_job(
            lambda setup, progress: next_to_mark(setup, images, progress), done
        )
