"""The network on a CPU, without torch: its layers as a program of steps that each make one row.

A step makes a row as soon as its sources have the rows that it reads, and keeps only those that are
still to be read. So the maps stay in the processor's cache, and no row is made twice.
"""

import numpy as np

from napari_flim_mbnet.compiled.convolution import pack
from napari_flim_mbnet.compiled.jit import flat
from napari_flim_mbnet.compiled.simd import MOST_LANES
from napari_flim_mbnet.mbnet import cpu_kernels
from napari_flim_mbnet.mbnet.architecture import Architecture, ConvolutionSpec

_LINE = 16  # floats in a cache line


class Program:
    """From a (C, h, w) working image to its logits, as `Network` gives them up to rounding.

    Any number of threads may call it at once.
    """

    def __init__(self, architecture: Architecture, weights: dict[str, np.ndarray]) -> None:
        self._architecture, self._stored = architecture, weights
        self._steps = np.zeros(1, cpu_kernels.STEP).view(np.recarray)
        self._steps[["kind", "maps", "down", "across", "kept"]] = (
            cpu_kernels.READ, architecture.channels, 1, 1, 1
        )  # fmt: skip
        self._weights, self._taps = np.empty(0, np.float32), np.empty((0, 3), np.int64)
        skipped = []
        for layer in architecture.layers:
            entering = len(self._steps) - 1
            if layer.kind in ("pool", "nearest"):
                skipped.append(entering)
                pool = layer.kind == "pool"
                self._add(cpu_kernels.POOL if pool else cpu_kernels.SAMPLE, 2, 2, reads=(0, pool))
            elif layer.kind == "up":
                for part in layer.convolutions:
                    self._convolve(part)
                self._add(
                    cpu_kernels.DOUBLE, 0.5, 0.5, added=skipped.pop() if layer.shortcut else -1
                )
            else:
                for part in layer.convolutions[:-1]:
                    self._convolve(part)
                self._convolve(
                    layer.convolutions[-1], layer.leak, entering if layer.shortcut else -1
                )
        self._convolve(architecture.output)
        stride = architecture.stride
        self._add(
            cpu_kernels.WRITE, 1 / stride, 1 / stride, architecture.output.outputs // stride**2
        )

    def _add(
        self,
        kind: int,
        down: float = 1,
        across: float = 1,
        maps: int = 0,
        reads: tuple[int, int] = (0, 0),
        added: int = -1,
    ) -> np.record:
        """Append a step whose grid is so much coarser than the last one's.

        It `reads` these first and last rows of that step, counted from the one that it lies on.
        """
        self._steps = np.append(self._steps, np.zeros(1, cpu_kernels.STEP)).view(np.recarray)
        source, step = self._steps[-2:]
        step.kind, step.maps, step.added, step.kept = kind, maps or source.maps, added, 1
        step.down, step.across = source.down * down, source.across * across
        step.delay = source.delay + reads[1] * source.down
        for other, first in [(source, reads[0])] + [(self._steps[added], 0)] * (added >= 0):
            other.kept = max(other.kept, -((other.delay - step.delay) // other.down) - first + 1)
        return step

    def _convolve(self, part: ConvolutionSpec, leak: float = 1, added: int = -1) -> None:
        kernels = self._stored[f"{part.name}.weight"]
        depthwise = kernels.shape[1:] == (1, 3, 3) and part.inputs == part.outputs
        if part.groups > 1 and not depthwise:
            kernels = kernels * np.eye(part.inputs)[:, :, None, None]
        channel, row, column = np.indices(kernels.shape[1:]).reshape(3, -1)
        row, column = row - part.padding, column - part.padding
        if part.stride > 1:
            # With even and odd columns in maps of their own, each tap reads successive values.
            self._add(cpu_kernels.UNZIP, 1, 2, 2 * part.inputs)
            channel, column = 2 * channel + column % 2, column // 2
        kind = cpu_kernels.DEPTHWISE if depthwise else cpu_kernels.DENSE
        step = self._add(kind, part.stride, 1, part.outputs, (row[0], row[-1]), added)
        step.leak, step.weights, step.first_tap = leak, len(self._weights), len(self._taps)
        step.taps = len(row)
        biases = self._stored.get(f"{part.name}.bias", 0)
        self._weights = np.append(self._weights, pack(kernels, biases))
        self._taps = np.vstack([self._taps, np.column_stack([channel, row, column])])

    def __call__(self, image: np.ndarray) -> np.ndarray:
        channels, height, width = image.shape
        if channels != self._architecture.channels or not image.size:
            raise ValueError(f"the network cannot take an image of the shape {image.shape}")
        steps, period = np.array(self._steps, cpu_kernels.STEP), self._architecture.period
        steps["height"] = -(-height // period) * period // steps["down"]
        steps["width"] = -(-width // period) * period // steps["across"]
        # The line after each row holds the zeros beside it, and spreads rows over the cache's sets.
        steps["pitch"] = -(-steps["width"] // MOST_LANES) * MOST_LANES + _LINE
        sizes = steps["kept"] * steps["maps"] * steps["pitch"]
        memory = np.zeros(sizes.sum() + 4 * MOST_LANES, np.float32)
        aligned = _LINE + -memory.ctypes.data // memory.itemsize % _LINE
        steps["start"] = aligned + sizes.cumsum() - sizes
        out = np.empty((steps["maps"][-1], height * width + MOST_LANES), np.float32)
        pixels, taps = flat(image, np.float32), np.empty(len(self._taps), np.int64)
        cpu_kernels.run(steps, self._weights, self._taps, taps, memory, pixels, height, width, out)
        return out[:, : height * width].reshape(-1, height, width)
