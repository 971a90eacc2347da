"""How often labels and pixel sizes that do not fit their images are noticed."""

import argparse
import warnings
from collections import Counter
from dataclasses import replace

import numpy as np
from datasets import DATA, marked
from skimage.transform import rescale

import napari_flim_mbnet as fm
from napari_flim_mbnet.io.labels.marker_fit import place_markers
from napari_flim_mbnet.pipeline.stated_size import with_checked_pixel_size

MARKED_SETS = sorted(
    folder.parent.relative_to(DATA).as_posix()
    for pattern in ("*/markers", "specimens/*/markers")
    for folder in DATA.glob(pattern)
)
SPECIMENS = ("cornea", "nuclei_3t3", "neuroblastoma_nuclei", "oblong_nuclei", "tnbc", "colonies")
SIZED_SETS = (
    *("nuclei", "blood", "histology", "schisto"),
    *(f"specimens/{name}" for name in (*SPECIMENS, "tcell_membrane", "phase_macrophage")),
)


def moved(markers, positions):
    points = np.floor(positions + 0.5).astype(int)
    return replace(markers, points=points, in_file=positions, shape=None)


def outcome(spoiled, right):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            placed = place_markers(spoiled)
        except fm.InputError:
            return "refused"
    pairs = zip(placed, right, strict=True)
    in_place = all(np.abs(own.points - true.points).max() <= 1 for own, (_, true) in pairs)
    return ("in place" if in_place else "misplaced") + (", warned" if caught else "")


def marker_cases(right):
    sized = [(replace(image, pixel_size=(0.325, 0.325)), own) for image, own in right]
    tagged = [(replace(image, orientation=3), own) for image, own in right]
    shifted = [
        (
            image,
            moved(own, (own.points + 0.37 * np.array(image.shape)) % np.subtract(image.shape, 1)),
        )
        for image, own in right
    ]
    return {
        "right": sized,
        "micrometres": [(image, moved(own, 0.325 * own.points)) for image, own in sized],
        "tag, marked as stored": tagged,
        "tag, marked turned": [
            (image, moved(own, np.subtract(image.shape, 1.0) - own.points)) for image, own in tagged
        ],
        "all files elsewhere": shifted,
        "one file elsewhere": [shifted[0], *right[1:]],
    }


def markers(tally):
    for name in MARKED_SETS:
        for marker_set in "abc":
            right = marked(name, marker_set)
            for case, spoiled in marker_cases(right).items():
                tally[case, outcome(spoiled, right)] += 1


def size_is_dropped(model, planes, size):
    image = fm.Image(planes, "CYX", pixel_size=(size, size), pixel_size_from_file=True)
    return with_checked_pixel_size(model, image).pixel_size is None


def sizes(tally):
    for name in SIZED_SETS:
        model = fm.learn([(replace(i, pixel_size=(1, 1)), own) for i, own in marked(name, "a")])
        for file in list(fm.find_images(DATA / name / "test/images").values())[2:4]:
            planes = file.read().planes()
            for size in (0.25, 0.5, 1.54, 3, 6):
                tally[f"false size x {size}", size_is_dropped(model, planes, size)] += 1
            for size in (0.5, 0.67, 1.5, 3):
                side = int(1000 * min(size, 1))
                other = rescale(
                    planes[:, :side, :side], 1 / size, 1, channel_axis=0, preserve_range=True
                )
                tally[
                    "true size", size_is_dropped(model, other.round().astype(planes.dtype), size)
                ] += 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["markers", "sizes"])
    part, tally = parser.parse_args().part, Counter()
    warnings.simplefilter("ignore", fm.InputWarning)
    for measure in (markers, sizes):
        if part in (None, measure.__name__):
            measure(tally)
    for (case, result), count in sorted(tally.items()):
        print(f"{case:24} {result!s:20} {count}")
