"""Tables, and the one of the current image's objects, which is linked to the image both ways."""

from typing import Any

import numpy as np
import pandas as pd
from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt
from qtpy.QtWidgets import QTableView

from napari_flim_mbnet.project.results import ImageResult
from napari_flim_mbnet.widgets.controls.section import PanelSection
from napari_flim_mbnet.widgets.session.session import Session

_FIRST = ("label", "class", "region", "positive", "t", "track", "children")
_LAST = ("y", "x", "z", "ymin", "xmin", "zmin", "ymax", "xmax", "zmax", "at_frame")


class _Rows(QAbstractTableModel):
    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.frame = pd.DataFrame()

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.frame)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return self.frame.shape[1]

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        value = self.frame.iat[index.row(), index.column()]
        return f"{value:.5g}" if isinstance(value, float) else str(value)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        across = orientation == Qt.Orientation.Horizontal and role == Qt.ItemDataRole.DisplayRole
        return self.frame.columns[section] if across and section < self.frame.shape[1] else None

    def show(self, frame: pd.DataFrame) -> None:
        self.beginResetModel()
        self.frame = frame.reset_index(drop=True)
        self.endResetModel()

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        if 0 <= column < self.frame.shape[1]:
            rising = order == Qt.SortOrder.AscendingOrder
            self.show(self.frame.sort_values(self.frame.columns[column], ascending=rising))


class Table(QTableView):
    """A data frame that sorts at a click on its header."""

    def __init__(self) -> None:
        super().__init__()
        self._rows = _Rows(self)
        self.setModel(self._rows)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.horizontalHeader().setResizeContentsPrecision(20)
        self.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)

    @property
    def frame(self) -> pd.DataFrame:
        """In the order shown."""
        return self._rows.frame

    @property
    def chosen(self) -> pd.Series | None:
        index = self.currentIndex()
        return self.frame.iloc[index.row()] if index.isValid() else None

    def show_frame(self, frame: pd.DataFrame) -> None:
        renamed, header = list(frame) != list(self.frame), self.horizontalHeader()
        self._rows.show(frame)
        self._rows.sort(header.sortIndicatorSection(), header.sortIndicatorOrder())
        if renamed:
            self.resizeColumnsToContents()


class ObjectTable(PanelSection):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.table, self._following = Table(), False
        self._shown: ImageResult | None = None
        self.table.selectionModel().currentRowChanged.connect(self.slot(self._show_object))
        self.canvas.object_picked.connect(self._show_row)
        self.add(self.table, stretch=False)

    def refresh(self) -> None:
        if (result := self.canvas.result) is not self._shown:
            self._shown, objects = result, result.analysis.objects if result else pd.DataFrame()
            columns = sorted(objects, key=lambda name: (name not in _FIRST) + (name in _LAST))
            self.table.show_frame(objects[columns])

    def _show_object(self) -> None:
        if (chosen := self.table.chosen) is not None:
            t = chosen.get("t", 0)
            low = np.array([t, chosen.get("zmin", 0), chosen["ymin"], chosen["xmin"]])
            high = np.array([t + 1, chosen.get("zmax", 1), chosen["ymax"], chosen["xmax"]])
            self.canvas.point_out(low, high, move=not self._following)

    def _show_row(self, label: int) -> None:
        if label and len(rows := np.flatnonzero(self.table.frame.get("label", 0) == label)):
            self._following = True
            self.table.selectRow(int(rows[0]))
            self._following = False
