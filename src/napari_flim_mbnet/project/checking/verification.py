"""How well a model agrees with the counts that a user made by hand."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from napari_flim_mbnet.analysis.agreement import Agreement, compare
from napari_flim_mbnet.analysis.assay import analyse
from napari_flim_mbnet.analysis.counting import CountingRules
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.core.rle import four_axes
from napari_flim_mbnet.project.images import ProjectImage
from napari_flim_mbnet.project.results import predict_image
from napari_flim_mbnet.project.setup import Setup
from napari_flim_mbnet.settings.counting import CountSettings


def agreements(
    setup: Setup, images: Sequence[ProjectImage], progress: Progress = silent
) -> dict[str, Agreement]:
    """By image. The model goes without its corrections, which a new image would not have either."""
    hand_counts = {image: image.annotations_for(setup).hand_count for image in images}
    counted = {image: points for image, points in hand_counts.items() if points is not None}
    if not counted:
        raise InputError(
            "No image is counted by hand yet. Press Count by hand, and click each object."
        )
    found = {}
    for done, (image, points) in enumerate(counted.items()):
        progress(done, len(counted), f"Counting {image.name}")
        found[image.name] = _agreement(setup, image, points)
    return found


def _agreement(setup: Setup, image: ProjectImage, points: np.ndarray) -> Agreement:
    """Points outside the regions, or on objects that the edge rule excludes, are ignored.

    Of a time-lapse, only the time points that have a point are compared.
    """
    pixels, regions = image.read(setup.reading), image.count_annotations(setup).regions
    prediction = predict_image(setup.pipeline, pixels)
    segmentation, pixels = prediction.segmentation, prediction.image
    analysis = analyse(segmentation, pixels, setup.counting, regions)

    by_region = CountSettings(regions=setup.counting.regions)
    by_place = by_region.model_copy(update={"edge": setup.counting.edge})
    well_placed = CountingRules(pixels, by_place, regions).counted(analysis.measured)["label"]
    label_under = four_axes(segmentation.labels, pixels.grid_axes)[*points.T]
    table = pd.DataFrame(points, columns=list("tzyx")).assign(label=label_under)
    in_region = table.index.isin(CountingRules(pixels, by_region, regions).counted(table).index)
    compared = np.where(label_under, np.isin(label_under, well_placed), in_region)

    objects = analysis.objects
    if "t" in objects:
        objects = objects[objects["t"].isin(points[:, 0])]
    return compare(points[compared], analysis.labels, pixels.grid_axes, objects)


def describe_agreement(found: Sequence[Agreement]) -> str:
    """The agreement and the bias, in words."""
    by_hand, by_model = np.array([(image.by_hand, image.by_model) for image in found]).T
    hand_total, model_total = by_hand.sum(), by_model.sum()
    matched = sum(image.matched for image in found)
    if not hand_total:
        return f"You counted nothing, and the model {model_total}."
    f1, ratio = 2 * matched / (hand_total + model_total), model_total / hand_total
    text = (
        f"Agreement {f1:.0%}: the model missed {hand_total - matched} of your {hand_total} "
        f"objects, and found {model_total - matched} false. Bias {ratio - 1:+.1%}"
    )
    if len(found) < 3:
        return f"{text}. Count three images or more to see how far that holds."
    standard_error = stats.sem(by_model - ratio * by_hand) / by_hand.mean()  # of a ratio of sums
    return f"{text} ± {stats.t.ppf(0.975, len(found) - 1) * standard_error:.1%} (95% interval)."
