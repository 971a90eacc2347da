"""Objects as the GeoJSON that QuPath reads."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from napari_flim_mbnet.analysis.polygons import Outline, trace
from napari_flim_mbnet.io.atomic import replacing


def write_geojson(runs: np.ndarray, objects: pd.DataFrame, path: str | Path) -> None:
    """Write a detection for each object of the table, and for each of its planes in a stack."""
    encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False).encode
    with replacing(Path(path)) as file:
        file.write(b'{"type":"FeatureCollection","features":[')
        for index, outline in enumerate(trace(runs, objects)):
            file.write((",\n" if index else "\n").encode() + encode(_feature(outline)).encode())
        file.write(b"\n]}\n")


def _feature(outline: Outline) -> dict:
    row = outline.row
    polygons = [[[*ring.tolist(), ring[0].tolist()] for ring in piece] for piece in outline.pieces]
    geometry: dict = {"type": "MultiPolygon", "coordinates": polygons}
    if len(polygons) == 1:
        geometry = {"type": "Polygon", "coordinates": polygons[0]}
    if outline.z or outline.t:
        geometry["plane"] = {"c": -1, "z": outline.z, "t": outline.t}
    properties = {
        "objectType": "detection",
        "name": str(row["label"]),
        "classification": {"name": row["class"]},
        # QuPath takes only numbers as measurements, so true and false become 1 and 0.
        "measurements": {k: v + 0 for k, v in row.items() if not isinstance(v, str)},
    }
    if texts := {k: v for k, v in row.items() if isinstance(v, str) and k != "class"}:
        properties["metadata"] = texts
    return {"type": "Feature", "geometry": geometry, "properties": properties}
