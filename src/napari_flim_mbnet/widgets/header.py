"""The top of the panel: the project's images, its models, undo and redo, and the count."""

from functools import partial
from pathlib import Path

from qtpy.QtCore import Qt

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.model import Model
from napari_flim_mbnet.core.progress import Progress
from napari_flim_mbnet.io.formats import IMAGE_SUFFIXES
from napari_flim_mbnet.io.models import load_model, save_model
from napari_flim_mbnet.project.file_format import PROJECT_SUFFIX
from napari_flim_mbnet.project.images import ProjectImage
from napari_flim_mbnet.project.locating import add_images
from napari_flim_mbnet.project.saving.recent import recent_projects
from napari_flim_mbnet.project.setup import Setup, Slot
from napari_flim_mbnet.widgets.controls.contact_sheet import ContactSheet
from napari_flim_mbnet.widgets.controls.layout import one_line, row, set_items
from napari_flim_mbnet.widgets.controls.section import Entries, PanelSection
from napari_flim_mbnet.widgets.session.session import Session
from napari_flim_mbnet.widgets.session.wording import count_details, headline

_MODEL_TITLES = {
    "flim": "FLIM network",
    "mbnet": "MBnet",
    "ready": "ready model",
    "classifier": "classifier",
}


def _title(image: ProjectImage) -> str:
    title = f"● {image.name}" if image.is_annotated else image.name
    return f"{title} (missing)" if image.source is None else title


def _ticked(title: str, is_on: bool) -> str:
    return f"✓ {title}" if is_on else title


class Header(PanelSection):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.open_button = self.menu("Open", self._open_menu, "Images and projects.")
        self.model_button = self.menu("Model", self._model_menu, "Choose, load or save a model.")
        self.undo_button = self.button(
            "Undo (U)", lambda: self.project.undo(), "Take back the last change."
        )
        self.redo_button = self.button(
            "Redo", lambda: self.project.redo(), "Bring back what you undid (Shift+U)."
        )
        self.images = self.chooser(partial(self.step, 0), "● has markers or corrections.")
        self.images.setPlaceholderText("no image")
        self._names: list[str] = []
        self.previous_button = self.button("◀", partial(self.step, -1), "The previous image.")
        self.next_button = self.button("▶", partial(self.step, 1), "The next image.")
        self.contact_sheet = ContactSheet(session)
        self.contact_sheet.setParent(self, Qt.WindowType.Window)
        self.all_button = self.button(
            "All", self.contact_sheet.fill, "A contact sheet: all images with their outlines."
        )
        for button in (self.previous_button, self.next_button, self.all_button):
            button.setFixedWidth(36)
        self.count, self.details = one_line("font-size: 16px; font-weight: bold;"), one_line()
        self.workspace.viewer.dims.events.point.connect(self._show_count)
        self.add(
            row(self.open_button, self.model_button, self.undo_button, self.redo_button),
            row(self.previous_button, self.images, self.next_button, self.all_button),
            self.count,
            self.details,
            stretch=False,
        )

    def refresh(self) -> None:
        project = self.project
        titles = {name: _title(image) for name, image in project.images.items()}
        set_items(self.images, list(titles.values()), titles.get(project.current, ""))
        self._names = list(titles)
        self.undo_button.setEnabled(bool(project.history.past))
        self.redo_button.setEnabled(bool(project.history.undone))
        for button in (self.previous_button, self.next_button):
            button.setEnabled(len(titles) > 1)
        self._show_count()

    def _show_count(self, _: object = None) -> None:
        if (result := self.canvas.result) is None:
            self.count.setText("No count yet")
            self.details.setText("")
        else:
            self.count.setText(headline(result, self.canvas.time_point))
            self.details.setText(count_details(self.project, result, self.canvas.time_point))

    def step(self, by: int) -> None:
        self.browser.show(self._names[(self.images.currentIndex() + by) % len(self._names)])

    def _open_menu(self) -> Entries:
        open_path, images = self.browser.open, f"Images (*{' *'.join(IMAGE_SUFFIXES)})"
        choose_folder = partial(self.ask_for_folder, "A folder of images")
        entries: Entries = {
            "Folder of images…": partial(choose_folder, open_path),
            "Image file…": partial(self.ask_to_open, "An image", images, open_path),
            "Project…": partial(self.ask_to_open, "A project", f"*{PROJECT_SUFFIX}", open_path),
            "Folder, to count with the current model…": partial(
                choose_folder, partial(open_path, keep_setup=True)
            ),
            "New project from the open layers": partial(open_path, None),
            "Save project as…": partial(
                self.ask_to_save, "Save as", "counting", PROJECT_SUFFIX, self.workspace.save_as
            ),
        }
        if self.project.missing:
            entries["Find moved images…"] = partial(
                self.ask_for_folder, "The folder that the images are in now", self.find_moved
            )
            entries["Forget the missing images and their markers"] = self.forget_missing
        for path in recent_projects():
            entries[f"Recent: {path.parent.name}/{path.stem}"] = partial(open_path, path)
        return entries

    def find_moved(self, folder: str | Path) -> None:
        lost = [self.project.images[name] for name in self.project.missing]
        add_images(self.project, Path(folder), only_if_known=True)
        if not (found := [image for image in lost if image.source]):
            raise InputError(f"{folder} holds none of the missing images. Choose their folder.")
        self.browser.show(found[0].name, f"Found {len(found)} of {len(lost)} image(s).")

    def forget_missing(self) -> None:
        for name in self.project.missing:
            del self.project.images[name]
        self.workspace.save()

    def _model_menu(self) -> Entries:
        setup, configure = self.project.setup, self.project.configure
        entries: Entries = {}
        for slot in setup.models:
            title = f"Find {setup.target} with the {_MODEL_TITLES[slot]}"
            entries[_ticked(title, slot == setup.finder)] = partial(configure, finder=slot)
        if "classifier" in setup.models and setup.finder != "classifier":
            title = _ticked(f"Check {setup.target} with the classifier", setup.checked)
            entries[title] = partial(configure, checked=not setup.checked)
        entries["Load a model…"] = partial(self.ask_to_open, "A model", "*.model", self.load)
        for slot in setup.models:
            entries[f"Save the {_MODEL_TITLES[slot]}…"] = partial(
                self.ask_to_save, "Save the model", slot, ".model", partial(self.save, slot=slot)
            )
        return entries

    def load(self, path: str | Path) -> None:
        """A classifier checks the objects of the current model, if there is one."""

        def done(model: Model) -> None:
            setup = self.project.setup
            finder = setup.finder if model.kind == "classifier" and setup.pipeline else model.kind
            stale = setup.stale and model.kind != "flim"
            self.canvas.choose_tool("")
            self.project.use_model(model, finder=finder, checked=True, stale=stale)
            self.workspace.say(f"Loaded {Path(path).name}.")

        self.workspace.files.start(lambda _: load_model(path), done)

    def save(self, path: str | Path, slot: Slot | None = None) -> None:
        def job(setup: Setup, _: Progress) -> None:
            if (model := setup.models.get(slot or setup.finder)) is None:
                raise InputError("There is no model yet. Mark an image, or load one.")
            save_model(model, path)

        self.live_count.start_long_job(job, lambda _: self.workspace.say(f"Saved {path}"))
