"""Do the tutorial's jobs in a real window, and save its pictures. Needs a screen, or `xvfb-run`."""

import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import napari
import PIL.Image
from napari._qt.utils import QImg2array

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))

import jobs  # noqa: E402
import specimens  # noqa: E402
from user import User  # noqa: E402


def new_user() -> User:
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    viewer.canvas.overlays.scale_bar.visible = True
    return User(viewer)


def camera(user: User):
    def picture(name: str, widget=None) -> None:
        user.workspace.autosave.wait()
        user.wait()
        shown = (widget or user.viewer.window._qt_window).grab().toImage()
        pixels = QImg2array(shown)
        PIL.Image.fromarray(pixels[..., :3]).save(ROOT / f"docs/images/{name}.webp", quality=85)

    return picture


def main(home: Path) -> None:
    user = new_user()
    jobs.foci_and_ratio(user, specimens.translocation(), home / "foci", camera(user))

    user = new_user()
    user.viewer.open_sample("napari-flim-mbnet", "nuclei")
    camera(user)("window")
    user.viewer.layers.clear()
    stool = {f"sample{seed // 4 + 1}_{seed % 4 + 1}": specimens.stool(seed) for seed in range(12)}
    jobs.eggs(user, stool, home / "stool", camera(user))
    user.press(user.panel.header.all_button)
    camera(user)("sheet", user.panel.header.contact_sheet)
    user.panel.header.contact_sheet.hide()
    moved = jobs.move_house(user, home / "stool", home / "moved")

    user = new_user()
    user.do(user.browser.open, moved)
    user.do(user.browser.show, "sample2_2")
    user.go_to("Verify")
    user.press(user.panel.verify.count_button)
    for name in ("sample2_2", "sample2_3", "sample2_4"):
        user.do(user.browser.show, name)
        for point in jobs.middles(stool[name].truth):
            user.click(point)
    user.press(user.panel.verify.compare_button)
    camera(user)("verify")

    user = new_user()
    jobs.positive_share(user, specimens.fluorescent(), home / "plate", camera(user))
    user = new_user()
    smears = {f"smear{seed + 1}": specimens.smear(seed) for seed in range(5)}
    jobs.blood(user, smears, home / "blood", camera(user))


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory(prefix="lab") as folder,
        patch("napari_flim_mbnet.project.saving.recent.data_folder", lambda: Path(folder)),
        patch("napari_flim_mbnet.widgets.session.tuning.PAUSE", 10**8),
    ):
        main(Path(folder))
