import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import settings

if "PYTEST_XDIST_WORKER" in os.environ:  # the other worker has the other core
    os.environ.update(
        dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "LP_NUM_THREADS"), "1")
    )

settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of real images, which is no part of the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real images in ../shared/data are absent")
    return folder


@pytest.fixture(scope="session")
def screen():
    """A screen with OpenGL. On Linux it is a virtual one of the tests' own."""
    if sys.platform == "linux" and shutil.which("Xvfb"):
        from pyvirtualdisplay import Display

        # It must outlive Qt, so it is left to end by itself when its last client has gone.
        Display(size=(1400, 900), extra_args=["-terminate"]).start()
        os.environ["QT_QPA_PLATFORM"] = "xcb"
    elif sys.platform == "linux" and not os.environ.get("DISPLAY"):
        pytest.skip("a window needs a screen: install xvfb")


@pytest.fixture(scope="session")
def qapp_args(screen):
    """pytest-qt asks for this before it starts Qt, so every test with a window gets the screen."""
    return ["napari"]
