"""Link the objects of a time-lapse into tracks, through divisions.

laptrack does the linking, by the linear assignment of Jaqaman et al., Nature Methods 5:695 (2008).
"""

import numpy as np
import pandas as pd

from napari_flim_mbnet.analysis.counting import Table
from napari_flim_mbnet.analysis.measurements import Columns
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.image import Image

_MOST_TRACKED = 8000  # objects of a time point; laptrack holds the distances of all pairs
_MOST_MISSED = 2  # time points in a row at which an object was not found

Node = tuple[int, int]
"""A time point, and an object's number among those of that time point."""


def track_columns(objects: Table, image: Image, distance: float | None = None) -> Columns:
    """`track` counts from 1. A track ends at a division, and is the `parent_track` of both
    daughters' tracks. Any other track has the parent 0.

    `distance` is the furthest that an object moves between two time points, in pixels.
    """
    count = len(objects["label"])
    times = np.asarray(objects["t"]) if "t" in objects else np.zeros(count, int)
    rows = [np.flatnonzero(times == t) for t in range(image.length("T"))]
    if (most := max(map(len, rows))) > _MOST_TRACKED:
        raise InputError(
            f"{image.name} has {most:,} objects at one time point, but at most {_MOST_TRACKED:,} "
            "can be tracked. Count in a smaller region."
        )
    links = _links(objects, rows, image, distance) if len(np.unique(times)) > 1 else []
    before = {rows[t][index]: rows[t0][index0] for (t0, index0), (t, index) in links}
    successors = np.bincount(np.array([*before.values()], int), minlength=count)

    tracks, parents, started = np.zeros(count, int), np.zeros(count, int), 0
    for row in np.concatenate(rows):
        earlier = before.get(row)
        if earlier is not None and successors[earlier] == 1:
            tracks[row], parents[row] = tracks[earlier], parents[earlier]
        else:
            started += 1
            tracks[row], parents[row] = started, 0 if earlier is None else tracks[earlier]
    return {"track": tracks, "parent_track": parents}


def _links(
    objects: Table, rows: list[np.ndarray], image: Image, distance: float | None
) -> list[tuple[Node, Node]]:
    from laptrack import LapTrack  # it takes a second to import

    axes = image.grid_axes.replace("T", "").lower()
    points = np.column_stack([objects[axis] for axis in axes])
    if "z" in axes and image.z_step and image.pixel_size:
        points[:, 0] *= image.z_step / image.pixel_size[1]
    limit = (distance or 2 * float(np.median(objects["length_px"]))) ** 2
    # Left to itself, laptrack gives up the longest tenth of the links, however clear they are.
    costs = ("track_start", "track_end", "segment_start", "segment_end", "no_splitting")
    tracker = LapTrack(
        cutoff=limit,
        gap_closing_cutoff=limit,
        gap_closing_max_frame_count=_MOST_MISSED + 1,
        splitting_cutoff=limit,
        **{f"{name}_cost": limit for name in costs},
    )
    tree = tracker.predict([points[frame] for frame in rows])
    # An object that comes in over the image's side is no daughter of one that lies inside.
    at_side = (np.asarray(objects["ymin"]) == 0) | (np.asarray(objects["ymax"]) == image.shape[0])
    at_side |= (np.asarray(objects["xmin"]) == 0) | (np.asarray(objects["xmax"]) == image.shape[1])
    for t, index in [node for node in tree if tree.out_degree(node) > 1]:
        daughters = list(tree.successors((t, index)))
        entering = [(later, other) for later, other in daughters if at_side[rows[later][other]]]
        if len(entering) < len(daughters) and not at_side[rows[t][index]]:
            tree.remove_edges_from(((t, index), node) for node in entering)
    return list(tree.edges)


def tracks_layer_data(objects: pd.DataFrame) -> tuple[np.ndarray, dict[int, list[int]]]:
    """The `data` and the `graph` of a napari Tracks layer, from a table with tracks."""
    columns = [name for name in ("track", "t", "z", "y", "x") if name in objects]
    daughters = objects[objects["parent_track"] > 0]
    pairs = zip(daughters["track"].tolist(), daughters["parent_track"].tolist(), strict=True)
    return objects[columns].to_numpy(float), {track: [parent] for track, parent in pairs}
