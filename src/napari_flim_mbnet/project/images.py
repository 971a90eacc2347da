"""One image of a project, with what the user drew on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from napari_flim_mbnet.analysis.annotations import Annotations
from napari_flim_mbnet.analysis.count_annotations import CountAnnotations
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.io.images import ImageFile
from napari_flim_mbnet.project.file_format import AnnotationKey, ProjectEntry
from napari_flim_mbnet.project.setup import Setup
from napari_flim_mbnet.settings.images import ImageSettings
from napari_flim_mbnet.settings.regions import Region

Signature = tuple[float, ...]
"""An image's sizes along T, Z, Y and X, and then its mean in a few places."""

# The patches whose means go into a signature. They cover an image of up to 1280 pixels.
_PATCHES_PER_AXIS, _PATCH_SIDE = 5, 256
# A project of format 1 has the means of ImageJ's signed 16-bit files too high by this much.
_SIGNED_OFFSET = 2**15
_NOTHING_DRAWN = Annotations()


class ImageArray(NamedTuple):
    """An image that came as an array, and not from a file that we read."""

    data: Any
    axes: str = ""
    """Empty while they are unknown."""
    channel_names: tuple[str, ...] = ()
    pixel_size: tuple[float, float] | None = None
    z_step: float | None = None
    last: str = ""
    """C or S, if the data has a channel axis after the `axes`."""

    def read(self, name: str, reading: ImageSettings) -> Image:
        fits = len(reading.axes + self.last) == len(self.data.shape)
        if not (axes := reading.axes if fits else self.axes):
            raise InputError(
                f"{name} has the shape {self.data.shape}, and nothing says whether its slider "
                "steps through planes, time or channels. Choose its axes under Image settings."
            )
        image = Image(
            self.data, axes + self.last, name, self.channel_names, self.pixel_size, self.z_step
        )
        return image.overridden(reading)


def signature_of(image: Image) -> Signature:
    """By this an image is known again, after it was moved or renamed."""
    plane = replace(image, chosen=(0,)).frame(0).plane(image.length("Z") // 2)
    spans = []
    for size in image.shape:
        side = min(-(-size // _PATCHES_PER_AXIS), _PATCH_SIDE)
        starts = np.linspace(0, size - side, _PATCHES_PER_AXIS, dtype=int)
        spans.append([slice(start, start + side) for start in starts])
    means = (plane.window(*patch).planes().mean(dtype=float) for patch in product(*spans))
    return (*map(image.length, "TZYX"), *map(float, means))


def same_picture(first: Signature, second: Signature) -> bool:
    """Whether two signatures agree. JPEG decoders differ by a fraction of a grey level."""
    if not first or len(first) != len(second) or first[:4] != second[:4]:
        return False
    tolerance = min(0.05, 1e-3 * np.abs(first[4:]).max())
    differences = np.subtract(first[4:], second[4:])
    return any(np.abs(differences - offset).max() <= tolerance for offset in (0, _SIGNED_OFFSET))


@dataclass(eq=False)
class ProjectImage:
    name: str
    source: ImageFile | ImageArray | None
    """None while the image is missing."""
    annotations: dict[AnnotationKey, Annotations] = field(default_factory=dict)
    """It is replaced and never changed, so threads and the history can share it."""
    signature: Signature = ()
    entry: ProjectEntry | None = None
    """What the project file said of it, which is kept while the image is missing."""
    opened_from: Path | None = None
    """The file that another program made an `ImageArray` of."""
    closed: bool = False
    """The user deleted its layers, so its markers are not used until it is chosen again."""
    _opened: dict[ImageSettings, Image] = field(default_factory=dict)
    _opened_source: Any = None

    @property
    def path(self) -> Path | None:
        return self.source.path if isinstance(self.source, ImageFile) else self.opened_from

    @property
    def file_name(self) -> str:
        """The name of its file, now or when the project was saved."""
        if self.path:
            return self.path.name
        place = self.entry.place if self.entry else None
        return PurePosixPath(place.relative).name if place else ""

    @property
    def is_annotated(self) -> bool:
        return not all(annotations.empty for annotations in self.annotations.values())

    @property
    def regions(self) -> tuple[Region, ...]:
        """Its own regions. They hold for the stack and for its projection alike."""
        return self.annotations.get("objects", _NOTHING_DRAWN).amendments.regions

    def set_regions(self, regions: Sequence[Region]) -> None:
        changed = self.annotations.get("objects", _NOTHING_DRAWN).changed(regions=tuple(regions))
        self.annotations = self.annotations | {"objects": changed}

    def is_projected(self, reading: ImageSettings) -> bool:
        is_stack = bool(self.signature) and self.signature[1] > 1
        return is_stack and reading.projection != "none"

    def annotation_key(self, setup: Setup) -> AnnotationKey:
        """A stack and its projection have separate annotations, which would not fit each other."""
        if self.is_projected(setup.reading):
            return "projected children" if setup.target == "children" else "projected objects"
        return setup.target

    def annotations_for(self, setup: Setup) -> Annotations:
        return self.annotations.get(self.annotation_key(setup), _NOTHING_DRAWN)

    def count_annotations(self, setup: Setup) -> CountAnnotations:
        """The corrections and regions that change its count. Children follow their parents."""
        corrections = self.annotations_for(setup).amendments.corrections
        regions = self.regions if setup.target == "objects" else ()
        return CountAnnotations(corrections=corrections, regions=regions)

    def open(self, reading: ImageSettings) -> Image:
        """The image. It stays in memory, and stays the same object, until `release`."""
        if self._opened_source is not self.source:
            self._opened, self._opened_source = {}, self.source
        opened = self._opened
        if reading not in opened:
            all_channels = reading.model_copy(update={"channels": ()})
            if all_channels not in opened:
                opened = self._opened = {all_channels: self.read(all_channels)}
            if reading.channels:
                opened[reading] = opened[all_channels].choose(reading.channels)
        return opened[reading]

    def release(self) -> None:
        self._opened = {}

    def read(self, reading: ImageSettings) -> Image:
        """The image, which is not kept in memory."""
        if self.source is None:
            raise InputError(f"{self.name} is missing. Choose Open > Find moved images.")
        unprojected = reading.model_copy(update={"projection": "none"})
        if isinstance(self.source, ImageFile):
            image = replace(replace(self.source, settings=unprojected).read(), name=self.name)
        else:
            image = self.source.read(self.name, unprojected)
        signature = signature_of(image)
        if self.signature and self.is_annotated and not same_picture(self.signature, signature):
            self._check_annotations_still_fit(signature)
        self.signature = signature
        return image.project(reading.projection)

    def _check_annotations_still_fit(self, signature: Signature) -> None:
        sizes = signature[:4]
        if isinstance(self.source, ImageFile) and sizes == self.signature[:4]:
            raise InputError(
                f"{self.source.path} is no longer the picture that you marked. "
                "Put that one back, or open its folder again."
            )
        try:
            for annotations in self.annotations.values():
                annotations.check_fits(sizes)
        except ValueError:
            raise InputError(
                f"The markers of {self.name} no longer fit it. Set its axes as they were."
            ) from None
