"""Choose a range of one measure: the objects that count, or those that are positive."""

from functools import partial

import numpy as np
from qtpy.QtWidgets import QLineEdit
from skimage.filters import threshold_otsu

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.project.results import ImageResult
from napari_flim_mbnet.settings.counting import Condition
from napari_flim_mbnet.widgets.controls.histogram import Histogram
from napari_flim_mbnet.widgets.controls.layout import row, set_items, text
from napari_flim_mbnet.widgets.controls.section import PanelSection
from napari_flim_mbnet.widgets.session.session import Session

# The starts of the columns that are offered, in their order.
_MEASURES = (
    *("area_", "volume_", "length_", "width_", "aspect_", "mean_", "ratio_", "children"),
    *("net_", "ring_", "median_", "max_", "sum_", "circularity", "solidity", "perimeter_", "score"),
)
_TWO_GROUPS = ("mean_", "ratio_", "net_", "ring_", "median_", "max_")


class ThresholdControls(PanelSection):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.column = self.chooser(self._suggest_range, "The measure to plot and to filter by.")
        self.histogram = Histogram()
        self.histogram.dragged.connect(self._show_limits)
        self.limits = [QLineEdit(placeholderText="any") for _ in range(2)]
        for field in self.limits:
            field.editingFinished.connect(self.slot(self._take_limits))
        self.keep_button = self.button(
            "Count only these", partial(self.apply, "keep"), "Exclude objects outside the range."
        )
        self.positive_button = self.button(
            "Call these positive",
            partial(self.apply, "positive"),
            "Count the share of objects in the range.",
        )
        self.rules = text()
        self.clear_button = self.button(
            "Clear", lambda: self.project.set_counting(keep=(), positive=()), "Remove these rules."
        )
        self.clear_button.setFixedWidth(60)
        self.rules_row = row(self.rules, self.clear_button)
        """The step places it, below its other controls."""
        self._plotted: ImageResult | None = None
        self.workspace.project_opened.connect(self._forget_range)
        self.add(
            row("measure", self.column),
            self.histogram,
            row("from", self.limits[0], "to", self.limits[1]),
            row(self.keep_button, self.positive_button),
            stretch=False,
        )

    def refresh(self) -> None:
        counting = self.project.setups["objects"].counting
        lines = [
            f"{title} if {' and '.join(rules)}".replace(">=", " ≥ ").replace("<=", " ≤ ")
            for title, rules in (("Counted", counting.keep), ("Positive", counting.positive))
            if rules
        ]
        self.rules.setText("\n".join(lines))
        if self.rules_row.parent():
            self.rules_row.setVisible(bool(lines))
        result = self.canvas.result
        if result and result is not self._plotted:
            self._plotted, chosen = result, self.column.currentText()
            measured = list(result.objects_analysis.measured)
            columns = [name for start in _MEASURES for name in measured if name.startswith(start)]
            if any("_um" in name for name in columns):
                columns.sort(key=lambda name: "_px" in name)
            if chosen not in columns:  # a range belongs to the measure that it was set for
                self._forget_range()
            set_items(self.column, columns, chosen if chosen in columns else columns[0])
            self.histogram.show_values(self._values())

    def _forget_range(self) -> None:
        self.column.clear()
        self.histogram.limits = [-np.inf, np.inf]
        self.histogram.show_values(np.empty(0))
        self._show_limits()

    def _values(self) -> np.ndarray:
        if (result := self.canvas.result) is None:
            raise InputError("There are no objects yet. Find them first.")
        return result.objects_analysis.measured[self.column.currentText()].to_numpy(float)

    def _suggest_range(self) -> None:
        """An intensity starts with the threshold that parts its values best."""
        values, lowest = self._values(), -np.inf
        values = values[np.isfinite(values)]
        if self.column.currentText().startswith(_TWO_GROUPS) and len(np.unique(values)) > 1:
            # Otsu's threshold lies close to the dim group, so the middle of the gap is taken.
            is_dim = values <= threshold_otsu(values)
            lowest = float(f"{(values[is_dim].max() + values[~is_dim].min()) / 2:.4g}")
        self.histogram.limits = [lowest, np.inf]
        self.histogram.show_values(values)
        self._show_limits()

    def _show_limits(self) -> None:
        for field, limit in zip(self.limits, self.histogram.limits, strict=True):
            field.setText(f"{limit:.10g}" if np.isfinite(limit) else "")

    def _take_limits(self) -> None:
        low, high = (field.text().strip().replace(",", ".") for field in self.limits)
        try:
            self.histogram.limits = [float(low or "-inf"), float(high or "inf")]
        except ValueError:
            raise InputError("The range needs numbers. Type one, or leave it empty.") from None
        self.histogram.update()

    def apply(self, rule: str) -> None:
        """Make the range this measure's condition for being kept, or for being positive."""
        self._values()
        self._take_limits()
        column, counting = self.column.currentText(), self.project.setups["objects"].counting
        others = [c for c in getattr(counting, rule) if Condition.parse(c).column != column]
        ends = zip((">=", "<="), self.histogram.limits, strict=True)
        conditions = [f"{column}{sign}{limit:.10g}" for sign, limit in ends if np.isfinite(limit)]
        self.project.set_counting(**{rule: (*others, *conditions)})
