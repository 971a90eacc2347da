"""A folder with every file that the manual's examples name. Add here what a new example needs."""

import shutil
from pathlib import Path

import pandas as pd
import PIL.Image
import tifffile
from scenes import cells, stained, write_markers
from stacks.volumes import nuclei

import napari_flim_mbnet as fm
from napari_flim_mbnet.classifier.boxes import boxes_of
from napari_flim_mbnet.io.labels.boxes import box_table

IMAGE_FOLDERS = ("images", "fields", "more", "plate1/day1")
MARKER_FOLDERS = ("markers", "clicks")
MODELS = ("flim.model", "my.model", "eggs.model")
_PURPLE = [(0.5, 0.9, 0.3)]


def make_lab(lab: Path) -> None:
    """Colour fields, since grey ones take a shorter way. Their names hold a group and a well."""
    scenes = {f"control_B{number + 2:02}_1": cells(number, count=6, side=3) for number in range(5)}
    for folder in (*IMAGE_FOLDERS, *MARKER_FOLDERS, "masks", "pictures/egg", "pictures/artifact"):
        (lab / folder).mkdir(parents=True)
    boxes = []
    for number, (name, scene) in enumerate(scenes.items()):
        pixels, corners = stained(scene, _PURPLE).pixels, boxes_of(scene.truth)
        for folder in IMAGE_FOLDERS:
            tifffile.imwrite(lab / folder / f"{name}.tif", pixels)
        for folder in MARKER_FOLDERS if number < 2 else ():
            write_markers(scene.markers(), lab / folder / f"{name}.csv")
        tifffile.imwrite(lab / "masks" / f"{name}.tif", scene.truth)
        boxes.append(box_table(name, corners, ["egg"] * len(corners)))
        top, left, bottom, right = corners[0].astype(int)
        crops = {"egg": pixels[top:bottom, left:right], "artifact": pixels[:20, :20]}
        for kind, crop in crops.items() if number < 2 else ():
            PIL.Image.fromarray(crop).save(lab / "pictures" / kind / f"{kind}{number}.png")
    PIL.Image.fromarray(pixels).save(lab / "field.png")
    for name in ("boxes.csv", "more.csv"):
        pd.concat(boxes).to_csv(lab / name, index=False)

    fm.save_model(fm.learn([(pixels, scene.markers())]), lab / MODELS[0])
    for name in MODELS[1:]:
        shutil.copy(lab / MODELS[0], lab / name)

    volume = nuclei(count=5, shape=(16, 64, 64))
    tifffile.imwrite(lab / "ovule.tif", volume.image.data, imagej=True, metadata={"axes": "ZYX"})
    markers = volume.markers()
    clicks = pd.DataFrame(markers.points, columns=["axis-0", "axis-1", "axis-2"])
    clicks.assign(label=markers.labels).to_csv(lab / "ovule.csv", index_label="index")
