"""Reading images and masks."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np
from pydantic import ValidationError

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image, check_size
from napari_flim_mbnet.io.readers.contents import Contents, Scene
from napari_flim_mbnet.io.readers.file_arrays import Paletted
from napari_flim_mbnet.io.reading import reading
from napari_flim_mbnet.settings.images import ImageSettings

_READERS = {
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".bmp"), "pictures"),
    **dict.fromkeys((".tif", ".tiff", ".btf", ".tf2", ".tf8", ".lsm"), "tiff"),
    **dict.fromkeys((".svs", ".ndpi", ".scn", ".bif", ".qptiff"), "tiff"),
    ".zarr": "ome_zarr",
    ".czi": "czi",
    ".nd2": "nd2",
    ".lif": "lif",
}
_OPTIONAL = {"czi": "pylibCZIrw", "nd2": "nd2", "lif": "liffile"}
IMAGE_SUFFIXES = tuple(_READERS)
_AT_ONCE = 64 * 2**20  # bytes; a larger image is read window by window


@dataclass(frozen=True)
class ImageFile:
    """One scene of a file, and how to read it. It is small, and can be sent to a worker."""

    path: Path
    scene: int = 0
    """From 0."""
    settings: ImageSettings = ImageSettings()  # noqa: RUF009 (it is frozen)

    def read(self) -> Image:
        """Open it. The pixels of a large image stay unread."""
        given = self.settings
        found = self._contents("an image")
        axes = given.axes or _known_axes(found)
        if found.palette is not None:
            data, *levels = (Paletted(d, found.palette) for d in (found.data, *found.levels))
            found = replace(found, data=data, levels=tuple(levels))
            axes += "S" * (0 < len(axes) == data.ndim - 1)
        image = Image(
            found.data,
            axes,
            self.name,
            found.channel_names,
            found.pixel_size,
            found.z_step,
            levels=found.levels,
        )
        if image.data.size * image.data.dtype.itemsize <= _AT_ONCE:
            image = replace(image, data=np.asarray(image.data))
        return image.overridden(given)

    def fingerprint(self) -> str:
        """Text that changes when the file, the scene or the settings do. No pixel is read."""
        digest = hashlib.sha256(f"{self.scene} {self.settings.model_dump_json()}".encode())
        inside = sorted(Path(top, name) for top, _, names in os.walk(self.path) for name in names)
        for path in inside or [self.path]:
            if path.is_file() and path.name != ".DS_Store":
                status = path.stat()
                place = path.relative_to(self.path).as_posix()
                digest.update(f"{place!a} {status.st_size} {status.st_mtime_ns}".encode())
        return digest.hexdigest()[:32]

    @property
    def name(self) -> str:
        """For messages."""
        return f"{self.path}, scene {self.scene + 1}" if self.scene else str(self.path)

    def _contents(self, what: str) -> Contents:
        with reading(self.path, what, folder=is_zarr(self.path)):
            return _reader(self.path).read(self.path, self.scene)


def is_zarr(path: Path) -> bool:
    marks = (os.path.exists(path / name) for name in ("zarr.json", ".zgroup"))  # noqa: PTH110
    return path.suffix.lower() == ".zarr" or any(marks)


def _reader(path: Path) -> ModuleType:
    name = "ome_zarr" if path.is_dir() else _READERS.get(path.suffix.lower(), "pictures")
    try:
        return import_module(f"napari_flim_mbnet.io.readers.{name}")
    except ImportError as error:
        if name not in _OPTIONAL:
            raise
        raise InputError(
            f"{path} is a {name.upper()} file, but the reader for those is missing ({error}). "
            f"Install it: pip install {_OPTIONAL[name]}"
        ) from error


def _known_axes(found: Contents) -> str:
    """The file's axes, or none if it does not say what one of them is."""
    long = {axis for axis, size in zip(found.axes, found.data.shape, strict=True) if size != 1}
    return found.axes if long <= set("TZCYXS") else ""


def list_scenes(path: Path) -> list[Scene]:
    """The scenes of a file, of which there is at least one."""
    with reading(path, "an image", folder=is_zarr(path)):
        if not (scenes := _reader(path).scenes(path)):
            raise ValueError("it holds no picture")
        return scenes


def choose_scenes(path: Path, scenes: Sequence[Scene], wanted: Sequence[int | str]) -> list[int]:
    """The places from 0 of some scenes, which are given by name or by number from 1."""
    names = [scene.name for scene in scenes]
    known = {name.casefold(): index for index, name in reversed(list(enumerate(names))) if name}
    known |= {str(index + 1): index for index in range(len(names))}
    for scene in wanted:
        if str(scene).casefold() not in known:
            listed = ", ".join(f"{i + 1} {name}".strip() for i, name in enumerate(names[:20]))
            raise InputError(
                f"{path} has no scene {scene}. Choose among its {len(names)}, by name or by "
                f"number: {listed}."
            )
    return sorted({known[str(scene).casefold()] for scene in wanted})


def read_image(
    path: str | Path,
    axes: str = "",
    *,
    scene: int | str | None = None,
    channels: Sequence[int | str] = (),
    channel_names: Sequence[str] = (),
    pixel_size: float | tuple[float, float] | None = None,
    z_step: float | None = None,
) -> Image:
    """Open an image at its full bit depth. The other arguments override what the file says.

    A scene or a channel is given by name, or by number from 1. The first scene is the default.
    """
    path = Path(path)
    try:
        settings = ImageSettings(
            channels=tuple(map(str, channels)),
            channel_names=tuple(channel_names),
            pixel_size=() if pixel_size is None else tuple(np.ravel(pixel_size).tolist()),
            z_step=z_step,
        ).model_copy(update={"axes": axes})
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path}: {first['loc'][0]} is wrong. {first['msg']}.") from error
    (place,) = [0] if scene is None else choose_scenes(path, list_scenes(path), [scene])
    return ImageFile(path, place, settings).read()


def open_labels(path: str | Path) -> Image:
    """A label image, with its axes and pixel size, still unread. Of a palette, the indices count.

    Pages that the file does not explain are planes.
    """
    path = Path(path)
    found = ImageFile(path)._contents("a label image")
    if found.lossy:
        raise InputError(f"{path} is a JPEG, which blurs labels. Use PNG or TIFF.")
    axes = _known_axes(found)
    if not axes:
        unknown = [i for i, a in enumerate(found.axes) if a != "S" and found.data.shape[i] != 1]
        letters = dict(zip(unknown[::-1], "XYZT", strict=False))
        axes = "".join(letters.get(index, axis) for index, axis in enumerate(found.axes))
    return Image(found.data, axes, str(path), (), found.pixel_size, found.z_step, (), found.levels)


def read_labels(path: str | Path) -> np.ndarray:
    """Read a mask or label image as (T,)(Z,)Y,X whole numbers."""
    image = open_labels(path)
    check_size(image.name, *image.grid)
    data, axes = np.asarray(image.data), image.axes
    order = [axes.index(axis) for axis in image.grid_axes]
    data = np.moveaxis(data, order, range(len(order))).reshape(*image.grid, -1)
    values = data[..., :3] if image.length("S") > 2 else data[..., : image.length("C")]
    labels = data[..., 0]
    whole = data.dtype.kind != "f" or ((labels % 1 == 0) & (labels < 2**53)).all()
    if (values[..., 1:] != labels[..., None]).any() or not whole or labels.min() < 0:
        raise InputError(
            f"{path} has colours, fractions or negative values, but a label image is expected. "
            "Save it as one channel of whole numbers, with 0 where nothing is labelled."
        )
    return labels.astype(np.int64) if data.dtype.kind in "fb" else labels
