"""What the default network sees of an image."""

from typing import NamedTuple

import numpy as np
import torch

from napari_flim_mbnet.exposure import Exposure
from napari_flim_mbnet.scaling import enlarge, shrink

_DETAIL_GAIN = 6  # brings a sharp shell to about the contrast of a stained object


class Levelled(NamedTuple):
    coarse: np.ndarray
    """(C + 1, h, w) on the working grid. The last channel is the detail that shrinking lost."""
    fine: np.ndarray
    """(C, H, W)."""


def level(planes: np.ndarray, exposure: Exposure, factor: int) -> Levelled:
    """Level raw (C, H, W) planes, and shrink them by `factor`.

    A clear egg differs from its surroundings in little but its thin shell, which averaging would
    erase. So the strength of the lost detail, above that of the noise, becomes a channel.
    """
    small = shrink(planes, factor)
    levelling = exposure.levelling(small)
    fine = levelling.apply(planes)
    coarse = shrink(fine, factor)
    lost = fine.mean(0, keepdims=True) - enlarge(
        coarse.mean(0, keepdims=True), factor, fine.shape[1:]
    )
    detail = shrink(np.abs(lost), factor)
    detail = _DETAIL_GAIN * (detail - np.quantile(detail[:, ::4, ::4], 0.1))
    return Levelled(np.concatenate([coarse, detail], dtype=np.float32), fine)


def compress(levelled: np.ndarray) -> np.ndarray:
    """The first block's input: bright outliers are damped, and 1 stays 1."""
    return (torch.asinh(2 * torch.from_numpy(levelled)) / float(np.arcsinh(2))).numpy()
