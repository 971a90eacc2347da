"""How well a model agrees with the counts that a user made by hand."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from napari_flim_mbnet.analysis.agreement import Agreement, compare
from napari_flim_mbnet.analysis.count_annotations import CountAnnotations
from napari_flim_mbnet.analysis.counting import CountingRules
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.core.rle import four_axes
from napari_flim_mbnet.io.projects import Setup
from napari_flim_mbnet.project.images import ProjectImage
from napari_flim_mbnet.project.preview import find_all, settle
from napari_flim_mbnet.project.project import pipeline_of
from napari_flim_mbnet.settings.counting import CountSettings


def agreements(
    setup: Setup, sheets: Sequence[ProjectImage], progress: Progress = silent
) -> dict[str, Agreement]:
    """By image. The model goes without its corrections, which a new image would not have either.

    Points outside the regions, or on objects that the edge rule leaves out, are ignored. Of a
    time-lapse, only the time points with a point are compared.
    """
    counted = [
        (s, s.notes.hand_count) for s in sheets if s.source and s.notes.hand_count is not None
    ]
    if not counted:
        raise InputError(
            "No image is counted by hand yet. Press Count by hand, and click each object."
        )
    found = {}
    for done, (sheet, points) in enumerate(counted):
        progress(done, len(counted), f"Counting {sheet.name}")
        image, regions = sheet.read(setup.reading), sheet.notes.amendments.regions
        own = find_all(pipeline_of(setup), image)
        outcome = settle(own, image, CountAnnotations(regions=regions), setup.counting)
        placed = CountingRules(image, CountSettings(edge=setup.counting.edge), regions)
        under = four_axes(own.result.labels, image.grid_axes)[*points.T]
        free = pd.DataFrame(points, columns=list("tzyx")).assign(label=under)
        inside = free.index.isin(CountingRules(image, CountSettings(), regions).counted(free).index)
        wanted = np.where(under, np.isin(under, placed.counted(outcome.measured)["label"]), inside)
        objects = outcome.objects
        if "t" in objects:
            objects = objects[objects["t"].isin(points[:, 0])]
        found[sheet.name] = compare(points[wanted], outcome.labels, image.grid_axes, objects)
    return found


def verdict(found: Sequence[Agreement]) -> str:
    """The agreement and the bias, in words."""
    hand, model = np.array([(own.by_hand, own.by_model) for own in found]).T
    matched = sum(own.matched for own in found)
    if not hand.sum():
        return f"You counted nothing, and the model {model.sum()}."
    text = (
        f"Agreement {2 * matched / (hand.sum() + model.sum()):.0%}: the model missed "
        f"{hand.sum() - matched} of your {hand.sum()} objects, and found {model.sum() - matched} "
        f"false. Bias {model.sum() / hand.sum() - 1:+.1%}"
    )
    if len(found) < 3:
        return f"{text}. Count three images or more to see how far that holds."
    # The standard error of a ratio of sums.
    error = stats.sem(model - hand * model.sum() / hand.sum()) / hand.mean()
    return f"{text} ± {stats.t.ppf(0.975, len(found) - 1) * error:.1%} (95% interval)."
