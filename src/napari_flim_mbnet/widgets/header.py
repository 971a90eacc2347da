"""The top of the panel: the project's images, its models, and undo."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.io.formats import IMAGE_SUFFIXES
from napari_flim_mbnet.io.models import Model, load_model, save_model
from napari_flim_mbnet.io.projects import PROJECT_SUFFIX
from napari_flim_mbnet.widgets.controls.base import PanelSection, row, set_items
from napari_flim_mbnet.widgets.recent import recent_projects
from napari_flim_mbnet.widgets.session import Session

_TITLES = {
    "flim": "FLIM network",
    "mbnet": "MBnet",
    "ready": "ready MBnet",
    "classifier": "classifier",
}


class Header(PanelSection):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.open_button = self.menu("Open", self._project_menu, "Images and projects.")
        self.model_button = self.menu("Model", self._model_menu, "Choose, load or save a model.")
        self.undo_button = self.button("Undo (U)", session.undo, "Take back the last change.")
        self.images = self.chooser(lambda: self.step(0), "● has marks or corrections.")
        self.images.setPlaceholderText("no image")
        self.previous_button = self.button("◀", partial(self.step, -1), "The previous image.")
        self.next_button = self.button("▶", partial(self.step, 1), "The next image.")
        for button in (self.previous_button, self.next_button):
            button.setFixedWidth(36)
        self.add(
            row(self.open_button, self.model_button, self.undo_button),
            row(self.previous_button, self.images, self.next_button),
            stretch=False,
        )

    def refresh(self) -> None:
        work = self.session.work
        titles = {
            name: "● " * (not sheet.notes.empty) + name + " (missing)" * (sheet.source is None)
            for name, sheet in work.sheets.items()
        }
        set_items(self.images, list(titles.values()), titles.get(work.current, ""))
        self._names = list(titles)
        self.undo_button.setEnabled(bool(self.session.undos))
        for button in (self.previous_button, self.next_button):
            button.setEnabled(len(titles) > 1)

    def step(self, by: int) -> None:
        self.session.browser.choose(
            self._names[(self.images.currentIndex() + by) % len(self._names)]
        )

    def _project_menu(self) -> dict[str, Callable[[], Any]]:
        session, images = self.session, f"Images (*{' *'.join(IMAGE_SUFFIXES)})"
        entries: dict[str, Callable[[], Any]] = {
            "Folder of images…": partial(
                self.ask_for_folder, "A folder of images", session.browser.open
            ),
            "Image file…": partial(self.ask_to_open, "An image", images, session.browser.open),
            "Project…": partial(
                self.ask_to_open, "A project", f"*{PROJECT_SUFFIX}", session.browser.open
            ),
            "Folder, to count with the current model…": partial(
                self.ask_for_folder,
                "A folder of images",
                partial(session.browser.open, keep_setup=True),
            ),
            "New project from the open layers": partial(session.browser.open, None),
            "Save project as…": partial(
                self.ask_to_save, "Save the project", "counting", PROJECT_SUFFIX, session.save_as
            ),
        }
        if session.work.missing:
            entries["Find moved images…"] = partial(
                self.ask_for_folder, "The folder that the images are in now", self.find_moved
            )
            entries["Forget the missing images and their marks"] = self.forget_missing
        for path in recent_projects():
            entries[f"Recent: {path.parent.name}/{path.stem}"] = partial(session.browser.open, path)
        return entries

    def find_moved(self, folder: str | Path) -> None:
        work = self.session.work
        lost = [work.sheets[name] for name in work.missing]
        work.add_images(Path(folder), only_if_known=True)
        if not (found := [sheet for sheet in lost if sheet.source]):
            raise InputError(f"{folder} holds none of the missing images. Choose their folder.")
        self.session.browser.choose(found[0].name, f"Found {len(found)} of {len(lost)} image(s).")

    def forget_missing(self) -> None:
        for name in self.session.work.missing:
            del self.session.work.sheets[name]
        self.session.save()

    def _model_menu(self) -> dict[str, Callable[[], Any]]:
        setup, configure = self.session.setup, self.session.configure
        entries: dict[str, Callable[[], Any]] = {}
        for slot in setup.models:
            tick = "✓ " * (slot == setup.finder)
            entries[f"{tick}Find objects with the {_TITLES[slot]}"] = partial(
                configure, finder=slot
            )
        if "classifier" in setup.models and setup.finder != "classifier":
            title = "✓ " * setup.checked + "Check objects with the classifier"
            entries[title] = partial(configure, checked=not setup.checked)
        entries["Load a model…"] = partial(self.ask_to_open, "A model", "*.model", self.load)
        for slot in setup.models:
            save = partial(self.save, kind=slot)
            entries[f"Save the {_TITLES[slot]}…"] = partial(
                self.ask_to_save, "Save the model", slot, ".model", save
            )
        return entries

    def load(self, path: str | Path) -> None:
        """A classifier checks the objects of the current model, if there is one."""
        session = self.session

        def done(model: Model) -> None:
            checks = model.kind == "classifier" and session.setup.models.get(session.setup.finder)
            finder = session.setup.finder if checks else model.kind
            session.take_up("")
            session.say(f"Loaded {Path(path).name}.")
            session.use(
                model,
                finder=finder,
                checked=True,
                stale=session.setup.stale and model.kind != "flim",
            )

        session.files.start(lambda _: load_model(path), done)

    def save(self, path: str | Path, kind: str = "") -> None:
        def job(setup: Any, _: Any) -> None:
            if (model := setup.models.get(kind or setup.finder)) is None:
                raise InputError("There is no model yet. Mark an image, or load one.")
            save_model(model, path)

        self.session.recount.start_long(job, lambda _: self.session.say(f"Saved {path}"))
