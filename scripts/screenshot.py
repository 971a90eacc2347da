"""Make the README's picture. On Linux: xvfb-run -s "-screen 0 1400x900x24" python THIS_FILE."""

from pathlib import Path

import napari
from qtpy.QtTest import QTest

viewer = napari.Viewer()
viewer.window.resize(1366, 768)
viewer.open_sample("napari-flim-mbnet", "nuclei")
_, panel = viewer.window.add_plugin_dock_widget("napari-flim-mbnet", "Count from markers")
panel.run_button.click()
while panel.worker.busy:
    QTest.qWait(100)
viewer.reset_view()
QTest.qWait(500)
path = Path(__file__).resolve().parents[1] / "docs" / "images" / "window.png"
viewer.window.screenshot(str(path), flash=False)
