"""Counts of fluorescent nuclei in damaged pictures: a full field, a sparse one and an empty one.

python benchmarks/damage.py                   # the ready MBnet, and FLIM from the markers `a`
python benchmarks/damage.py --models cells my.model
"""

import argparse
import io
from collections.abc import Callable

import numpy as np
from datasets import DATA, marked
from PIL import Image, ImageDraw
from scipy import ndimage

from napari_flim_mbnet import learn, load_model, read_image, segment

STEMS = "A02_s1", "O13_s3", "L10_s6"
BACKGROUND, NOISE = 150, 6


def compressed(pixels: np.ndarray) -> np.ndarray:
    file = io.BytesIO()
    Image.fromarray((pixels / 8).clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=85)
    return np.array(Image.open(file))


def with_scale_bar(pixels: np.ndarray) -> np.ndarray:
    ink = Image.new("L", pixels.shape[::-1])
    pen = ImageDraw.Draw(ink)
    pen.rectangle((522, 494, 661, 500), fill=255)
    pen.text((550, 463), "50 um", fill=255, font_size=23)
    return np.where(np.asarray(ink) > 127, 4095, pixels)


def with_hot_pixels(pixels: np.ndarray) -> np.ndarray:
    pixels = pixels.copy()
    pixels.flat[np.random.default_rng(0).choice(pixels.size, 20)] = 65535
    return pixels


def bleached(pixels: np.ndarray) -> np.ndarray:
    noise = np.random.default_rng(0).normal(0, NOISE, pixels.shape)
    return ((pixels - float(BACKGROUND)) / 20 + BACKGROUND + noise).astype(np.uint16)


DAMAGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "none": lambda pixels: pixels,
    "JPEG, quality 85": compressed,
    "blur of 1 pixel": lambda pixels: ndimage.gaussian_filter(pixels, 1),
    "median of 3 x 3": lambda pixels: ndimage.median_filter(pixels, 3),
    "background subtracted": lambda pixels: (pixels - 160.0).clip(0).astype(np.uint16),
    "black border of 10 pixels": lambda pixels: np.pad(pixels, 10),
    "rotated by 15 degrees": lambda pixels: ndimage.rotate(pixels, 15, order=1),
    "scale bar": with_scale_bar,
    "20 hot pixels": with_hot_pixels,
    "bleached to a twentieth": bleached,
    "half the size": lambda pixels: ndimage.zoom(pixels, 0.5, order=1),
    "three times the size": lambda pixels: ndimage.zoom(pixels, 3, order=1),
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--models", nargs="+", default=["nuclei", "FLIM"])
    names = parser.parse_args().models
    models = [learn(marked("nuclei", "a")) if n == "FLIM" else load_model(n) for n in names]
    fields = [np.asarray(read_image(DATA / f"nuclei/test/images/{s}.png").data) for s in STEMS]
    print("| damage", *names, sep=" | ", end=" |\n")
    for name, damage in DAMAGES.items():
        counts = [[segment(model, damage(field)).count for field in fields] for model in models]
        print(f"| {name}", *(", ".join(map(str, row)) for row in counts), sep=" | ", end=" |\n")


if __name__ == "__main__":
    main()
