"""Learn a contour model from markers."""

from collections.abc import Hashable, Sequence

import numpy as np

from napari_flim_mbnet.compiled.rasterization import hold
from napari_flim_mbnet.core.errors import InputError
from napari_flim_mbnet.core.lazy import Array
from napari_flim_mbnet.core.progress import Progress, silent
from napari_flim_mbnet.flim.contour.constraints import VIEW, MarkerConstraint
from napari_flim_mbnet.flim.contour.finder import Finder
from napari_flim_mbnet.flim.contour.inputs import Inputs, compress
from napari_flim_mbnet.flim.contour.model import ContourFlimModel
from napari_flim_mbnet.flim.contour.training.cached_image import CachedImage
from napari_flim_mbnet.flim.contour.training.calibration import find_polarity, learn_inputs
from napari_flim_mbnet.flim.contour.training.click_to_mask import Grown, grow
from napari_flim_mbnet.flim.contour.training.clicks import Click, some_of_each
from napari_flim_mbnet.flim.contour.training.decoder_training import DecoderTraining, TrainingImage
from napari_flim_mbnet.flim.contour.training.examples import (
    LabelledPixels,
    LabelOrigin,
    group_parts,
    label_pixels,
)
from napari_flim_mbnet.flim.contour.training.layout import Layout
from napari_flim_mbnet.flim.contour.training.mosaic import PatchMosaic
from napari_flim_mbnet.flim.encoder import learn_encoder
from napari_flim_mbnet.flim.memory import Memory
from napari_flim_mbnet.flim.model import feature_points_of
from napari_flim_mbnet.flim.patches import Marker, clicks_of
from napari_flim_mbnet.instances.star_convex.shape_prior import ShapePrior
from napari_flim_mbnet.settings.flim import FlimSettings

_WORKING_DIAMETER = 24  # pixels across an object, or across a part of one, on the working grid
_MOST_MARKERS = 16  # of each label, to take kernels from
_CENSUS_WINDOWS = 6  # over all images
_CENSUS_SIDE = 224  # working pixels, for objects of the working diameter
_STAGES = (
    "Growing the markers into objects",
    "Learning kernels",
    "Learning what the objects are like",
)


def learn_contour_model(
    images: Sequence[tuple[Array, Hashable]],
    markers: Sequence[Marker],
    class_names: tuple[str, ...],
    settings: FlimSettings,
    memory: Memory,
    progress: Progress = silent,
) -> ContourFlimModel:
    """The arguments are those of `learn_flim`."""
    stage = 0

    def pulse() -> None:
        progress(stage, len(_STAGES), _STAGES[stage])

    pictures = [CachedImage(planes, name, memory, pulse) for planes, name in images]
    clicks = [
        Click(one.image, one.pixels[0], one.label)
        for marker in markers
        for one in clicks_of(marker)
    ]
    polarity = find_polarity(pictures, clicks)
    grown, typical = grow(pictures, clicks, polarity, settings.object_diameter, pulse)
    for label, name in enumerate(class_names, 1):
        if not any(g.click.label == label for g in grown):
            raise InputError(
                f"No outline was found around the {name!r} markers. Put them inside objects, "
                "and the background markers outside, and check any object diameter."
            )
    kinds = group_parts(grown, clicks)
    radii = [np.median([g.radius for g in grown if g.click.label == kind[0]]) for kind in kinds]
    finest = min(r / min(len(kind), 2) for r, kind in zip(radii, kinds, strict=True))
    factor = max(round(2 * finest / _WORKING_DIAMETER), 1)
    rough = [ShapePrior(labels=k, radius=r / factor) for k, r in zip(kinds, radii, strict=True)]

    stage = 1
    pulse()
    inputs, radius = learn_inputs(pictures, typical, factor, polarity), max(radii) / factor
    markers = [m.shrunk(factor) for m in markers]
    clicks = [click._replace(point=click.point // factor) for click in clicks]
    wholes = [_shrunk(g, factor) for g in grown if any(g.click.label == k[0] for k in kinds)]
    layout = Layout(pictures, inputs, markers, clicks, wholes, radius)
    examples = label_pixels(layout, kinds)
    pulse()
    sources = _kernel_sources(layout.markers, examples, settings)
    compressed = [compress(sheet.pixels) for sheet in layout.sheets]
    blocks, origins, _ = encoder = learn_encoder(compressed, sources, settings, len(compressed[0]))
    for origin in origins:
        sheet, last = layout.sheets[origin[0]], np.subtract(pictures[origin[0]].shape[1:], 1)
        point = origin[1:] - sheet.shifts[sheet.nearest_on(origin[1:])]
        origin[1:] = (point * factor + factor // 2).clip(0, last)

    stage = 2
    pulse()
    count = -(-_CENSUS_WINDOWS // len(pictures))
    side = _CENSUS_SIDE * max(round(2 * radius / _WORKING_DIAMETER), 1)
    pages = [
        TrainingImage(
            sheet,
            [c for c in layout.clicks if c.image == k],
            examples[k],
            PatchMosaic.sampling(pictures[k], inputs, count, side),
        )
        for k, sheet in enumerate(layout.sheets)
    ]
    decoder, priors = DecoderTraining(pages, layout.grown, encoder, settings, pulse).teach(rough)
    verdicts = tuple(_verdict(pictures[c.image], inputs, c, wholes, priors) for c in clicks)
    return ContourFlimModel(
        settings=settings,
        class_names=class_names,
        blocks=blocks,
        finder=Finder(inputs=inputs, decoder=decoder, priors=tuple(priors), verdicts=verdicts),
        feature_points=feature_points_of(origins, blocks[0], class_names),
    )


def _shrunk(grown: Grown, factor: int) -> Grown:
    click = grown.click._replace(point=grown.click.point // factor)
    return Grown(click, (grown.polygon + 0.5) / factor - 0.5, grown.radius / factor, grown.merit)


def _kernel_sources(
    markers: Sequence[Marker], examples: Sequence[LabelledPixels], settings: FlimSettings
) -> list[Marker]:
    """The user's markers, the grown objects, and their surroundings."""
    found = list(markers)
    for index, example in enumerate(examples):
        for source in (LabelOrigin.OBJECT, LabelOrigin.SURROUNDINGS):
            pixels = np.flatnonzero(example.sources == source.value)
            labels, points = example.labels.take(pixels), np.divmod(pixels, example.labels.shape[1])
            for label in np.flatnonzero(np.bincount(labels)):
                found.append(Marker(index, np.column_stack(points)[labels == label], int(label)))
    return [
        marker.as_disk(settings.marker_radius, examples[marker.image].labels.shape)
        for marker in some_of_each(found, _MOST_MARKERS)
    ]


def _verdict(
    picture: CachedImage,
    inputs: Inputs,
    click: Click,
    grown: Sequence[Grown],
    priors: Sequence[ShapePrior],
) -> MarkerConstraint:
    """With the best grown outline around an object's click, or a small disk where there is none."""
    radius = next((p for p in priors if click.label in p.labels), priors[0]).radius
    polygon, in_image = np.empty((0, 2)), [g for g in grown if g.click.image == click.image]
    if click.label:
        angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
        polygon = click.point + radius / 2 * np.column_stack([np.sin(angles), np.cos(angles)])
    if click.label and in_image:
        around = hold(np.array([g.polygon for g in in_image]), click.point)
        around |= (np.array([g.click.point for g in in_image]) == click.point).all(axis=1)
        if around.any():
            polygon = max(
                (in_image[k] for k in np.flatnonzero(around)), key=lambda g: g.merit
            ).polygon
    spacing = max(round(radius / 3), 1)
    reach = VIEW // 2 * spacing
    view = picture.levelled(inputs, click.point - reach, np.full(2, 2 * reach + 1))
    return MarkerConstraint(
        point=tuple(click.point),
        label=click.label,
        polygon=polygon,
        spacing=spacing,
        view=view[None, :, ::spacing, ::spacing].copy(),
        on_rim_too=False,
    )
