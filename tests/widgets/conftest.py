import pytest
from scenes import cells
from user import User

from napari_flim_mbnet.project.saving import recent
from napari_flim_mbnet.widgets.session import session, tuning


@pytest.fixture
def window(make_napari_viewer, tmp_path, monkeypatch, caplog):
    """Opens a window of a laptop's size, and returns its user."""
    monkeypatch.setattr(recent, "data_folder", lambda: tmp_path / "app data")
    monkeypatch.setattr(session, "warm_up", lambda: None)
    monkeypatch.setattr(tuning, "PAUSE", 10**8)  # or a slow machine would tune mid-test
    users = []

    def window(entry="Count from markers"):
        viewer = make_napari_viewer(show=True)
        viewer.window.resize(1366, 768)
        # Mesa 22's software renderer crashes on a scene of one visual, once others were deleted.
        viewer.canvas.overlays.scale_bar.visible = True
        users.append(User(viewer, entry))
        users[-1].wait()
        return users[-1]

    yield window
    for user in users:
        user.wait()
        user.workspace.autosave.wait()
    unexpected = caplog.get_records("setup") + caplog.get_records("call")
    assert not [record for record in unexpected if record.levelname == "ERROR"]


@pytest.fixture
def user(window):
    return window()


@pytest.fixture
def counted(user):
    """A user who has marked twelve cells in the layer `a`."""
    user.viewer.add_image(cells().pixels, name="a")
    assert user.mark(cells().markers()) == "12 objects"
    return user
