"""The third step: regions, rules, further measures, the table, and exports of the image."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QCheckBox, QLineEdit

from napari_flim_mbnet.batch.report.figure import export_figure
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.io.tables import write_table
from napari_flim_mbnet.io.writers.label_files import write_saliency
from napari_flim_mbnet.project.results import ImageResult
from napari_flim_mbnet.settings.counting import CountSettings
from napari_flim_mbnet.widgets.controls.layout import folded, row, text
from napari_flim_mbnet.widgets.controls.section import Entries, show_number
from napari_flim_mbnet.widgets.controls.table import ObjectTable
from napari_flim_mbnet.widgets.session.session import Session
from napari_flim_mbnet.widgets.session.wording import result_lines
from napari_flim_mbnet.widgets.steps.base import Page
from napari_flim_mbnet.widgets.steps.regions import REGION_HINTS, RegionControls
from napari_flim_mbnet.widgets.steps.thresholds import ThresholdControls
from napari_flim_mbnet.workflows.exports import FORMATS, export_objects

_EDGES = {"count all": "count", "count top and left only": "half", "count none": "drop"}
_TABLE = "Objects"
_FIGURES = (".png", ".svg")


def _help(setting: str) -> str:
    return CountSettings.model_fields[setting].description or ""


class MeasureStep(Page):
    """Sizes and intensities, regions, shares, concentrations, tracks and figures."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.regions, self.thresholds = RegionControls(session), ThresholdControls(session)
        self.edge = self.chooser(
            lambda: self.project.set_counting(edge=_EDGES[self.edge.currentText()]),
            _help("edge"),
            list(_EDGES),
        )
        self.pixel_size = self.number(
            lambda size: self.project.set_reading(pixel_size=(size,) if size else ()),
            "A pixel's side in all images, for sizes in µm and the density.",
            "unknown",
            decimals=4,
            maximum=1000,
            singleStep=0.05,
            suffix=" µm",
        )
        self.ring = self.number(
            lambda width: self.project.set_counting(ring=int(width)),
            _help("ring"),
            "none",
            decimals=0,
            maximum=200,
            suffix=" px",
        )
        self.factor = QLineEdit(placeholderText="factor", toolTip=_help("factor"))
        self.unit = QLineEdit(placeholderText="eggs per gram", toolTip=_help("unit"))
        for field in (self.factor, self.unit):
            field.editingFinished.connect(self.slot(self._take_factor))
        self._shown_factor: tuple[float | None, str] | None = None
        self.track = QCheckBox("Track the objects over time", toolTip=_help("track"))
        self.track.clicked.connect(
            self.slot(lambda: self.project.set_counting(track=self.track.isChecked()))
        )
        self.table_button = self.button(
            "Show table",
            self.show_table,
            "A click on a row shows its object, and the other way round.",
        )
        self.export_button = self.menu(
            "Export this image", self._export_menu, "A figure, or its objects as they are now."
        )
        self.more = folded(
            "Pixel size, edges, ring, factor",
            row("pixel size", self.pixel_size),
            row("objects on the edge", self.edge),
            row("ring around each object", self.ring),
            row("count \N{MULTIPLICATION SIGN}", self.factor, "=", self.unit),
        )
        self.summary = text(style="font-weight: bold;")
        self.summary.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.workspace.viewer.dims.events.point.connect(self._show_summary)
        self.add(
            row(self.table_button, self.export_button),
            self.regions,
            self.track,
            self.thresholds,
            self.more,
            self.summary,  # what changes in height comes last, so that no control moves
            self.thresholds.rules_row,
        )

        self.thresholds.refresh()

    def hint(self) -> str:
        if not self.canvas.result:
            return "There are no objects yet. Find them first."
        if self.canvas.tool in REGION_HINTS:
            return f"{REGION_HINTS[self.canvas.tool]} Name it under Regions."
        return "All of this is optional. For the share that is positive, choose a channel's mean."

    def refresh(self) -> None:
        counting = self.project.setups["objects"].counting
        image = self.canvas.measured_image if self.canvas.image else None
        self.edge.setCurrentIndex(list(_EDGES.values()).index(counting.edge))
        show_number(self.pixel_size, image.pixel_size[1] if image and image.pixel_size else None)
        show_number(self.ring, counting.ring)
        if (counting.factor, counting.unit) != self._shown_factor:
            self._shown_factor = counting.factor, counting.unit
            self.factor.setText(f"{counting.factor:.10g}" if counting.factor else "")
            self.unit.setText(counting.unit)
        self.track.setChecked(counting.track)
        self.track.setVisible(counting.track or bool(image and "T" in image.axes))
        self._show_summary()

    def _show_summary(self, _: object = None) -> None:
        result, counting = self.canvas.result, self.project.setup.counting
        lines = result_lines(result, counting, self.canvas.time_point) if result else []
        if lines and counting.factor and self.project.setups["objects"].sample_sheet:
            lines.append("In a run, a factor in the sample sheet replaces this one.")
        self.summary.setText("\n".join(lines))
        self.summary.setVisible(bool(lines))

    def _take_factor(self) -> None:
        factor = self.factor.text().strip().replace(",", ".")
        self.project.set_counting(factor=factor or None, unit=self.unit.text().strip())

    def show_table(self) -> ObjectTable:
        window = self.workspace.viewer.window
        if _TABLE not in window.dock_widgets:
            dock = window.add_dock_widget(ObjectTable(self.session), name=_TABLE, area="bottom")
            # The panel keeps its full height.
            dock.parent().setCorner(
                Qt.Corner.BottomRightCorner, Qt.DockWidgetArea.RightDockWidgetArea
            )
        table = window.dock_widgets[_TABLE]
        table.parent().show()
        return table

    def _export_menu(self) -> Entries:
        name = self.project.current
        entries: Entries = {
            f"{title}…": partial(self.ask_to_save, title, f"{name} objects", suffix, self.export)
            for title, suffix in FORMATS.items()
        }
        if "children" in self.project.setups:
            entries["Table of children…"] = partial(
                self.ask_to_save, "Children", f"{name} children", ".csv", self.export_children
            )
        entries["Saliency map…"] = partial(
            self.ask_to_save, "Saliency map", f"{name} saliency", ".tif", self.export_saliency
        )
        return entries

    def export(self, path: str | Path) -> None:
        """A figure shows the time point and the plane that are on the screen."""
        class_names = self.project.class_names()
        view = self.canvas.geometry.view(self.workspace.viewer.dims.point)

        def write(result: ImageResult) -> None:
            labels, objects = result.analysis.labels, result.analysis.objects
            image = result.prediction.image
            if Path(path).suffix.lower() in _FIGURES:
                export_figure(labels, objects, image, path, class_names, view.t, view.z)
            else:
                export_objects(labels, objects, image, path)

        self._export_when_counted(write, path)

    def export_children(self, path: str | Path) -> None:
        def write(result: ImageResult) -> None:
            if result.other_labels is None:
                raise InputError("No children are found yet. Mark some under Find.")
            write_table(result.objects_analysis.children, Path(path))

        self._export_when_counted(write, path)

    def export_saliency(self, path: str | Path) -> None:
        def write(result: ImageResult) -> None:
            image, saliency = result.prediction.image, result.prediction.segmentation.saliency
            write_saliency(saliency, Path(path), image.pixel_size, image.z_step, image.grid_axes)

        self._export_when_counted(write, path)

    def _export_when_counted(self, write: Callable[[ImageResult], None], path: str | Path) -> None:
        def start() -> None:
            if (result := self.canvas.result) is None or not result.prediction.is_whole:
                raise InputError("The whole image is not counted. Find its objects, or use Run.")
            self.workspace.files.start(
                lambda _: write(result), lambda _: self.workspace.say(f"Saved {path}")
            )

        self.canvas.take_edits()
        self.live_count.count(then=start)
