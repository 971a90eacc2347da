"""MBnet's forward pass beside ONNX Runtime and torch, and as a share of the processor's peak.

With several threads, ours takes one image on each, as a batch does. ONNX Runtime is timed both so
and with all threads on one image, and the faster counts.
"""

import argparse
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import onnxruntime
import torch
from torch.utils.flop_counter import FlopCounterMode

from napari_flim_mbnet.compiled.jit import jit
from napari_flim_mbnet.compiled.simd import LANES, add, load, multiply_add, store
from napari_flim_mbnet.io.models import load_model
from napari_flim_mbnet.mbnet.examples import Example
from napari_flim_mbnet.mbnet.export import export_onnx
from napari_flim_mbnet.mbnet.model import MbnetModel
from napari_flim_mbnet.mbnet.training import train_mbnet
from napari_flim_mbnet.settings.mbnet import MbnetSettings

COLUMNS = (
    "network", "input", "threads", "ours, ms", "ONNX Runtime, ms", "ratio", "torch, ms",
    "GFLOP/s", "peak GFLOP/s", "share of peak",
)  # fmt: skip
TURNS, CALLS, ROUNDS = 500_000, 10, 5


@jit()
def multiply_in_registers(values: np.ndarray) -> None:
    """Six independent sums keep the multipliers full."""
    a, b, c, d = load(values, 0), load(values, 1), load(values, 2), load(values, 3)
    e, f, w = load(values, 4), load(values, 5), load(values, 6)
    for _ in range(TURNS):
        a, b, c = multiply_add(w, w, a), multiply_add(w, w, b), multiply_add(w, w, c)
        d, e, f = multiply_add(w, w, d), multiply_add(w, w, e), multiply_add(w, w, f)
    store(values, 0, add(add(add(a, b), add(c, d)), add(e, f)))


def seconds(call: Callable[[], object], callers: int) -> float:
    """A call's share of the time, while so many threads make it, in the fastest of some rounds."""

    def work(_: int) -> None:
        for _ in range(CALLS):
            call()

    times = []
    with ThreadPoolExecutor(callers) as pool:
        for _ in range(ROUNDS):
            start = time.perf_counter()
            list(pool.map(work, range(callers)))
            times.append(time.perf_counter() - start)
    return min(times) / (CALLS * callers)


def runtime(graph: bytes, image: np.ndarray, threads: int) -> Callable[[], np.ndarray]:
    """It is told the size beforehand, so that it can fold the padding away and plan its memory."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    for name, size in zip(("batch", "rows", "columns"), (1, *image.shape[1:]), strict=True):
        options.add_free_dimension_override_by_name(name, size)
    session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    return lambda: session.run(["logits"], {"image": image[None]})[0][0]


def compare(name: str, model: MbnetModel, image: np.ndarray, counts: list[int]) -> None:
    graph, network = export_onnx(model), model.network
    np.testing.assert_allclose(model.forward(image), runtime(graph, image, 1)(), atol=1e-3)
    with FlopCounterMode(display=False) as counter:
        network.logits(image)
    for threads in counts:
        torch.set_num_threads(threads)
        loop = seconds(lambda: multiply_in_registers(np.zeros(2 * LANES, np.float32)), threads)
        ours = seconds(partial(model.forward, image), threads)
        splits = {(1, threads), (threads, 1)}
        theirs = min(seconds(runtime(graph, image, each), callers) for each, callers in splits)
        in_torch = seconds(partial(network.logits, image), 1)
        rate, peak = counter.get_total_flops() / ours / 1e9, 2 * 6 * LANES * TURNS / loop / 1e9
        cells = (
            name, "x".join(map(str, image.shape[::-1])), threads, f"{1000 * ours:.2f}",
            f"{1000 * theirs:.2f}", f"{theirs / ours:.1f}", f"{1000 * in_torch:.1f}",
            f"{rate:.0f}", f"{peak:.0f}", f"{rate / peak:.0%}",
        )  # fmt: skip
        print("", *cells, "", sep=" | ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    threads = parser.parse_args().threads
    noise = np.random.default_rng(0).standard_normal((3, 520, 696), np.float32)
    # The time does not depend on what the weights have learned.
    paper = train_mbnet([Example(noise, noise[0] > 0)], MbnetSettings.preset("paper", epochs=1))
    print("", *COLUMNS, "", sep=" | ")
    print("", *["---"] * len(COLUMNS), "", sep=" | ")
    compare("as published", paper, noise[:, :500, :500].copy(), threads)
    compare("default", load_model("nuclei"), noise[:1], threads)


if __name__ == "__main__":
    main()
