"""The last step: count a folder, as the command would."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from qtpy.QtCore import QTimer, QUrl
from qtpy.QtGui import QDesktopServices, QGuiApplication, QShowEvent
from qtpy.QtWidgets import QCheckBox, QLineEdit, QPlainTextEdit, QPushButton

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.progress import Progress
from napari_flim_mbnet.io.folders import find_images, stem
from napari_flim_mbnet.io.images import read_image
from napari_flim_mbnet.io.results import ResultFolder
from napari_flim_mbnet.project.images import ImageArray
from napari_flim_mbnet.project.project import Project
from napari_flim_mbnet.project.results import is_counted_whole
from napari_flim_mbnet.settings.batch import BatchSettings
from napari_flim_mbnet.widgets.controls.forms import SettingsForm
from napari_flim_mbnet.widgets.controls.layout import folded, row, text
from napari_flim_mbnet.widgets.controls.section import PRIMARY, Action
from napari_flim_mbnet.widgets.layers.display import lazy_levels
from napari_flim_mbnet.widgets.session.command_line import command_line
from napari_flim_mbnet.widgets.session.session import Session
from napari_flim_mbnet.widgets.session.wording import plural
from napari_flim_mbnet.widgets.steps.base import Page

if TYPE_CHECKING:
    from napari_flim_mbnet.workflows.run import RunResult

_EXPORTS = {
    "overlays": ("Figures", "each image with its outlines and a scale bar"),
    "saliency": ("Saliency", "how much each pixel is like an object"),
    "rois": ("ImageJ ROIs", "the outlines for Fiji"),
    "geojson": ("QuPath", "the outlines as GeoJSON"),
    "ome-tiff": ("OME-TIFF", "the labels as OME-TIFF"),
}


def _help(setting: str) -> str:
    return BatchSettings.model_fields[setting].description or ""


class RunStep(Page):
    """Count a whole folder, and get a spreadsheet and a report."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._source: Path | None = None
        self._results: ResultFolder | None = None
        self._results_revision = 0  # of the project's history, when the results were made
        self.images = QLineEdit(toolTip="A folder, a file, or a pattern such as data/**/*.tif.")
        self.found = text()
        self._listing_delay = QTimer(self, singleShot=True, interval=400)
        self._listing_delay.timeout.connect(self.slot(self._describe_images))
        self.out = QLineEdit(toolTip="The folder for the results.")
        self.sample_sheet = QLineEdit(placeholderText="none", toolTip=_help("sample_sheet"))
        groupings = ["", "folder", "well", "prefix", "{condition}_{sample}_*"]
        self.group_by = self.chooser(self.refresh, _help("group_by"), groupings)
        self.group_by.setEditable(True)
        self.group_by.lineEdit().setPlaceholderText("nothing")
        self.exports = {
            name: QCheckBox(title, toolTip=f"Also write {what}.")
            for name, (title, what) in _EXPORTS.items()
        }
        self.form = SettingsForm(BatchSettings, hidden=("exports", "group_by", "sample_sheet"))
        self.run_button = self.button(
            "Count all images", self.run, "With your corrections, regions and rules.", PRIMARY
        )
        self.open_buttons = [
            self.button("Open spreadsheet", partial(self._open, "counts.csv"), "counts.csv"),
            self.button("Open report", partial(self._open, "report.html"), "report.html"),
            self.button("Open folder", partial(self._open, ""), "All results."),
        ]
        self.command = QPlainTextEdit(
            readOnly=True, styleSheet="font-family: monospace; font-size: 11px;"
        )
        self.command.setFixedHeight(66)
        self.copy_button = self.button(
            "Copy", self.copy, "Copy the command, for a terminal or a cluster."
        )
        self.images.textChanged.connect(self.slot(self._images_changed))
        signals = [field.textChanged for field in (self.images, self.out, self.sample_sheet)]
        signals += [self.group_by.editTextChanged, self.form.edited]
        for signal in (*signals, *(box.clicked for box in self.exports.values())):
            signal.connect(self.slot(self._show_command))
        self.workspace.project_opened.connect(self._forget_results)

        choose_images = partial(self.ask_for_folder, "The folder of images", self.images.setText)
        choose_out = partial(self.ask_for_folder, "A folder for the results", self.out.setText)
        tables = "Tables (*.csv *.tsv *.xlsx)"
        choose_sheet = partial(
            self.ask_to_open, "A sample sheet", tables, self.sample_sheet.setText
        )
        boxes = list(self.exports.values())
        self.add(
            row("images", self.images, self._browse_button(choose_images)),
            row("results", self.out, self._browse_button(choose_out)),
            row("sample sheet", self.sample_sheet, self._browse_button(choose_sheet)),
            row("group by", self.group_by),
            row(*boxes[:3]),
            self.run_button,
            row(*self.open_buttons),
            self.found,
            folded("The same as a command", self.command, self.copy_button),
            folded("Expert settings", row(*boxes[3:]), self.form),
        )

    def _browse_button(self, action: Action) -> QPushButton:
        button = self.button("…", action, "Choose it in a dialog.")
        button.setFixedWidth(30)
        return button

    def hint(self) -> str:
        if self._results:
            return "Open the report. To look through all images, press All at the top."
        return "Press Count all images. A run that was stopped goes on where it was."

    def _forget_results(self) -> None:
        self._results = None
        setup = self.project.setups["objects"]
        self.group_by.setEditText(setup.group_by)
        self.sample_sheet.setText(setup.sample_sheet)

    def _project_source(self) -> Path | None:
        """The project's folder or file, or else that of the files that napari opened."""
        if self.project.source:
            return self.project.source
        files = self.project.files()
        folders = {file.parent for file in files}
        if len(files) == 1:
            return files[0]
        return folders.pop() if len(folders) == 1 else None

    def refresh(self) -> None:
        if (source := self._project_source()) != self._source:
            self._source = source
            self.images.setText(str(source or ""))
            self._forget_results()
        if self._results_revision != self.project.history.revision:
            self._results = None  # they no longer show what the window does
        for button in self.open_buttons:
            button.setEnabled(self._results is not None)
        self._show_command()

    def _images_changed(self) -> None:
        """Other images get another folder for their results."""
        source = Path(self.images.text().strip())
        name = source.name if source.is_dir() else stem(source)
        is_plain_path = source.name and source.exists()
        self.out.setText(str(source.with_name(f"{name} results")) if is_plain_path else "")
        self.found.setText("")
        if self.isVisible():
            self._listing_delay.start()

    def showEvent(self, event: QShowEvent) -> None:
        self._describe_images()

    def _describe_images(self) -> None:
        """Before a run, say in one line what it will count and what it will pass over."""
        images, reading = self.images.text().strip(), self.project.setups["objects"].reading

        def job(_: Progress) -> str:
            try:
                return find_images(images, reading).summary()
            except InputError as error:
                return str(error)

        if images:
            self.workspace.listing.start(job, self.found.setText)

    def _settings(self) -> BatchSettings:
        chosen = {
            "exports": [name for name, box in self.exports.items() if box.isChecked()],
            "group_by": self.group_by.currentText().strip(),
            "sample_sheet": self.sample_sheet.text().strip(),
        }
        return BatchSettings.preset(**dict(self.form.read()) | chosen)

    def arguments(self) -> list[str]:
        """Those of the command that does the same."""
        project_file = str(self.workspace.autosave.path)
        words = ["run", project_file, self.images.text(), "-o", self.out.text()]
        for name, value in self._settings().model_dump(exclude_defaults=True).items():
            flag = name.replace("_", "-")
            if isinstance(value, bool):
                words.append(f"--{flag}" if value else f"--no-{flag}")
            else:
                words += [f"--{flag}", *map(str, value if isinstance(value, tuple) else [value])]
        return words

    def _show_command(self) -> None:
        is_ready = self.workspace.autosave.path and self.images.text() and self.out.text()
        try:
            self.command.setPlainText(command_line(self.arguments()) if is_ready else "")
        except InputError as error:
            self.command.setPlainText(str(error))

    def copy(self) -> None:
        self.workspace.autosave.save(self.project).result()
        self._show_command()
        QGuiApplication.clipboard().setText(self.command.toPlainText())

    def _open(self, name: str) -> None:
        assert self._results
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(self._results.path.resolve() / name)))

    def run(self) -> None:
        project, workspace, settings = self.project, self.workspace, self._settings()
        images, out = self.images.text().strip(), self.out.text().strip()
        if not (images and out):
            raise InputError("Choose the folder of images, and one for the results.")
        if workspace.long_job.busy:
            raise InputError("Another job is running. Wait for it, or cancel it.")
        remembered = {"group_by": settings.group_by, "sample_sheet": settings.sample_sheet}
        project.replace_setup(project.setups["objects"].changed(**remembered))
        workspace.autosave.save(project)

        def job(snapshot: Project, progress: Progress) -> "RunResult":
            from napari_flim_mbnet.project.run import run_project  # the batch is slow to import

            return run_project(snapshot, images, out, progress, settings)

        def start() -> None:
            done = partial(self._finished, ResultFolder(out), project.history.revision)
            workspace.long_job.start(partial(job, project.snapshot()), done)

        self.live_count.when_learned(start)

    def _finished(self, folder: ResultFolder, revision: int, result: "RunResult") -> None:
        self._results, self._results_revision = folder, revision
        counts, failures = result
        objects, images = counts["count"].sum(), counts["image"].nunique()
        words = [f"Counted {plural(objects, 'object')} in {plural(images, 'image')}."]
        in_memory = [i.name for i in self.project.present if isinstance(i.source, ImageArray)]
        if in_memory:
            words.append(f"{in_memory[0]} is in no file, so export it under Measure.")
        if failures:
            words.append(f"{len(failures)} failed: {next(iter(failures.values()))}")
        if result.unlike:
            words.append(f"{len(result.unlike)} differ from the training images: see the report.")
        if result.set_aside:
            words.append(f"An earlier result was edited, and is now {result.set_aside[0].name}.")
        if result.earlier:
            words.append(f"The results of the run before are kept in {result.earlier}.")
        words += result.warnings[:1]
        self.workspace.say(" ".join(words), is_error=bool(failures))
        if self.canvas.image and self.canvas.image.name in set(counts["image"]):
            self._show_slide_labels(folder.labels(self.canvas.image.name))
        self.workspace.changed.emit()

    def _show_slide_labels(self, path: Path) -> None:
        """An image that is too large for live counts shows its labels as a pyramid."""
        geometry, overlays = self.canvas.geometry, self.canvas.overlays
        if not is_counted_whole(geometry.image):
            levels = [geometry.to_layer(level[..., 0]) for level in lazy_levels(read_image(path))]
            overlays.remove("labels")
            data = levels if len(levels) > 1 else levels[0]
            overlays.show("labels", "labels", data, geometry.placement(), opacity=0.5)
