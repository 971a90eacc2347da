"""One image of a project, with its notes."""

from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from napari_flim_mbnet.analysis.annotations import Annotations
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.io.images import ImageFile
from napari_flim_mbnet.io.projects import ProjectEntry
from napari_flim_mbnet.settings.images import ImageSettings

_SAMPLES, _PATCH = 5, 256  # along each axis; they cover an image of up to 1280 pixels


class Pixels(NamedTuple):
    """An image that came from no file. Its axes may still be unknown."""

    data: Any
    axes: str = ""
    channel_names: tuple[str, ...] = ()
    pixel_size: tuple[float, float] | None = None
    z_step: float | None = None
    last: str = ""
    """C or S, if the data has a channel axis after the `axes`."""


def signature(image: Image) -> tuple[float, ...]:
    """The image's sizes along T, Z, Y and X, and its mean in a few places."""
    plane = replace(image, chosen=(0,)).frame(0).plane(image.length("Z") // 2)
    spans = []
    for size in image.shape:
        side = min(-(-size // _SAMPLES), _PATCH)
        spans.append([slice(n, n + side) for n in np.linspace(0, size - side, _SAMPLES, dtype=int)])
    means = (plane.window(*window).planes().mean(dtype=float) for window in product(*spans))
    return (*map(image.length, "TZYX"), *map(float, means))


def same_picture(first: tuple[float, ...], second: tuple[float, ...]) -> bool:
    """Whether two signatures agree. JPEG decoders differ by a fraction of a grey level."""
    if len(first) != len(second) or first[:4] != second[:4]:
        return False
    slack = min(0.05, 1e-3 * np.abs(first[4:]).max())
    return bool(np.allclose(first, second, rtol=0, atol=slack))


@dataclass(eq=False)
class ProjectImage:
    name: str
    source: ImageFile | Pixels | None
    """None while the image is missing."""
    notes: Annotations = field(default_factory=Annotations)
    signature: tuple[float, ...] = ()
    entry: ProjectEntry | None = None
    """What the project file said of it, which is kept while the image is missing."""
    set_aside: bool = False
    """Its layers were closed, so its markers teach nothing until it is chosen again."""
    _opened: tuple[Any, ImageSettings, Image] | None = None

    @property
    def file_name(self) -> str:
        """That of its file, now or when the project was saved."""
        if isinstance(self.source, ImageFile):
            return self.source.path.name
        return (
            PurePosixPath(self.entry.place.relative).name if self.entry and self.entry.place else ""
        )

    def open(self, reading: ImageSettings) -> Image:
        """The image, which stays in memory, and the same object, until `close`."""
        source, opened = self.source, self._opened
        if opened and opened[0] is source and opened[1] == reading:
            return opened[2]
        image = self.read(reading)
        self._opened = source, reading, image
        return image

    def read(self, reading: ImageSettings) -> Image:
        """The image, for a passing look."""
        if self.source is None:
            raise InputError(f"{self.name} is missing. Choose Open > Find moved images.")
        if isinstance(self.source, ImageFile):
            image = replace(replace(self.source, settings=reading).read(), name=self.name)
        else:
            data, axes, names, pixel_size, z_step, last = self.source
            axes = reading.axes if len(reading.axes + last) == len(data.shape) else axes
            if not axes:
                raise InputError(
                    f"{self.name} has the shape {data.shape}, and nothing says whether its slider "
                    "steps through planes, time or channels. Choose its axes under Image settings."
                )
            image = Image(data, axes + last, self.name, names, pixel_size, z_step).overridden(
                reading
            )
        found = signature(image)
        if self.signature and not self.notes.empty and not same_picture(self.signature, found):
            if isinstance(self.source, ImageFile) and found[:4] == self.signature[:4]:
                raise InputError(
                    f"{self.source.path} is no longer the picture that you marked. "
                    "Put that one back, or open its folder again."
                )
            try:
                self.notes.check_fits(found[:4])
            except ValueError:
                raise InputError(
                    f"The marks of {self.name} no longer fit it. Set its axes as they were."
                ) from None
        self.signature = found
        return image

    def close(self) -> None:
        self._opened = None
