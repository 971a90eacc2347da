"""A user of the window, who presses buttons and clicks on the image with Qt's mouse events."""

import time

import numpy as np
from qtpy.QtCore import QEvent, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

LEFT, NONE = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton
PLAIN = Qt.KeyboardModifier.NoModifier


class User:
    """Each action waits for its jobs, and returns what the panel then says: see `status`."""

    def __init__(self, viewer, entry="Count from markers"):
        self.viewer = viewer
        _, self.panel = viewer.window.add_plugin_dock_widget("napari-flim-mbnet", entry)
        self.workspace, self.canvas = self.panel.workspace, self.panel.canvas
        self.browser = self.panel.browser

    @property
    def project(self):
        return self.workspace.project

    @property
    def status(self):
        """The count, its details and the message, joined by full stops."""
        labels = (self.panel.header.count, self.panel.header.details, self.panel.footer.message)
        return ". ".join(filter(None, (label.text() for label in labels)))

    def wait(self):
        deadline, idle = time.monotonic() + 300, 0
        while idle < 2:
            QApplication.processEvents()
            idle = 0 if any(worker.busy for worker in self.workspace.workers) else idle + 1
            assert time.monotonic() < deadline, "a job never ended"
            time.sleep(0.004 if idle else 0.02)
        return self.status

    def press(self, button):
        self.wait()
        button.click()
        return self.wait()

    def do(self, action, *arguments):
        """What a menu entry does, once its dialog has given these arguments."""
        self.workspace.say("")
        self.workspace.attempt(lambda: action(*arguments))
        return self.wait()

    def pick(self, menu_button, start):
        """Choose the entry of a button's menu whose title starts so."""
        menu = menu_button.menu()
        menu.aboutToShow.emit()
        (entry,) = (action for action in menu.actions() if action.text().startswith(start))
        entry.trigger()
        return self.wait()

    def choose(self, box, text):
        box.setCurrentIndex(box.findText(text))
        assert box.currentIndex() >= 0, f"{text} is not offered"
        box.activated.emit(box.currentIndex())
        return self.wait()

    def type(self, field, text):
        field.selectAll()
        QTest.keyClicks(field, text)
        return self.key(Qt.Key.Key_Return, field)

    def go_to(self, step):
        return self.press(self.panel.tabs[step])

    @property
    def _screen(self):
        return self.viewer.window._qt_viewer.canvas.native

    def _mouse(self, kind, pixel, button, held, keys=PLAIN):
        world = self.canvas.geometry.world(np.array([0, 0, *pixel], float))
        camera = self.viewer.scene.camera
        y, x = np.subtract(world[-2:], camera.center[-2:]) * camera.zoom
        at = QPointF(round(self._screen.width() / 2 + x), round(self._screen.height() / 2 + y))
        QApplication.sendEvent(self._screen, QMouseEvent(kind, at, at, button, held, keys))

    def drag(self, *pixels, wait=True, keys=PLAIN):
        """Press at the first (row, column) of the image, and let go at the last."""
        self._mouse(QEvent.Type.MouseButtonPress, pixels[0], LEFT, LEFT, keys)
        for pixel in pixels[1:]:
            self._mouse(QEvent.Type.MouseMove, pixel, NONE, LEFT)
            QTest.qWait(25)  # napari drops moves that come faster
        self._mouse(QEvent.Type.MouseButtonRelease, pixels[-1], LEFT, NONE, keys)
        return self.wait() if wait else None

    click = drag

    def key(self, key, widget=None, modifiers=PLAIN):
        QTest.keyClick(widget or self._screen, key, modifiers)
        return self.wait()

    def mark(self, markers):
        """Click each marker. Points with a plane need the sliders to be there already."""
        page = self.panel.find.mark
        self.wait()
        for point, label in zip(markers.points, markers.labels, strict=True):
            button = page.background_button if label == "background" else page.object_button
            if not button.isChecked():
                button.click()
            self.click(point[-2:], wait=False)
        return self.wait()

    def layer(self, role):
        return self.viewer.layers[f"{self.project.current} {role}"]
