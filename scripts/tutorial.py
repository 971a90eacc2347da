"""Do the tutorial's jobs in a real window, and save its pictures. Needs a screen, or `xvfb-run`."""

import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import napari
import PIL.Image

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))

import jobs  # noqa: E402
import specimens  # noqa: E402
from user import User  # noqa: E402


def new_user() -> User:
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    return User(viewer)


def camera(user: User):
    def picture(name: str) -> None:
        user.session.keeper.wait()
        user.wait()
        pixels = user.viewer.window.screenshot(canvas_only=False, flash=False)
        PIL.Image.fromarray(pixels[..., :3]).save(ROOT / f"docs/images/{name}.webp", quality=85)

    return picture


def main(home: Path) -> None:
    user = new_user()
    user.viewer.open_sample("napari-flim-mbnet", "nuclei")
    user.press(user.panel.find.mark.object_button)
    camera(user)("window")
    user.viewer.layers.clear()
    stool = {f"sample{seed // 4 + 1}_{seed % 4 + 1}": specimens.stool(seed) for seed in range(12)}
    jobs.eggs(user, stool, home / "stool", camera(user))
    moved = jobs.move_house(user, home / "stool", home / "moved")

    user = new_user()
    user.do(user.session.browser.open, moved)
    user.do(user.session.browser.choose, "sample2_2")
    user.go_to("Verify")
    user.press(user.panel.verify.count_button)
    for name in ("sample2_2", "sample2_3", "sample2_4"):
        user.do(user.session.browser.choose, name)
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
        patch("napari_flim_mbnet.widgets.recent.data_folder", lambda: Path(folder)),
    ):
        main(Path(folder))
