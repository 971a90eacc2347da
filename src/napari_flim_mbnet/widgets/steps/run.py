"""The last step: count a folder, as the command would."""

import shlex
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices, QGuiApplication
from qtpy.QtWidgets import QCheckBox, QComboBox, QLineEdit, QPlainTextEdit

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.progress import Progress
from napari_flim_mbnet.io.folders import stem
from napari_flim_mbnet.io.images import read_image
from napari_flim_mbnet.io.projects import Setup
from napari_flim_mbnet.io.results import ResultFolder
from napari_flim_mbnet.project.images import Pixels
from napari_flim_mbnet.project.preview import fits
from napari_flim_mbnet.project.run import run_project
from napari_flim_mbnet.settings.batch import BatchSettings
from napari_flim_mbnet.widgets.controls.base import PRIMARY, folded, row
from napari_flim_mbnet.widgets.controls.forms import SettingsForm
from napari_flim_mbnet.widgets.layers.display import lazy_levels
from napari_flim_mbnet.widgets.session import Session
from napari_flim_mbnet.widgets.steps.base import Step
from napari_flim_mbnet.widgets.wording import plural

_EXPORTS = {"rois": "ImageJ ROIs", "geojson": "QuPath", "ome-tiff": "OME-TIFF"}


class RunStep(Step):
    """Count a whole folder, and get a spreadsheet and a report."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._source: Path | None = None
        self._done: ResultFolder | None = None
        self._revision = 0
        self.images = QLineEdit(toolTip="A folder, a file, or a pattern such as data/**/*.tif.")
        self.out = QLineEdit(toolTip="The folder for the results.")
        self.group_by: QComboBox = self.chooser(
            self.refresh,
            BatchSettings.model_fields["group_by"].description or "",
            ["", "folder", "well", "prefix", "{condition}_{sample}_*"],
        )
        self.group_by.setEditable(True)
        self.group_by.lineEdit().setPlaceholderText("nothing")
        self.exports = {
            name: QCheckBox(title, toolTip=f"Also write each image's objects as {name}.")
            for name, title in _EXPORTS.items()
        }
        self.form = SettingsForm(BatchSettings, hidden=("exports", "group_by"))
        self.run_button = self.button(
            "Count all images", self.run, "With your corrections, regions and rules.", PRIMARY
        )
        self.table_button = self.button(
            "Open spreadsheet", partial(self._open, "counts.csv"), "counts.csv"
        )
        self.report_button = self.button(
            "Open report", partial(self._open, "report.html"), "report.html"
        )
        self.folder_button = self.button("Open folder", partial(self._open, ""), "All results.")
        self.command = QPlainTextEdit(
            readOnly=True, styleSheet="font-family: monospace; font-size: 11px;"
        )
        self.command.setFixedHeight(66)
        self.copy_button = self.button(
            "Copy", self.copy, "Copy the command, for a terminal or a cluster."
        )
        self.images.textChanged.connect(self.slot(self._name_results))
        signals = [self.images.textChanged, self.out.textChanged, self.group_by.editTextChanged]
        for signal in (*signals, self.form.edited, *(box.clicked for box in self.exports.values())):
            signal.connect(self.slot(self._show_command))
        self.add(
            row("images", self.images, self._browser(self.images, "The folder of images")),
            row("results", self.out, self._browser(self.out, "A folder for the results")),
            row("group by", self.group_by),
            row(*self.exports.values()),
            self.run_button,
            row(self.table_button, self.report_button, self.folder_button),
            row("The same as a command:", self.copy_button),
            self.command,
            folded("Expert settings", self.form),
        )

    def _browser(self, field: QLineEdit, title: str) -> Any:
        button = self.button("…", partial(self.ask_for_folder, title, field.setText), title)
        button.setFixedWidth(30)
        return button

    def hint(self) -> str:
        if self._done:
            return "The report shows the images that most need a look."
        return "Press Count all images. A run that was stopped goes on where it was."

    def refresh(self) -> None:
        session = self.session
        files = [] if session.work.source else session.work.files()
        folders = {file.parent for file in files}
        source = session.work.source or (
            files[0] if len(files) == 1 else folders.pop() if len(folders) == 1 else None
        )
        if source != self._source:
            self._source = source
            self.images.setText(str(source or ""))
            self.group_by.setEditText(session.setup.group_by)
        if self._revision != session.revision:  # the results no longer show what the window does
            self._done = None
        for button in (self.table_button, self.report_button, self.folder_button):
            button.setEnabled(self._done is not None)
        self._show_command()

    def _name_results(self) -> None:
        """Other images get another folder, since a run replaces the one before."""
        source = Path(self.images.text().strip())
        name = source.name if source.is_dir() else stem(source)
        plain = source.name and source.exists()
        self.out.setText(str(source.with_name(f"{name} results")) if plain else "")

    def _settings(self) -> BatchSettings:
        exports = [name for name, box in self.exports.items() if box.isChecked()]
        chosen = {"exports": exports, "group_by": self.group_by.currentText().strip()}
        return BatchSettings.preset(**dict(self.form.read()) | chosen)

    def arguments(self) -> list[str]:
        """Those of the command that does the same."""
        words = ["run", str(self.session.keeper.path), self.images.text(), "-o", self.out.text()]
        for name, value in self._settings().model_dump(exclude_defaults=True).items():
            words += [
                f"--{name.replace('_', '-')}",
                *map(str, value if isinstance(value, tuple) else [value]),
            ]
        return words

    def _show_command(self) -> None:
        join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
        try:
            ready = self.session.keeper.path and self.images.text() and self.out.text()
            self.command.setPlainText(join(["flim-mbnet", *self.arguments()]) if ready else "")
        except InputError as error:
            self.command.setPlainText(str(error))

    def copy(self) -> None:
        self.session.keeper.save(self.session.work).result()
        self._show_command()
        QGuiApplication.clipboard().setText(self.command.toPlainText())

    def _open(self, name: str) -> None:
        assert self._done
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(self._done.path.resolve() / name)))

    def run(self) -> None:
        session, settings = self.session, self._settings()
        images, out = self.images.text().strip(), self.out.text().strip()
        if not (images and out):
            raise InputError("Choose the folder of images, and one for the results.")
        work, revision = session.work, session.revision
        if settings.group_by != work.setup.group_by:
            work.setup = work.setup.model_copy(update={"group_by": settings.group_by})
        session.keeper.save(work)

        def job(setup: Setup, progress: Progress) -> Any:
            return run_project(work.snapshot(setup), images, out, progress, settings)

        def done(batch: Any) -> None:
            self._done, (counts, failures) = ResultFolder(out), batch
            total, counted = counts["count"].sum(), counts["image"].nunique()
            words = f"Counted {plural(total, 'object')} in {plural(counted, 'image')}."
            self._revision = revision
            if loose := [n for n, sheet in work.sheets.items() if isinstance(sheet.source, Pixels)]:
                words += f" {loose[0]} is in no file, so export it under Measure."
            if failures:
                words += f" {len(failures)} failed: {next(iter(failures.values()))}"
            if batch.unlike:
                words += f" {len(batch.unlike)} look unlike the training images: see the report."
            if batch.set_aside:
                words += (
                    f" An earlier result had been edited, and is now {batch.set_aside[0].name}."
                )
            session.say(words, alarm=bool(failures))
            self._show_slide(self._done, set(counts["image"]))
            session.changed.emit()

        session.recount.start_long(job, done)

    def _show_slide(self, folder: ResultFolder, counted: set[str]) -> None:
        """An image that is too large for live counts shows its labels as a pyramid."""
        canvas = self.session.canvas
        if canvas and canvas.sheet.name in counted and not fits(canvas.stage.picture.image):
            picture = canvas.stage.picture
            levels = [
                picture.to_layer(own[..., 0])
                for own in lazy_levels(read_image(folder.labels(canvas.sheet.name)))
            ]
            canvas.stage.remove("labels")
            canvas.stage.show(
                "labels",
                "labels",
                levels if len(levels) > 1 else levels[0],
                picture.placement(),
                opacity=0.5,
            )
