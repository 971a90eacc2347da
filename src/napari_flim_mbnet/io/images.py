"""Opening an image file of any format."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from napari_flim_mbnet.core.errors import InputError, warn
from napari_flim_mbnet.core.image import Image, check_size
from napari_flim_mbnet.io.formats import is_zarr, reader_for
from napari_flim_mbnet.io.readers.contents import Contents, Scene
from napari_flim_mbnet.io.readers.file_arrays import BrightestColour, Paletted
from napari_flim_mbnet.io.readers.joined import Part, join
from napari_flim_mbnet.io.readers.plate_files import with_plate_metadata
from napari_flim_mbnet.io.reading import reading
from napari_flim_mbnet.settings.images import ImageSettings

_AT_ONCE = 64 * 2**20  # bytes; a larger image is read window by window


@dataclass(frozen=True)
class ImageFile:
    """One scene of a file or of a set of files, and how to read it.

    It is small, and can be sent to a worker.
    """

    path: Path
    """Of a set of files, the first."""
    scene: int = 0
    """From 0."""
    settings: ImageSettings = ImageSettings()  # noqa: RUF009 (it is frozen)
    parts: tuple[Part, ...] = ()
    """The files of an image that has one for each channel, plane or time point."""
    files: tuple[Path, ...] = field(default=(), compare=False)
    """As `Scene.files`."""
    well: str = field(default="", compare=False)
    """Such as B04, where the file or an instrument's way of naming states it."""
    problem: str = field(default="", compare=False)
    """Why it cannot be read, if that was found while it was listed."""

    def read(self, lazily: bool = False) -> Image:
        """Open it. The pixels of a large image stay unread, and `lazily` those of any."""
        if self.problem:
            raise InputError(self.problem)
        if self.parts:
            found = join(self.parts, partial(self._open, axes=self.settings.axes), self.name)
        else:
            found = self._open(self.path, self.settings.axes)
        stated = found.metadata
        image = Image(
            found.data,
            found.axes,
            self.name,
            stated.channel_names,
            stated.pixel_size,
            stated.z_step,
            levels=found.levels,
            frame_interval=stated.frame_interval,
            warnings=found.warnings,
            pixel_size_from_file=True,
            orientation=stated.orientation,
        )
        if not lazily and image.data.size * image.data.dtype.itemsize <= _AT_ONCE:
            image = replace(image, data=np.asarray(image.data))
        return image.overridden(_without_aliases(self.settings, found))

    @property
    def paths(self) -> tuple[Path, ...]:
        """All files, or Zarr folders, that it is made of."""
        return tuple(part.path for part in self.parts) or self.files or (self.path,)

    def fingerprint(self) -> str:
        """Text that changes when a file, the scene or the settings do. No pixel is read."""
        digest = hashlib.sha256(f"{self.scene} {self.settings.model_dump_json()}".encode())
        for path in self.paths:
            inside = sorted(Path(top, name) for top, _, names in os.walk(path) for name in names)
            for file in inside or [path]:
                if file.name != ".DS_Store":
                    with suppress(OSError):  # reading it will name the cause
                        status, place = file.stat(), file.relative_to(path).as_posix()
                        digest.update(f"{place!a} {status.st_size} {status.st_mtime_ns}".encode())
        return digest.hexdigest()[:32]

    @property
    def name(self) -> str:
        """For messages."""
        name = f"{self.path} (with {len(self.parts) - 1} more files)" if self.parts else self.path
        return f"{name}, scene {self.scene + 1}" if self.scene else str(name)

    def _open(self, path: Path, axes: str) -> Contents:
        """One file's pixels as intensities or colours. Its axes are empty if they are unknown."""
        if self.files and is_zarr(path):
            found = _contents(self.files[0], 0, "an image")
        else:
            found = _contents(path, self.scene, "an image")
        axes = axes.upper() or _known_axes(found)
        arrays = [found.data, *found.levels]
        if found.palette is not None:
            arrays = [Paletted(array, found.palette) for array in arrays]
            axes += "S" * (0 < len(axes) == arrays[0].ndim - 1)
        sizes = dict(zip(axes, arrays[0].shape, strict=False))
        if sizes.get("C", 1) > 1 and sizes.get("S", 1) > 1:  # channels from a colour camera
            arrays = [BrightestColour(array, axes.index("S")) for array in arrays]
        metadata = with_plate_metadata(path, found.metadata)
        return Contents(arrays[0], axes, metadata, tuple(arrays[1:]), warnings=found.warnings)


def _contents(path: Path, scene: int, what: str) -> Contents:
    with reading(path, what, folder=is_zarr(path)):
        return reader_for(path).read(path, scene)


def _known_axes(found: Contents) -> str:
    """The file's axes, or none if it does not say what one of them is."""
    long = {axis for axis, size in zip(found.axes, found.data.shape, strict=True) if size != 1}
    return found.axes if long <= set("TZCYXS") else ""


def _without_aliases(settings: ImageSettings, found: Contents) -> ImageSettings:
    """The settings, with its number for each channel that is chosen by a second name."""
    names = {name.casefold() for name in settings.channel_names or found.metadata.channel_names}
    aliases = [alias.casefold() for alias in found.metadata.channel_aliases]
    numbers = {a: str(i + 1) for i, a in enumerate(aliases) if aliases.count(a) == 1}
    channels = tuple(
        channel if channel.casefold() in names else numbers.get(channel.casefold(), channel)
        for channel in settings.channels
    )
    return settings.model_copy(update={"channels": channels})


def list_scenes(path: Path) -> list[Scene]:
    """The scenes of a file, of which there is at least one."""
    with reading(path, "an image", folder=is_zarr(path)):
        if not (scenes := reader_for(path).scenes(path)):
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
    frame_interval: float | None = None,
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
            frame_interval=frame_interval,
        ).model_copy(update={"axes": axes})
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path}: {first['loc'][0]} is wrong. {first['msg']}.") from error
    (place,) = [0] if scene is None else choose_scenes(path, list_scenes(path), [scene])
    return ImageFile(path, place, settings).read()


def warn_of_mixed_pixel_sizes(images: Sequence[Image]) -> None:
    """Training images are brought to one pixel size, and no model is there yet to check them."""
    stated = [(image.pixel_size[1], image.name) for image in images if image.pixel_size]
    for size, name in stated[1:]:
        if not np.isclose(size, stated[0][0], rtol=0.05):
            warn(
                f"{name} has pixels of {size:g} µm, and is resampled to the {stated[0][0]:g} µm of "
                f"{stated[0][1]}. If one of these sizes is wrong, give the right one."
            )
            return


def open_labels(path: str | Path) -> Image:
    """A label image, with its axes and pixel size, still unread. Of a palette, the indices count.

    Pages that the file does not explain are planes.
    """
    path = Path(path)
    found = _contents(path, 0, "a label image")
    if found.lossy:
        raise InputError(f"{path} is a JPEG, which blurs labels. Use PNG or TIFF.")
    axes = _known_axes(found)
    if not axes:
        unknown = [i for i, a in enumerate(found.axes) if a != "S" and found.data.shape[i] != 1]
        letters = dict(zip(unknown[::-1], "XYZT", strict=False))
        axes = "".join(letters.get(index, axis) for index, axis in enumerate(found.axes))
    size, step = found.metadata.pixel_size, found.metadata.z_step
    return Image(found.data, axes, str(path), (), size, step, levels=found.levels)


def read_label_samples(path: str | Path) -> np.ndarray:
    """A label image as (T,)(Z,)Y,X and a last axis of its channels or colours."""
    image = open_labels(path)
    check_size(image.name, *image.grid)
    order = [image.axes.index(axis) for axis in image.grid_axes]
    data = np.moveaxis(np.asarray(image.data), order, range(len(order))).reshape(*image.grid, -1)
    return data[..., :1] if image.length("S") == 2 else data  # grey with alpha


def whole_labels(samples: np.ndarray, path: str | Path) -> np.ndarray:
    """The one whole number that each pixel of `read_label_samples` must have."""
    labels = samples[..., 0]
    grey = (samples[..., 1:3] == labels[..., None]).all()
    whole = samples.dtype.kind != "f" or ((labels % 1 == 0) & (labels < 2**53)).all()
    if not grey or not whole or labels.min() < 0:
        raise InputError(
            f"{path} has colours, fractions or negative values, but a label image is expected. "
            "Save it as one channel of whole numbers, with 0 where nothing is labelled."
        )
    return labels.astype(np.int64) if samples.dtype.kind in "fb" else labels


def read_labels(path: str | Path) -> np.ndarray:
    """Read a label image as (T,)(Z,)Y,X whole numbers."""
    return whole_labels(read_label_samples(path), path)
