"""Outlines and points in JSON: QuPath's GeoJSON, COCO and LabelMe."""

import json
from collections import defaultdict
from dataclasses import replace
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np

from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import check_size
from napari_flim_mbnet.core.markers import BACKGROUND, OBJECT, Markers
from napari_flim_mbnet.io.labels.outlines import Shape, paint
from napari_flim_mbnet.io.reading import reading

_DETECTIONS = ("detection", "cell", "PathDetectionObject", "PathCellObject")


class CocoImage(NamedTuple):
    file_name: PureWindowsPath  # which takes either kind of slash
    shape: tuple[int, int] | None
    annotations: list[dict[str, Any]]
    """Each also has its `class`."""


def _load(path: Path) -> Any:
    return json.loads(path.read_bytes())


def coco_images(path: Path) -> list[CocoImage]:
    """Those of a COCO file. Any other JSON has none."""
    with reading(path, "JSON"):
        return _coco_images(path.absolute(), path.stat().st_mtime_ns)


@lru_cache(maxsize=1)  # one file serves all images
def _coco_images(path: Path, version: int) -> list[CocoImage]:
    stated = _load(path)
    if not (isinstance(stated, dict) and {"images", "annotations"} <= set(stated)):
        return []
    classes = {category["id"]: str(category["name"]) for category in stated.get("categories", ())}
    by_image = defaultdict(list)
    for annotation in stated["annotations"]:
        name = classes.get(annotation.get("category_id"), OBJECT)
        by_image[annotation["image_id"]].append(annotation | {"class": name})
    return [
        CocoImage(
            PureWindowsPath(image["file_name"]),
            (image["height"], image["width"]) if image.get("height") else None,
            by_image[image["id"]],
        )
        for image in stated["images"]
    ]


def read_coco_mask(path: Path, entry: int, shape: tuple[int, int]) -> np.ndarray:
    """It has the size that the file states, or else `shape`."""
    image = coco_images(path)[entry]
    shape = image.shape or shape
    check_size(str(path), *shape)
    polygons, encoded = [], []
    for number, annotation in enumerate(image.annotations):
        match annotation.get("segmentation"):
            case {"counts": counts}:
                encoded.append(counts)
            case [_, *_] as pieces:
                polygons += [Shape(number, [np.reshape(piece, (-1, 2))]) for piece in pieces]
            case _:
                raise InputError(
                    f"{path} has only a box for an object of {image.file_name.name}, but masks "
                    "are outlines. Export it with segmentations, or give it as boxes."
                )
    labels = paint(polygons, shape, path)
    for number, counts in enumerate(encoded, labels.max() + 1):
        lengths = _run_lengths(counts) if isinstance(counts, str) else counts
        if sum(lengths) != labels.size or min(lengths) < 0:
            raise ValueError("the runs of a mask do not fill its image")
        inside = np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)
        labels[inside.reshape(shape, order="F")] = number
    return labels


def _run_lengths(text: str) -> list[int]:
    """COCO writes five bits a letter, and most lengths as steps from the last but one."""
    lengths: list[int] = []
    value = shift = 0
    for letter in text:
        bits = ord(letter) - ord("0")
        value |= (bits & 0b11111) << shift
        shift += 5
        if not bits & 0b100000:  # the number's last letter
            if bits & 0b10000:
                value -= 1 << shift
            lengths.append(value + (lengths[-2] if len(lengths) > 2 else 0))
            value = shift = 0
    return lengths


def _features(stated: Any) -> list[dict[str, Any]]:
    """QuPath writes a collection, a list, or a single feature."""
    match stated:
        case {"features": list(features)} | list(features):
            return features
        case {"geometry": _}:
            return [stated]
    raise ValueError("it is no GeoJSON, COCO or LabelMe file")


def read_json_outlines(path: Path) -> list[Shape]:
    stated = _load(path)
    if isinstance(stated, dict) and "shapes" in stated:
        return [_labelme_shape(number, shape) for number, shape in enumerate(stated["shapes"])]
    features = _features(stated)
    # Where QuPath has detected objects, its annotations are the regions that it searched.
    detections = [feature for feature in features if _object_type(feature) in _DETECTIONS]
    shapes = []
    for number, feature in enumerate(detections or features):
        geometry = feature.get("geometry", feature)
        if geometry["type"] not in ("Polygon", "MultiPolygon"):
            raise InputError(
                f"{path} holds a {geometry['type']}, but masks are outlines. "
                "Remove it, or give points as markers."
            )
        pieces = geometry["coordinates"]
        pieces = [pieces] if geometry["type"] == "Polygon" else pieces
        rings = [np.array(ring, float)[:, :2] for piece in pieces for ring in piece]
        name = str((feature.get("properties") or {}).get("name", ""))
        identity = name if name.isdigit() and detections else number  # as we write a stack's
        shapes.append(Shape(identity, rings, *_plane(geometry)))
    return shapes


def _object_type(feature: dict[str, Any]) -> Any:
    properties = feature.get("properties") or {}
    return properties.get("objectType") or properties.get("object_type") or feature.get("id")


def _plane(geometry: dict[str, Any]) -> tuple[int, int]:
    plane = geometry.get("plane", {})
    return int(plane.get("t", 0)), int(plane.get("z", 0))


def _labelme_shape(number: int, stated: dict[str, Any]) -> Shape:
    points, kind = np.array(stated["points"], float), stated.get("shape_type") or "polygon"
    if kind == "rectangle":
        (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
        points = np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
    elif kind == "circle":
        angles = np.linspace(0, 2 * np.pi, 128)
        radius = np.linalg.norm(points[1] - points[0])
        points = points[0] + radius * np.column_stack([np.cos(angles), np.sin(angles)])
    elif kind != "polygon":
        raise ValueError(f"it holds a {kind}, which is no outline")
    group = stated.get("group_id")
    return Shape(number if group is None else f"group {group}", [points])


def read_geojson_points(path: Path) -> Markers:
    """QuPath's points. Their class, or else their name, is the label."""
    points, labels = [], []
    for feature in _features(_load(path)):
        geometry, properties = feature["geometry"], feature.get("properties") or {}
        if geometry["type"] not in ("Point", "MultiPoint"):
            raise InputError(
                f"{path} holds a {geometry['type']}, but markers are points. "
                "Click with the points tool, or give outlines as masks."
            )
        label = (properties.get("classification") or properties).get("name") or OBJECT
        for x, y, *_ in np.array(geometry["coordinates"], float, ndmin=2):
            points.append((*_plane(geometry), y - 0.5, x - 0.5))
            labels.append(BACKGROUND if label == "Ignore*" else label)
    return replace(Markers.from_points(np.reshape(points, (-1, 4)), labels, str(path)), axes="TZ")
