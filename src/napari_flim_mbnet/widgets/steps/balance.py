"""One slider that trades missed objects for false ones."""

from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QSlider

from napari_flim_mbnet.widgets.controls.layout import row
from napari_flim_mbnet.widgets.controls.section import PanelSection
from napari_flim_mbnet.widgets.session.session import Session

_REST = 120  # milliseconds that the slider must rest before the count follows


class Balance(PanelSection):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.slider = QSlider(Qt.Orientation.Horizontal, minimum=1, maximum=99)
        self.slider.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # keys stay with the thumbnails
        self._timer = QTimer(self, singleShot=True, interval=_REST)
        self._timer.timeout.connect(self.slot(self._take))
        self.slider.valueChanged.connect(lambda _: self._timer.start())
        self._row = row("miss fewer", self.slider, "fewer false")
        self.add(self._row, stretch=False)

    def _take(self) -> None:
        self.project.set_threshold(self.slider.value() / 100)

    def refresh(self) -> None:
        finder = self.project.setup.default_finder
        self._row.setVisible(finder is not None)
        if finder and not (self._timer.isActive() or self.slider.isSliderDown()):
            self.slider.setToolTip(f"An object needs a score of {finder.threshold:.0%}.")
            self.slider.blockSignals(True)
            self.slider.setValue(round(100 * finder.threshold))
            self.slider.blockSignals(False)
