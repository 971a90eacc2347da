"""How a batch's time and memory grow with the pixels, the files and the cores.

    python benchmarks/scale.py pixels --sides 12650 40000
    python benchmarks/scale.py files --counts 500 5000
    python benchmarks/scale.py cores --count 2000 --side 12650

Each figure is of one `flim-mbnet run`, start-up included, on synthetic nuclei in 16-bit,
zlib-compressed TIFFs. More nuclei are found than are centred on an image, since its frame cuts
some. It needs Linux.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from contextlib import suppress
from functools import cache
from itertools import product
from pathlib import Path
from subprocess import DEVNULL, PIPE

import imagecodecs
import numpy as np
import pandas as pd
import psutil
import tifffile
from scipy import ndimage
from skimage import draw

import napari_flim_mbnet as fm

PERIOD, PITCH, TILE = 1536, 48, 512
FIELD = (520, 696)
# A child's own peak would start at this process's size, so it reads the kernel's figure itself.
COMMAND = """
import sys
from napari_flim_mbnet.cli import main
status = main(sys.argv[1:])
print(next(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line))
sys.exit(status)
"""


@cache
def pattern() -> tuple[np.ndarray, np.ndarray]:
    """A picture that repeats without a seam, and the centres of its nuclei."""
    rng, signal = np.random.default_rng(0), np.zeros((PERIOD, PERIOD), np.float32)
    places = np.argwhere(rng.random((PERIOD // PITCH,) * 2) < 0.7)
    centres = (places * PITCH + PITCH // 2 + rng.integers(-5, 6, places.shape)).astype(int)
    for y, x in centres:
        rows, columns = draw.ellipse(
            y, x, *rng.uniform((13, 10), (17, 13)), None, rng.uniform(0, 3)
        )
        signal[rows, columns] = rng.uniform(500, 800)
    noise = rng.normal(0, 8, signal.shape)
    return (200 + ndimage.gaussian_filter(signal, 1.5) + noise).astype(np.uint16), centres


def write_slide(path: Path, side: int) -> int:
    """Returns the number of nuclei whose centres lie on it."""
    pixels, centres = pattern()

    @cache
    def encoded(y: int, x: int) -> bytes:
        return imagecodecs.zlib_encode(pixels[y : y + TILE, x : x + TILE].copy())

    tiles = (encoded(y % PERIOD, x % PERIOD) for y, x in product(range(0, side, TILE), repeat=2))
    layout = {"shape": (side, side), "dtype": np.uint16, "tile": (TILE, TILE), "bigtiff": True}
    tifffile.imwrite(path, tiles, compression="zlib", **layout)
    return int(np.ceil((side - centres) / PERIOD).prod(axis=1).sum())


def write_fields(folder: Path, count: int) -> int:
    """Fifty different fields, and links to them."""
    pixels, centres = pattern()
    folder.mkdir()
    corners = np.random.default_rng(1).integers(0, (PERIOD - max(FIELD)) // PITCH, (50, 2)) * PITCH
    total = 0
    for index in range(count):
        (y, x), path = corners[index % 50], folder / f"{index:06}.tif"
        if index < 50:
            tifffile.imwrite(path, pixels[y : y + FIELD[0], x : x + FIELD[1]], compression="zlib")
        else:
            path.hardlink_to(folder / f"{index % 50:06}.tif")
        total += ((centres >= (y, x)) & (centres < np.add((y, x), FIELD))).all(axis=1).sum()
    return total


def flim_model(path: Path) -> str:
    pixels, centres = pattern()
    inside = centres[((centres > 30) & (centres < 480)).all(axis=1)][::9]
    between = PITCH * np.random.default_rng(2).integers(1, 10, (12, 2))
    labels = ["nucleus"] * len(inside) + ["background"] * len(between)
    markers = fm.Markers.from_points([*inside, *between], labels)
    fm.save_model(fm.learn([(pixels[:512, :512], markers)]), path)
    return str(path)


def measure(model: str, images: Path, true: int, cores: int | None = None) -> dict:
    out, every = images.with_name("out"), os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(every)[:cores])
    start = time.perf_counter()
    command = [sys.executable, "-c", COMMAND, "run", model, images, "-o", out]
    process, others = psutil.Popen(command, stdout=PIPE, stderr=DEVNULL, text=True), 0
    while process.poll() is None:  # the command reports its own peak, but not that of its workers
        with suppress(psutil.Error):
            others = max(others, sum(own.memory_info().rss for own in process.children(True)))
        time.sleep(0.1)
    seconds = time.perf_counter() - start
    os.sched_setaffinity(0, every)
    if process.returncode:
        raise RuntimeError(f"{command} failed")
    found = pd.read_csv(out / "counts.csv")["count"].sum()
    shutil.rmtree(out)
    return {
        "cores": cores or len(every),
        "seconds": round(seconds, 1),
        "peak MiB": int(process.stdout.read().split()[-1]) // 1024 + others // 2**20,
        "found": found,
        "centred": true,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["pixels", "files", "cores"])
    parser.add_argument("--models", nargs="+", choices=["mbnet", "flim"], default=["mbnet", "flim"])
    parser.add_argument("--sides", "--side", nargs="*", type=int, default=[12_650, 40_000])
    parser.add_argument("--counts", "--count", nargs="+", type=int, default=[500, 5000])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, inputs = Path(name), {}
        for side in options.sides if options.what != "files" else ():
            path = folder / f"{side}.tif"
            inputs[f"{side} x {side}"] = path, write_slide(path, side)
        for count in options.counts if options.what != "pixels" else ():
            inputs[f"{count} files"] = folder / f"{count}", write_fields(folder / f"{count}", count)
        write_slide(folder / "warm.tif", 4200)
        rows = []
        for kind in options.models:
            model = flim_model(folder / "flim.model") if kind == "flim" else "nuclei"
            measure(model, folder / "warm.tif", 0)  # so that no figure includes compiling
            for label, cores in product(inputs, (1, 2) if options.what == "cores" else (None,)):
                rows.append({"model": kind, "input": label} | measure(model, *inputs[label], cores))
    table = pd.DataFrame(rows)
    by = ["model", "input"] if options.what == "cores" else "model"
    ratios = table["seconds"] / table.groupby(by)["seconds"].transform("first")
    table["speed-up" if options.what == "cores" else "time ratio"] = (
        1 / ratios if options.what == "cores" else ratios
    ).round(2)
    print(table.to_string(index=False))


if __name__ == "__main__":
    main()
