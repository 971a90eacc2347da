"""A user of the window, who presses buttons and clicks on the image with Qt's mouse events."""

import time

import numpy as np
from qtpy.QtCore import QEvent, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

LEFT, NONE = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton


class User:
    def __init__(self, viewer, entry="Count from markers"):
        self.viewer = viewer
        _, self.panel = viewer.window.add_plugin_dock_widget("napari-flim-mbnet", entry)
        self.session = self.panel.session

    def wait(self):
        """Until every job is done. Returns the status line."""
        deadline, idle = time.monotonic() + 300, 0
        while idle < 2:
            QApplication.processEvents()
            idle = 0 if any(worker.busy for worker in self.session.workers) else idle + 1
            assert time.monotonic() < deadline, "a job never ended"
            time.sleep(0.004)
        return self.panel.status.text()

    def press(self, button):
        self.wait()
        button.click()
        return self.wait()

    def do(self, action, *arguments):
        """What a menu entry does, once its dialog has given these arguments."""
        self.session.attempt(lambda: action(*arguments))
        return self.wait()

    def choose(self, box, text):
        box.setCurrentIndex(box.findText(text))
        box.activated.emit(box.currentIndex())
        return self.wait()

    def go_to(self, step):
        return self.press(self.panel.tabs[step])

    @property
    def _screen(self):
        return self.viewer.window._qt_viewer.canvas.native

    def _mouse(self, kind, pixel, button, held):
        picture, camera = self.session.stage.picture, self.viewer.scene.camera
        world = picture.layer.data_to_world(np.pad(np.array(pixel, float), (picture.ndim - 2, 0)))
        y, x = np.subtract(world[-2:], camera.center[-2:]) * camera.zoom
        at = QPointF(round(self._screen.width() / 2 + x), round(self._screen.height() / 2 + y))
        event = QMouseEvent(kind, at, at, button, held, Qt.KeyboardModifier.NoModifier)
        QApplication.sendEvent(self._screen, event)

    def drag(self, *pixels, wait=True):
        """Press at the first (row, column) of the image, and let go at the last."""
        self._mouse(QEvent.Type.MouseButtonPress, pixels[0], LEFT, LEFT)
        for pixel in pixels[1:]:
            self._mouse(QEvent.Type.MouseMove, pixel, NONE, LEFT)
            QTest.qWait(25)  # napari drops moves that come faster
        self._mouse(QEvent.Type.MouseButtonRelease, pixels[-1], LEFT, NONE)
        return self.wait() if wait else None

    click = drag

    def key(self, key, widget=None):
        QTest.keyClick(widget or self._screen, key)
        return self.wait()

    def mark(self, markers):
        """Click each marker. Points with a plane need the sliders to be there already."""
        way = self.panel.find.mark
        self.wait()
        for point, label in zip(markers.points, markers.labels, strict=True):
            button = way.background_button if label == "background" else way.object_button
            if not button.isChecked():
                button.click()
            self.click(point[-2:], wait=False)
        return self.wait()

    def layer(self, role):
        return self.viewer.layers[f"{self.session.sheet.name} {role}"]
