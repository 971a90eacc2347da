"""Learn a FLIM network from markers."""

from collections.abc import Sequence

import numpy as np

from napari_flim_mbnet.errors import InputError
from napari_flim_mbnet.flim.delineation import scale_lab, to_lab
from napari_flim_mbnet.flim.encoder import learn_encoder
from napari_flim_mbnet.flim.examples import Examples, Source, group_parts, label_pixels
from napari_flim_mbnet.flim.finder import Finder
from napari_flim_mbnet.flim.growing import Click, Grown, grow
from napari_flim_mbnet.flim.inputs import Inputs, compress
from napari_flim_mbnet.flim.model import FlimModel
from napari_flim_mbnet.flim.patches import Marker
from napari_flim_mbnet.flim.teaching import Lesson
from napari_flim_mbnet.objects.prior import Prior
from napari_flim_mbnet.progress import Progress, silent
from napari_flim_mbnet.settings.flim import FlimSettings

_WORKING_DIAMETER = 24  # pixels across an object, or across a part of one, on the working grid
_CLICK_SPACING = 16  # pixels along a stroke
_MOST_CLICKS = 12  # per stroke
_MOST_MARKERS = 16  # of each label, to take kernels from


def learn_flim(
    images: Sequence[np.ndarray],
    markers: Sequence[Marker],
    class_names: tuple[str, ...],
    settings: FlimSettings,
    progress: Progress = silent,
) -> FlimModel:
    """Learn from raw (C, H, W) images whose markers include background and every class."""
    if settings.decoder == "mean":
        progress(0, 1, "Learning kernels")
        disks = [m.as_disk(settings.marker_radius, images[m.image].shape[1:]) for m in markers]
        blocks = learn_encoder([scale_lab(to_lab(image)) for image in images], disks, settings)
        return FlimModel(settings=settings, class_names=class_names, blocks=blocks)

    progress(0, 3, "Growing the markers into objects")
    clicks = [click for marker in markers for click in _clicks(marker)]
    grown = grow(images, clicks, settings.object_diameter)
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

    progress(1, 3, "Learning kernels")
    inputs = Inputs.learn(images, clicks, factor)
    levelled = [inputs.level(image).coarse for image in images]
    markers = [m._replace(pixels=np.unique(m.pixels // factor, axis=0)) for m in markers]
    clicks = [click._replace(point=click.point // factor) for click in clicks]
    wholes = [_shrunk(g, factor) for g in grown if any(g.click.label == k[0] for k in kinds)]
    examples = label_pixels(levelled, markers, clicks, wholes, kinds)
    sources = _kernel_sources(markers, examples, settings)
    blocks = learn_encoder([compress(image) for image in levelled], sources, settings)

    progress(2, 3, "Learning what the objects are like")
    priors = [Prior(labels=k, radius=r / factor) for k, r in zip(kinds, radii, strict=True)]
    decoder, priors, verdicts = Lesson(levelled, examples, clicks, wholes, blocks, settings).teach(
        priors
    )
    finder = Finder(inputs=inputs, decoder=decoder, priors=tuple(priors), verdicts=verdicts)
    return FlimModel(settings=settings, class_names=class_names, blocks=blocks, finder=finder)


def _clicks(marker: Marker) -> list[Click]:
    """The middle of a disk, or evenly spaced pixels along a stroke."""
    axis = np.ptp(marker.pixels, axis=0).argmax()
    pixels = marker.pixels[np.argsort(marker.pixels[:, axis], kind="stable")]
    count = min(np.ptp(pixels[:, axis]) // _CLICK_SPACING + 1, _MOST_CLICKS, len(pixels))
    return [
        Click(marker.image, piece[np.square(piece - piece.mean(0)).sum(1).argmin()], marker.label)
        for piece in np.array_split(pixels, count)
    ]


def _shrunk(grown: Grown, factor: int) -> Grown:
    click = grown.click._replace(point=grown.click.point // factor)
    return Grown(click, (grown.polygon + 0.5) / factor - 0.5, grown.radius / factor, grown.merit)


def _kernel_sources(
    markers: Sequence[Marker], examples: Sequence[Examples], settings: FlimSettings
) -> list[Marker]:
    """The user's markers, the grown objects, and their surroundings."""
    found = [m.as_disk(settings.marker_radius, examples[m.image].labels.shape) for m in markers]
    for index, example in enumerate(examples):
        for source in (Source.OBJECT, Source.SURROUNDINGS):
            pixels = np.argwhere(example.sources == source)
            labels = example.labels[*pixels.T]
            for label in np.unique(labels):
                found.append(Marker(index, pixels[labels == label], int(label)))
    chosen = []
    for label in sorted({marker.label for marker in found}):
        own = [marker for marker in found if marker.label == label]
        chosen += own[:: -(-len(own) // _MOST_MARKERS)]
    return chosen
