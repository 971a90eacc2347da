"""The third step: regions, rules, the table, and exports of the current image."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox, QDoubleSpinBox, QLineEdit
from skimage.filters import threshold_otsu

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.settings.counting import Condition, CountSettings
from napari_flim_mbnet.widgets.controls.base import row, set_items, text
from napari_flim_mbnet.widgets.controls.histogram import Histogram
from napari_flim_mbnet.widgets.controls.table import ObjectTable
from napari_flim_mbnet.widgets.session import Session
from napari_flim_mbnet.widgets.steps.base import Step
from napari_flim_mbnet.widgets.steps.reading import change_reading
from napari_flim_mbnet.widgets.wording import tally_lines
from napari_flim_mbnet.workflows.exports import FORMATS, export_objects

_EDGES = {"count all": "count", "count top and left only": "half", "count none": "drop"}
_MEASURES = ("area_", "volume_", "length_", "width_", "aspect_", "mean_", "score")
_TABLE = "Objects"


class MeasureStep(Step):
    """Sizes and intensities, regions, filters, and the share that is positive."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.summary = text(style="font-weight: bold;")
        self.edge: QComboBox = self.chooser(
            lambda: self._rule(edge=_EDGES[self.edge.currentText()]),
            CountSettings.model_fields["edge"].description or "",
            list(_EDGES),
        )
        self.pixel_size = QDoubleSpinBox(
            decimals=4,
            maximum=1000,
            singleStep=0.05,
            suffix=" µm",
            specialValueText="unknown",
            keyboardTracking=False,
            toolTip="A pixel's side, for sizes in µm and the density.",
        )
        self.pixel_size.editingFinished.connect(self.slot(self._take_pixel_size))
        self.column: QComboBox = self.chooser(
            self._choose_column, "The measure to plot and filter by."
        )
        self.histogram = Histogram()
        self.histogram.dragged.connect(self._show_limits)
        self.limits = [QLineEdit(placeholderText="any") for _ in range(2)]
        for field in self.limits:
            field.editingFinished.connect(self.slot(self._take_limits))
        self.keep_button = self.button(
            "Count only these",
            partial(self.apply, "keep"),
            "Leave out the objects outside the range.",
        )
        self.positive_button = self.button(
            "Call these positive",
            partial(self.apply, "positive"),
            "Count the share of objects in the range.",
        )
        self.rules = text()
        self.clear_button = self.button(
            "Clear", lambda: self._rule(keep=(), positive=()), "Remove these rules."
        )
        self.clear_button.setFixedWidth(60)
        self._rules_row = row(self.rules, self.clear_button)
        self.table_button = self.button(
            "Show table",
            self.show_table,
            "A click on a row shows its object, and the other way round.",
        )
        self._plotted: Any = None
        self.add(
            row(
                "region",
                self.tool(
                    "Rectangle", "rectangle", "Drag a rectangle. Only objects inside regions count."
                ),
                self.tool(
                    "Freehand", "lasso", "Drag around a region. Only objects inside regions count."
                ),
                self.button("Clear", self.clear_regions, "Count the whole image again."),
            ),
            row("objects on the edge", self.edge),
            row("pixel size of all images", self.pixel_size),
            row("measure", self.column),
            self.histogram,
            row("from", self.limits[0], "to", self.limits[1]),
            row(self.keep_button, self.positive_button),
            row(
                self.table_button,
                self.menu("Export this image", self._exports, "Its objects, as they are now."),
            ),
            self.summary,  # what changes in height comes last, so that no button moves
            self._rules_row,
        )

    def hint(self) -> str:
        if not self.session.outcome:
            return "There are no objects yet. Find them first."
        if self.session.tool:
            return "Drag on the image. Press the button again when you are done."
        return "All of this is optional. For the share that is positive, choose a channel's mean."

    def refresh(self) -> None:
        session, counting, outcome = self.session, self.session.setup.counting, self.session.outcome
        self.summary.setText(tally_lines(outcome) if outcome else "")
        self.summary.setVisible(bool(self.summary.text()))
        self.edge.setCurrentIndex(list(_EDGES.values()).index(counting.edge))
        if session.canvas and not self.pixel_size.hasFocus():
            self.pixel_size.setValue((session.canvas.stage.picture.image.pixel_size or (0, 0))[1])
        rules = (("Counted", counting.keep), ("Positive", counting.positive))
        self.rules.setText(
            "\n".join(
                f"{title} if {' and '.join(own)}".replace(">=", " ≥ ").replace("<=", " ≤ ")
                for title, own in rules
                if own
            )
        )
        self._rules_row.setVisible(bool(self.rules.text()))
        if outcome and outcome is not self._plotted:
            self._plotted, now = outcome, self.column.currentText()
            columns = [
                name for start in _MEASURES for name in outcome.measured if name.startswith(start)
            ]
            columns.sort(
                key=lambda name: "_px" in name and any("_um" in own for own in outcome.measured)
            )
            set_items(self.column, columns, now if now in columns else columns[0])
            self.histogram.show_values(self._values())

    def _values(self) -> np.ndarray:
        if (outcome := self.session.outcome) is None:
            raise InputError("There are no objects yet. Find them first.")
        return outcome.measured[self.column.currentText()].to_numpy(float)

    def _choose_column(self) -> None:
        """An intensity starts with the threshold that parts its values best."""
        values = self._values()
        bright = self.column.currentText().startswith("mean_") and len(np.unique(values)) > 1
        lowest = -np.inf
        if bright:  # Otsu's threshold hugs the dim group, so the middle of the gap is taken
            dim = values <= threshold_otsu(values)
            lowest = float(f"{(values[dim].max() + values[~dim].min()) / 2:.4g}")
        self.histogram.limits = [lowest, np.inf]
        self.histogram.show_values(values)
        self._show_limits()

    def _show_limits(self) -> None:
        for field, limit in zip(self.limits, self.histogram.limits, strict=True):
            field.setText(f"{limit:.10g}" if np.isfinite(limit) else "")

    def _take_limits(self) -> None:
        typed = [field.text().strip().replace(",", ".") for field in self.limits]
        try:
            self.histogram.limits = [float(typed[0] or "-inf"), float(typed[1] or "inf")]
        except ValueError:
            raise InputError(
                "The range needs numbers. Type one, or leave that end empty."
            ) from None
        self.histogram.update()

    def apply(self, rule: str) -> None:
        """Make the range this measure's condition for being kept, or positive."""
        self._values()
        self._take_limits()
        column, before = self.column.currentText(), getattr(self.session.setup.counting, rule)
        ends = zip((">=", "<="), self.histogram.limits, strict=True)
        own = [f"{column}{sign}{limit:.10g}" for sign, limit in ends if np.isfinite(limit)]
        self._rule(**{rule: (*(c for c in before if Condition.parse(c).column != column), *own)})

    def _rule(self, **changes: Any) -> None:
        counting = CountSettings.preset(**dict(self.session.setup.counting) | changes)
        self.session.configure(counting=counting)

    def _take_pixel_size(self) -> None:
        size, image = self.pixel_size.value(), self.session.shown().stage.picture.image
        if size != round((image.pixel_size or (0, 0))[1], self.pixel_size.decimals()):
            change_reading(self.session, pixel_size=(size,) if size else ())

    def clear_regions(self) -> None:
        canvas = self.session.shown()
        self.session.amend(canvas.sheet, regions=())
        canvas.show_notes()

    def show_table(self) -> ObjectTable:
        window = self.session.viewer.window
        if _TABLE not in window.dock_widgets:
            dock = window.add_dock_widget(ObjectTable(self.session), name=_TABLE, area="bottom")
            # The panel keeps its full height.
            dock.parent().setCorner(
                Qt.Corner.BottomRightCorner, Qt.DockWidgetArea.RightDockWidgetArea
            )
        table = window.dock_widgets[_TABLE]
        table.parent().show()
        return table

    def _exports(self) -> dict[str, Callable[[], None]]:
        name = f"{self.session.work.current} objects"
        return {
            f"{title}…": partial(self.ask_to_save, title, name, suffix, self.export)
            for title, suffix in FORMATS.items()
        }

    def export(self, path: str | Path) -> None:
        session = self.session
        canvas = session.shown()

        def write() -> None:
            if (outcome := canvas.results.outcome) is None or not outcome.found.whole:
                raise InputError("The whole image is not counted. Find its objects, or use Run.")
            image = canvas.stage.picture.image
            session.files.start(
                lambda _: export_objects(outcome.labels, outcome.objects, image, path),
                lambda _: session.say(f"Saved {path}"),
            )

        canvas.take_edits()
        session.recount.count(then=write)
