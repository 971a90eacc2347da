"""The XML of an OME-TIFF, which says in which files and pages the planes of each image lie."""

from copy import copy
from math import prod
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import tifffile

from napari_flim_mbnet.io.readers.contents import (
    Metadata,
    Scene,
    channel_names,
    is_scene,
    micrometres,
    pixel_size,
    seconds,
    well_name,
)

_MOST_PLANES = 10**7
_PLANE_FILES = "{*}Pixels/{*}TiffData/{*}UUID"


class OmeXml:
    """The description of one TIFF file, wherever it is kept."""

    def __init__(self, path: Path, file: tifffile.TiffFile) -> None:
        self._path = path
        self._root = ElementTree.fromstring(file.ome_metadata or "<OME/>")
        self._own_uuid = self._root.get("UUID")
        self._holders: tuple[Path, ...] = ()
        if (pointer := self._root.find("{*}BinaryOnly")) is not None:
            holder = self._beside(pointer.get("MetadataFile", ""))
            self._root = _read_holder(holder)
            self._holders = (holder,)
        else:
            self._own_uuid = self._find_own_uuid(file)
        self._images = [
            image for image in self._root.findall("{*}Image") if is_scene(image.get("Name", ""))
        ]

    def __len__(self) -> int:
        """The number of scenes. It is 0 for any other kind of TIFF."""
        return len(self._images)

    def _beside(self, name: str) -> Path:
        return self._path.parent.joinpath(*PureWindowsPath(name).parts)

    def _find_own_uuid(self, file: tifffile.TiffFile) -> str | None:
        """Micro-Manager states none, so the file is known by its name, which may have changed."""
        uuids = {
            element.get("FileName", "").casefold(): element.text
            for element in self._root.iterfind(f"{{*}}Image/{_PLANE_FILES}")
        }
        if len(uuids) == 1:
            return next(iter(uuids.values()))
        if self._own_uuid:
            return self._own_uuid
        first_plane = file.pages.first.tags.valueof("MicroManagerMetadata") or {}
        first_name = str(first_plane.get("FileName", "")).casefold()
        return uuids.get(first_name) or uuids.get(self._path.name.casefold())

    def _files(self, image: Element) -> tuple[Path, ...]:
        names = {
            element.text: element.get("FileName", "") for element in image.iterfind(_PLANE_FILES)
        }
        return tuple(
            self._path if uuid == self._own_uuid else self._beside(name)
            for uuid, name in names.items()
        )

    def scenes(self) -> list[Scene]:
        wells = {
            reference.get("ID"): well_name(
                int(well.get("Row", 0)) + 1, int(well.get("Column", 0)) + 1
            )
            for well in self._root.iterfind("{*}Plate/{*}Well")
            for reference in well.iterfind("{*}WellSample/{*}ImageRef")
        }
        scenes = []
        for image in self._images:
            files = tuple(dict.fromkeys((*self._files(image), *self._holders)))
            others = () if files == (self._path,) else files
            scenes.append(Scene(image.get("Name", ""), others, wells.get(image.get("ID"), "")))
        return scenes

    def missing_files(self, scene: int) -> list[Path]:
        return [path for path in self._files(self._images[scene]) if not path.is_file()]

    def for_tifffile(self, scene: int) -> str:
        """XML of this scene alone, so that tifffile opens no file of another."""
        image = self._images[scene]
        (pixels,) = image.findall("{*}Pixels")
        planes = prod(int(pixels.get(f"Size{axis}", 1)) for axis in "TZC")
        if planes > _MOST_PLANES:  # tifffile would make a list of them
            raise ValueError(
                f"it announces {planes:,} planes, and at most {_MOST_PLANES:,} are read"
            )
        root = copy(self._root)
        root.attrib = {"UUID": self._own_uuid} if self._own_uuid else {}
        root[:] = [image, *self._root.findall("{*}StructuredAnnotations")]
        return ElementTree.tostring(root, "unicode")

    def metadata(self, scene: int) -> Metadata:
        (pixels,) = self._images[scene].findall("{*}Pixels")
        height, width, step = (
            micrometres(pixels.get(key), pixels.get(f"{key}Unit", "um"))
            for key in ("PhysicalSizeY", "PhysicalSizeX", "PhysicalSizeZ")
        )
        names = channel_names(channel.get("Name") for channel in pixels.findall("{*}Channel"))
        return Metadata(names, pixel_size(height, width), step, _frame_interval(pixels))


def _read_holder(path: Path) -> Element:
    """The XML that a companion file, or the first TIFF of the set, holds for all."""
    if not path.is_file():
        raise ValueError(f"its description lies in {path.name}, which is missing")
    if path.suffix.lower() in (".ome", ".xml"):
        return ElementTree.parse(path).getroot()
    return ElementTree.fromstring(tifffile.tiffcomment(path) or "")


def _frame_interval(pixels: Element) -> float | None:
    """The times at which the frames were taken come before the interval that was planned."""
    starts: dict[int, Element] = {}
    for plane in pixels.iterfind("{*}Plane[@DeltaT]"):
        starts.setdefault(int(plane.get("TheT", 0)), plane)
    if len(starts) > 1:
        frames = sorted(starts)
        times = [float(starts[frame].attrib["DeltaT"]) for frame in frames]
        step = np.median(np.diff(times) / np.diff(frames))
        if measured := seconds(step, starts[frames[0]].get("DeltaTUnit", "s")):
            return measured
    return seconds(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s"))
