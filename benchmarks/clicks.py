"""From a click to the updated result, with three marked 1024x1024 images, beside the forest."""

import argparse
import time
from collections.abc import Callable

import numpy as np
from datasets import SETS, Field, fields, simulate_clicks
from flim import TOUCHING, show, true_area
from forest import Forest, features

import napari_flim_mbnet as fm
from napari_flim_mbnet.flim.memory import Memory

SIDE = 1024
Marked = list[tuple[fm.Image, fm.Markers]]


def mosaics(name: str) -> list[Field]:
    """Three fields, each of training images laid side by side and cut to size."""
    train, found = fields(name, "train"), []
    down, across = (-(-SIDE // size) for size in train[0].mask.shape)
    for index in range(3):
        own = [train[(index * down * across + k) % len(train)] for k in range(down * across)]
        planes, mask = (
            np.block([parts[k : k + across] for k in range(0, len(own), across)])[..., :SIDE, :SIDE]
            for parts in ([f.image.planes() for f in own], [f.mask for f in own])
        )
        found.append(Field(name, fm.Image(np.moveaxis(planes, 0, -1).copy(), "YXC"), mask))
    return found


def sessions(name: str, clicks: int) -> list[Marked]:
    """The markers before the first of the last image's last clicks, and after each."""
    rng = np.random.default_rng(0)
    *others, (image, last) = [(f.image, simulate_clicks(f, (), rng)) for f in mosaics(name)]
    order = rng.permutation(len(last))
    steps = [order[: len(last) - left] for left in range(clicks, -1, -1)]
    return [
        [*others, (image, fm.Markers.from_points(last.points[k], last.labels[k]))] for k in steps
    ]


def seconds(update: Callable[[Marked], object], states: list[Marked]) -> list[float]:
    spent = []
    for marked in states:
        start = time.perf_counter()
        update(marked)
        spent.append(time.perf_counter() - start)
    return spent


def measure_set(name: str, clicks: int) -> dict:
    states, memory, counts = sessions(name, clicks), Memory(), []
    stacks, area = [features(image) for image, _ in states[0]], true_area(name)

    def flim(marked: Marked) -> None:
        counts.append(fm.segment(fm.learn(marked, memory=memory), marked[-1][0]).count)

    def forest(marked: Marked) -> None:
        pairs = [(stack, markers) for stack, (_, markers) in zip(stacks, marked, strict=True)]
        Forest(pairs, area, name in TOUCHING).segment(stacks[-1])

    fm.segment(fm.learn(states[0]), states[0][-1][0])  # so that no time includes compiling
    first, *later = seconds(flim, states)
    baseline = np.median(seconds(forest, states[1:]))
    return {"set": name, "objects": str(counts[-1]), "first_s": first} | {
        "click_s": np.median(later),
        "slowest_s": max(later),
        "forest_s": baseline,
        "ratio": baseline / np.median(later),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    usual = ["nuclei", "histology", "schisto", "blood"]
    parser.add_argument("--sets", nargs="+", choices=SETS, default=usual)
    parser.add_argument("--clicks", type=int, default=7, choices=range(1, 12), help="to time")
    options = parser.parse_args()
    show([measure_set(name, options.clicks) for name in options.sets], ["set", "objects"])
