"""What Operetta and Yokogawa state about their TIFFs in XML files beside them."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from xml.etree import ElementTree

from napari_flim_mbnet.io.readers.contents import Metadata, channel_names, micrometres, pixel_size
from napari_flim_mbnet.io.reading import reading

_OPERETTA_NAME = re.compile(r"r\d+c\d+f\d+p\d+-ch\d+sk\d+", re.IGNORECASE)
_YOKOGAWA_NAME = re.compile(r"(L\d+A\d+|T\d{4})Z\d+C\d+\.tif", re.IGNORECASE)
_OPERETTA_INDEXES = ("Index.idx.xml", "Index.xml", "Index.ref.xml")
_YOKOGAWA_RECORDS, _YOKOGAWA_CHANNELS = "MeasurementData.mlf", "MeasurementDetail.mrf"


def with_plate_metadata(path: Path, own: Metadata) -> Metadata:
    """A file's own metadata, or what the plate's description says of it."""
    indexes: list[Path] = []
    if _OPERETTA_NAME.match(path.name):
        indexes = [path.with_name(name) for name in _OPERETTA_INDEXES]
    elif _YOKOGAWA_NAME.search(path.name):
        indexes = [folder / _YOKOGAWA_RECORDS for folder in path.absolute().parents[:2]]
    for index in filter(Path.is_file, indexes):
        with reading(index, "a plate's description", "Copy it again, or remove it."):
            stated = _described(index.absolute(), index.stat().st_mtime_ns).get(path.name)
        if stated:
            return replace(stated, pixel_size=stated.pixel_size or own.pixel_size)
    return own


@lru_cache(maxsize=2)
def _described(index: Path, version: int) -> dict[str, Metadata]:
    """By file name. A description can list 100,000 files, so it is read once for them all."""
    return _yokogawa(index) if index.name == _YOKOGAWA_RECORDS else _operetta(index)


def _operetta(index: Path) -> dict[str, Metadata]:
    """Some versions describe each channel once, in an Entry, and others in each Image."""
    channels: dict[str | None, dict[str, str]] = {}
    images = []
    for _, element in ElementTree.iterparse(index):
        if _local(element.tag) in ("Entry", "Image"):
            fields = {_local(child.tag): child.text or "" for child in element}
            if _local(element.tag) == "Entry":
                channels.setdefault(element.get("ChannelID"), {}).update(fields)
            elif fields.get("URL"):
                images.append(fields)
            element.clear()
    found = {}
    for image in images:
        stated = channels.get(image.get("ChannelID"), {}) | image
        height, width = (micrometres(stated.get(f"ImageResolution{axis}"), "m") for axis in "YX")
        found[Path(stated["URL"]).name] = Metadata(
            channel_names([stated.get("ChannelName")]),
            pixel_size(height, width),
            z_position=1e6 * float(stated["PositionZ"]) if stated.get("PositionZ") else None,
            time=_moment(stated.get("AbsTime", "")),
        )
    return found


def _yokogawa(records: Path) -> dict[str, Metadata]:
    sizes = {}
    if (details := records.with_name(_YOKOGAWA_CHANNELS)).is_file():
        for channel in ElementTree.parse(details).iterfind("{*}MeasurementChannel"):
            stated = _attributes(channel)
            height = micrometres(stated.get("VerticalPixelDimension"), "um")
            width = micrometres(stated.get("HorizontalPixelDimension"), "um")
            sizes[stated.get("Ch")] = pixel_size(height, width)
    found = {}
    for record in ElementTree.parse(records).iterfind("{*}MeasurementRecord"):
        stated = _attributes(record)
        file_name = re.split(r"[\\/]", record.text or "")[-1]
        found[file_name] = Metadata(
            pixel_size=sizes.get(stated.get("Ch")),
            z_position=float(stated["Z"]) if stated.get("Z") else None,
            time=_moment(stated.get("Time", "")),
        )
    return found


def _local(name: str) -> str:
    """Without its XML namespace."""
    return name.rpartition("}")[2]


def _attributes(element: ElementTree.Element) -> dict[str, str]:
    return {_local(name): value for name, value in element.items()}


def _moment(text: str) -> float | None:
    with suppress(ValueError):
        return datetime.fromisoformat(text).timestamp()
    return None
