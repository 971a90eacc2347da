"""Text, rows and folds: the plain parts of the panel."""

from collections.abc import Sequence

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox, QHBoxLayout, QLabel, QSizePolicy, QWidget
from superqt import QCollapsible, QElidingLabel


def text(words: str = "", style: str = "") -> QLabel:
    """Words that wrap, and stay text whatever they hold."""
    label = QLabel(words, wordWrap=True, textFormat=Qt.TextFormat.PlainText, styleSheet=style)
    label.setMinimumWidth(1)
    return label


def one_line(style: str = "") -> QElidingLabel:
    """Words that never change the layout. What does not fit is left out."""
    label = QElidingLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setStyleSheet(style)
    label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    return label


def heading(words: str) -> QLabel:
    return text(words, "font-weight: bold; padding-top: 6px;")


def row(*widgets: QWidget | str) -> QWidget:
    """Side by side. Words label what follows them."""
    holder = QWidget()
    layout = QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for widget in widgets:
        if isinstance(widget, str):
            layout.addWidget(QLabel(widget))
        else:
            layout.addWidget(widget, stretch=1)
    return holder


def folded(title: str, *widgets: QWidget) -> QCollapsible:
    box = QCollapsible(title)
    box.layout().setContentsMargins(0, 0, 0, 0)
    box.content().layout().setContentsMargins(4, 0, 0, 0)
    for widget in widgets:
        box.addWidget(widget)
    return box


def set_items(box: QComboBox, items: Sequence[str], current: str) -> None:
    if list(items) != [box.itemText(index) for index in range(box.count())]:
        box.clear()
        box.addItems(items)
    box.setCurrentIndex(items.index(current) if current in items else -1)
