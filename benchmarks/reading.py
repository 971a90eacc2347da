"""CPU time and peak memory of reading a large TIFF in overlapping windows, as a batch does.

python benchmarks/reading.py [--side 40000]

The time is given beside that of unpacking each tile or strip just once. It needs `side` squared
bytes of temporary space.
"""

import argparse
import resource
import tempfile
import time
import zlib
from concurrent.futures import ProcessPoolExecutor
from itertools import product, repeat
from pathlib import Path

import numpy as np
import tifffile

from napari_flim_mbnet.io.images import read_image

_STEP, _MARGIN = 2048, 64


def measure(layout: str, side: int, path: Path) -> str:
    shape = (512, 512) if layout == "tiled" else (8, side)
    piece = np.random.default_rng(0).poisson(20, shape).astype(np.uint8).tobytes()
    options = {"tile": shape} if layout == "tiled" else {"rowsperstrip": shape[0]}
    if layout != "uncompressed":
        piece, options = zlib.compress(piece, 1), options | {"compression": "zlib"}
    pieces = repeat(piece, -(-side // shape[0]) * -(-side // shape[1]))
    tifffile.imwrite(path, pieces, shape=(side, side), dtype=np.uint8, bigtiff=True, **options)
    start = time.process_time()
    data = read_image(path).data
    for corner in product(range(0, side, _STEP), repeat=2):
        data[tuple(slice(max(low - _MARGIN, 0), low + _STEP + _MARGIN) for low in corner)]
    ours, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    start = time.process_time()
    with tifffile.TiffFile(path) as file:
        for _ in file.pages.first.segments(maxworkers=1):
            pass
    return f"| {layout} | {ours:.1f} | {time.process_time() - start:.1f} | {peak / 1024:.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=40_000)
    side = parser.parse_args().side
    print("| layout | windows, s | each piece once, s | peak, MiB |")
    for layout in ("tiled", "striped", "uncompressed"):
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as pool:
            print(pool.submit(measure, layout, side, Path(folder, "a.tif")).result(), flush=True)


if __name__ == "__main__":
    main()
