"""How often images are flagged as unlike the training images, rightly and wrongly.

python benchmarks/domain_shift.py                 # on the test images
python benchmarks/domain_shift.py --split train   # on the training images, to calibrate
"""

import argparse
import time
from collections.abc import Callable, Sequence

import numpy as np
from datasets import DATA, SETS
from scipy import ndimage

from napari_flim_mbnet.core.lazy import bands
from napari_flim_mbnet.io.folders import find_images
from napari_flim_mbnet.preprocessing.channels import match_channels
from napari_flim_mbnet.preprocessing.domain_shift import difference, profile
from napari_flim_mbnet.preprocessing.resampling import Resampled

NAMES = (*SETS, "bccd", "pinworm")
DRAWS, MOST, CHANGED = 20, 50, 8


def noisy(planes: np.ndarray, share: float) -> np.ndarray:
    noise = np.random.default_rng(0).standard_normal(planes.shape, np.float32)
    return planes + share * np.ptp(np.quantile(planes[:, ::4, ::4], [0.005, 0.995])) * noise


CHANGES: dict[str, Callable] = {
    "gain and offset": lambda p: (p * 13 + 900).round(),
    "inverted": lambda p: p.max() - p,
    "blurred, sigma 4": lambda p: noisy(ndimage.gaussian_filter(p, (0, 4, 4)), 0.01),
    "noise of 15%": lambda p: noisy(p, 0.15),
    "saturated": lambda p: np.minimum(p, np.quantile(p[:, ::4, ::4], 0.85)),
    "channels turned": lambda p: np.roll(p, 1, axis=0),
    "a third the size": lambda p: Resampled(p, (1 / 3, 1 / 3)),
    "thrice the size": lambda p: Resampled(p, (3, 3)),
}


def images(name: str, split: str, most: int) -> list[np.ndarray]:
    files = list(find_images(DATA / name / split / "images").values())
    return [files[index].read().planes() for index in bands(len(files), 1, most)]


def flagged(models: Sequence[Sequence[tuple]], looks: Sequence[tuple]) -> str:
    """The share of pairs in which the model flags an image that it did not learn from."""
    pairs = [(model, other) for model in models for other in looks if other not in model]
    return f"{np.mean([bool(difference(*pair)) for pair in pairs]):.0%}" if pairs else "-"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--split", choices=("train", "test"), default="test")
    split, rng = parser.parse_args().split, np.random.default_rng(0)
    known, own, foreign, changed, times = {}, {}, {}, {}, []
    for name in NAMES:
        known[name] = list(map(profile, images(name, "train", 32)))
        tests = images(name, split, MOST)
        start = time.process_time()
        own[name] = list(map(profile, tests))
        times.append((time.process_time() - start) / len(tests))
        some = [tests[index] for index in bands(len(tests), 1, CHANGED)]
        # A model sees a foreign image with its own number of channels.
        foreign[name] = {
            count: [profile(match_channels(p, count)) for p in some] for count in (1, 3)
        }
        changed[name] = [[profile(f(p.astype(np.float32))) for p in some] for f in CHANGES.values()]
    print("", "set", "learned from", "own images", "other sets", *CHANGES, "", sep=" | ")
    for name, looks in known.items():
        channels = len(images(name, "train", 1)[0])
        others = [x for other in NAMES if other != name for x in foreign[other][channels]]
        few = [[looks[i] for i in rng.choice(len(looks), 3, replace=False)] for _ in range(DRAWS)]
        for models in few, [looks]:
            shares = (flagged(models, tests) for tests in (own[name], others, *changed[name]))
            print("", name, len(models[0]), *shares, "", sep=" | ")
    print(f"A look takes {1000 * min(times):.1f} to {1000 * max(times):.1f} ms of CPU time.")


if __name__ == "__main__":
    main()
