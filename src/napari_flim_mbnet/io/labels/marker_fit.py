"""Whether markers from a file lie on their image.

Markers that were saved in micrometres, on a turned photo, or for another image still teach a model
something, and its count looks plausible. They give themselves away in that their objects look no
different from their background.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np

from napari_flim_mbnet.core.errors import InputError, warn
from napari_flim_mbnet.core.image import Image
from napari_flim_mbnet.core.markers import BACKGROUND, Markers
from napari_flim_mbnet.io.labels.orientation import points_as_stored, shown_shape

Marked = tuple[Image, Markers]
_Described = tuple[np.ndarray, np.ndarray]  # ranks and labels, with a row for each marker

# Of `_contrast`. With 36 clicks, true markers have about 3 to 10, and misplaced ones 1 to 2.5.
_BY_CHANCE, _CLEARLY_MORE, _STRONG = 2.5, 1, 5
_FEWEST_MARKERS = 20  # from which a weak contrast means something
_MOST_MARKERS, _MOST_CHANNELS, _MOST_PIXELS = 200, 4, 2**25  # of an image that are looked at
# Micrometres. Markers on finer pixels crowd into a corner, and on coarser ones some lie outside.
_COARSEST_TELLING = 0.95
_GRID = np.mgrid[-2:3, -2:3].reshape(2, -1)
_SPACINGS = (1, 3, 8)  # pixels between the 5 x 5 samples around a point
_RANDOM_POINTS = 200


def place_markers(marked: Sequence[Marked]) -> list[Markers]:
    """The markers, with those from files moved to where they were made. Doubts are warned of."""
    placed = list(marked)
    unchecked = [index for index, (_, markers) in enumerate(marked) if _are_as_read(markers)]
    for convert, decide in ((_from_turned, _were_turned), (_from_micrometres, _were_micrometres)):
        converted = {
            i: in_pixels for i in unchecked if (in_pixels := convert(*placed[i])) is not None
        }
        given = [placed[i] for i in converted]
        others = [(placed[i][0], markers) for i, markers in converted.items()]
        if converted and decide(given, others):
            for index, other in zip(converted, others, strict=True):
                placed[index] = other
    _warn_of_misfits([placed[index] for index in unchecked])
    return [
        markers if markers.in_file is None else replace(markers, in_file=None)
        for _, markers in placed
    ]


def _are_as_read(markers: Markers) -> bool:
    if markers.in_file is None or not len(markers):
        return False
    return np.array_equal(np.floor(markers.in_file + 0.5), markers.points[:, -2:])


def _moved(markers: Markers, positions: np.ndarray) -> Markers:
    pixels = np.floor(positions + 0.5).astype(np.int64)
    return replace(markers, points=np.hstack([markers.points[:, :-2], pixels]), in_file=positions)


def _from_turned(image: Image, markers: Markers) -> Markers | None:
    """The markers, if they were made in a program that obeys the photo's orientation tag."""
    if image.orientation == 1 or markers.in_file is None:
        return None
    moved = _moved(markers, points_as_stored(markers.in_file, image.shape, image.orientation))
    return replace(moved, shape=markers.shape and shown_shape(markers.shape, image.orientation))


def _from_micrometres(image: Image, markers: Markers) -> Markers | None:
    """napari saves the points of a layer that lacks the image's scale in micrometres."""
    if not image.pixel_size or markers.shape or markers.in_file is None:
        return None
    return _moved(markers, markers.in_file / image.pixel_size)


def _lie_inside(marked: Sequence[Marked]) -> bool:
    return all(
        markers.shape in (None, image.shape)
        and ((markers.points[:, -2:] >= 0) & (markers.points[:, -2:] < image.shape)).all()
        for image, markers in marked
    )


def _were_turned(given: Sequence[Marked], turned: Sequence[Marked]) -> bool:
    if not (_lie_inside(given) and _lie_inside(turned)):
        return _lie_inside(turned)
    as_given, as_turned = _pooled_contrast(given), _pooled_contrast(turned)
    if abs(as_turned - as_given) < _CLEARLY_MORE or max(as_turned, as_given) < _BY_CHANCE:
        image, markers = given[0]
        raise InputError(
            f"{image.name} has an EXIF orientation tag, and {markers.name} could have been made "
            "on it turned or as it is stored. Save the photo as PNG or TIFF, turned as it was "
            "when it was marked."
        )
    return as_turned > as_given


def _were_micrometres(given: Sequence[Marked], converted: Sequence[Marked]) -> bool:
    if not _lie_inside(converted):
        return False
    as_pixels = 0.0
    if _lie_inside(given):
        if all(min(image.pixel_size or (1, 1)) > _COARSEST_TELLING for image, _ in given):
            return False
        as_pixels = _pooled_contrast(given)
    as_micrometres = _pooled_contrast(converted)
    if as_micrometres < max(_BY_CHANCE, as_pixels + _CLEARLY_MORE):
        many = sum(len(set(markers.ids)) for _, markers in given) >= _FEWEST_MARKERS
        if many and 0 < as_pixels < as_micrometres + _CLEARLY_MORE:
            warn(
                f"The markers of {_names(given)} all lie in the upper left, as positions in "
                "micrometres would. They are read as pixels. Check that they are."
            )
        return False
    warn(
        f"The positions in {_names(given)} hit the objects only as micrometres, and are read so. "
        "To save pixels, give the Points layer the scale of the image."
    )
    return True


def _warn_of_misfits(marked: Sequence[Marked]) -> None:
    if not _lie_inside(marked):
        return  # learning refuses them
    described = {
        markers.name: found for image, markers in marked if (found := _describe(image, markers))
    }
    if sum(len(labels) for _, labels in described.values()) < _FEWEST_MARKERS:
        return
    if 0 < _contrast(list(described.values())) < _BY_CHANCE:
        warn(
            f"In {_names(marked)}, the objects look hardly different from the background. Check "
            "that the markers belong to these images, and that their positions are in pixels."
        )
        return
    for name, description in described.items():
        if _disagrees(
            description, [other for other in described.values() if other is not description]
        ):
            warn(
                f"The objects that {name} marks do not look like those of the other files. "
                "Check that it belongs to its image."
            )


def _disagrees(own: _Described, others: Sequence[_Described]) -> bool:
    """Whether what tells objects from background in the other images does not in this one."""
    if any(other[0].shape[1] != own[0].shape[1] for other in others):
        return False
    here, elsewhere = _t_values([own]), _t_values(others)
    agreements: list[float] = []
    for label in here.keys() & elsewhere.keys():
        telling = np.abs(elsewhere[label]) > _STRONG
        agreements += (here[label] * np.sign(elsewhere[label]))[telling].tolist()
    return bool(agreements) and max(agreements) < _CLEARLY_MORE


def _names(marked: Sequence[Marked]) -> str:
    more = f" and {len(marked) - 1} more file(s)" if len(marked) > 1 else ""
    return marked[0][1].name + more


def _pooled_contrast(marked: Sequence[Marked]) -> float:
    return _contrast([found for image, markers in marked if (found := _describe(image, markers))])


def _describe(image: Image, markers: Markers) -> _Described | None:
    """Of the plane with the most markers. A stroke is judged by one pixel halfway along it."""
    if prod(image.shape) > _MOST_PIXELS:
        return None
    (t, z), in_plane = max(markers.by_plane(image).items(), key=lambda item: len(item[1]))
    order = np.argsort(in_plane.ids, kind="stable")
    _, starts, lengths = np.unique(in_plane.ids[order], return_index=True, return_counts=True)
    step = -(-len(starts) // _MOST_MARKERS)
    chosen = order[starts + lengths // 2][::step]
    planes = replace(image, chosen=image.seen[:_MOST_CHANNELS]).frame(t).plane(z).planes()
    return _ranks(planes, in_plane.points[chosen]), in_plane.labels[chosen]


def _descriptions(planes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(N, F) brightness, colour and texture around some points, at three sizes."""
    features = []
    for spacing in _SPACINGS:
        places = points[..., None] + spacing * _GRID
        rows, columns = (places[:, axis].clip(0, planes.shape[axis + 1] - 1) for axis in (0, 1))
        around = planes[:, rows, columns].astype(np.float32)
        means = around.mean(axis=-1)
        features += [means, around.std(axis=-1), np.diff(means, axis=0)]
        if spacing > 1:  # against the point's own brightness
            features.append(means - features[0])
    return np.concatenate(features).T


def _ranks(planes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The descriptions as ranks from 0 to 1 among random points, so that images compare."""
    random = np.random.default_rng(0).integers(planes.shape[1:], size=(_RANDOM_POINTS, 2))
    usual, at_points = _descriptions(planes, random), _descriptions(planes, points)[:, None]
    return ((at_points > usual).mean(axis=1) + (at_points >= usual).mean(axis=1)) / 2


def _t_values(described: Sequence[_Described]) -> dict[str, np.ndarray]:
    """For each class, Student's t of each feature against the background."""
    if len({ranks.shape[1] for ranks, _ in described}) != 1:
        return {}  # no image, or images of different channels, which learning refuses
    ranks, labels = (np.concatenate(arrays) for arrays in zip(*described, strict=True))
    background = ranks[labels == BACKGROUND]
    found = {}
    for name in set(labels) - {BACKGROUND} if len(background) else ():
        of_class = ranks[labels == name]
        squares = len(of_class) * of_class.var(axis=0) + len(background) * background.var(axis=0)
        # The small constant keeps a feature that hardly varies from seeming to tell much.
        spread = np.sqrt(squares / max(len(of_class) + len(background) - 2, 1) + 0.01)
        gap = of_class.mean(axis=0) - background.mean(axis=0)
        found[name] = gap / spread / np.sqrt(1 / len(of_class) + 1 / len(background))
    return found


def _contrast(described: Sequence[_Described]) -> float:
    """The t of the class and the feature that differ most from the background."""
    return max((float(np.abs(t).max()) for t in _t_values(described).values()), default=0)
