"""Turned, stretched and zoomed crops of the specimens, which all lie in the device's memory."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from napari_flim_mbnet.flim.network.geometry import (
    DISTANCE,
    FLOW_ACROSS,
    FLOW_DOWN,
    IDENTITY,
    KNOWN,
    SIZE,
)
from pretraining.dice import CROPS, Dice, either
from pretraining.specimens import ZOOMS, Specimen


class _Store:
    """(h, w, C) arrays of any size, laid end to end."""

    def __init__(self, arrays: Sequence[np.ndarray], device: torch.device) -> None:
        rows = [torch.from_numpy(array).flatten(0, 1).to(device) for array in arrays]
        self.pixels = torch.cat(rows)
        self.shapes = torch.tensor([array.shape[:2] for array in arrays], device=device)
        areas = self.shapes.prod(1)
        self.starts = areas.cumsum(0) - areas

    def sample(self, index: Tensor, down: Tensor, across: Tensor) -> tuple[Tensor, Tensor]:
        """The bilinear and the nearest values at places that run from 0 to 1 over each array."""
        height, width = self.shapes[index].unbind(-1)
        rows = torch.minimum((down * height - 0.5).clamp(min=0), height - 1.001)
        columns = torch.minimum((across * width - 0.5).clamp(min=0), width - 1.001)
        corner = self.starts[index] + rows.long() * width + columns.long()
        lower, right = rows.frac(), columns.frac()

        def at(places: Tensor) -> Tensor:
            return self.pixels[places[:, :, 0]].movedim(-1, 2)

        upper_row = at(corner).lerp(at(corner + 1), right.half())
        lower_row = at(corner + width).lerp(at(corner + width + 1), right.half())
        bilinear = upper_row.lerp(lower_row, lower.half())
        nearest = at(corner + (lower > 0.5) * width + (right > 0.5))
        return bilinear.float().contiguous(), nearest


class Crops:
    def __init__(
        self, real: list[tuple[str, Specimen]], synthetic: list[Specimen], device: torch.device
    ) -> None:
        """`real` holds the specimens of each kind one after another."""
        specimens = [specimen for _, specimen in real] + synthetic
        self._geometries = _Store([specimen.geometry for specimen in specimens], device)
        self._pictures = _Store([p for specimen in specimens for p in specimen.pictures], device)
        self._foci = torch.from_numpy(np.stack([s.foci for s in specimens])).to(device)
        self._real, self._synthetic = len(real), len(synthetic)

        counts = np.array(list(Counter(kind for kind, _ in real).values()))
        firsts = counts.cumsum() - counts
        areas = np.add.reduceat([specimen.geometry[..., 0].size for _, specimen in real], firsts)
        shares = np.minimum(areas, 2e6) ** 0.4  # a small set is soon known by heart
        self._counts, self._firsts, self._bounds = (
            torch.from_numpy(array).to(device)
            for array in (counts, firsts, shares.cumsum()[:-1] / shares.sum())
        )

    def real(self, dice: Dice, zoom: Tensor) -> tuple[Tensor, Tensor]:
        """Pictures and geometries. An episode's crops are of one kind, often of several images."""
        kind = (dice.uniform()[..., None] > self._bounds).sum(-1)
        choice = either(dice.chance(0.65), dice.each_crop.uniform(), dice.uniform())
        index = self._firsts[kind] + (0.9999 * choice * self._counts[kind]).long()
        geometry, down, across = self._crop(dice, index, zoom, dice.chance(0.5))
        level = (zoom / ZOOMS[0]).log2().add(0.3).round().clamp(0, len(ZOOMS) - 1).long()
        return self._pictures.sample(index * len(ZOOMS) + level, down, across)[0], geometry

    def geometry(self, dice: Dice, zoom: Tensor) -> Tensor:
        """Of synthetic layouts, and sometimes of real masks, to be painted."""
        real = dice.uniform(0, self._real - 0.01)
        synthetic = self._real + dice.uniform(0, self._synthetic - 0.01)
        index = either(dice.chance(0.15), real, synthetic).long().expand(-1, CROPS, -1, -1, -1)
        geometry = self._crop(dice, index, zoom, dice.chance(0.7))[0]
        geometry[:, :, KNOWN] = 1
        return geometry

    def _crop(
        self, dice: Dice, index: Tensor, zoom: Tensor, distorted: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        each = dice.each_crop
        shape = self._geometries.shapes[index].float()
        focus = self._foci[index, each.uniform(0, self._foci.shape[1] - 0.01).long()]
        near_object = each.chance(0.8)
        centre = []
        for axis in range(2):
            length = shape[..., axis]
            place = focus[..., axis] + each.uniform(-0.4, 0.4) * dice.side / zoom.clamp(min=1)
            place = either(near_object, place, each.uniform() * length)
            margin = torch.minimum(0.42 * dice.side / zoom, length / 2) / zoom.clamp(min=1)
            centre.append(place.clamp(margin, length - margin))

        rows, columns = dice.places()
        warp = (each.normal(dice.side / 80, 2 * 25) * distorted).view(-1, 2, 5, 5)
        warp = functional.interpolate(warp, (dice.side,) * 2, mode="bilinear", align_corners=True)
        warp = warp.unflatten(0, (-1, CROPS))
        rows, columns = rows + warp[:, :, :1], columns + warp[:, :, 1:]
        stretch, mirror = (dice.normal(0.15) * distorted).exp(), each.sign()
        quarter_turns = each.uniform(0, 4)
        angle = either(each.chance(0.3), quarter_turns.floor(), quarter_turns) * math.pi / 2
        cosine, sine = angle.cos(), angle.sin()
        down = (cosine * rows + sine * mirror * columns) * stretch / zoom + centre[0]
        across = (cosine * mirror * columns - sine * rows) / stretch / zoom + centre[1]
        down, across = down / shape[..., 0], across / shape[..., 1]
        outside = ((down - 0.5).abs() > 0.5) | ((across - 0.5).abs() > 0.5)
        down, across = 1 - (down % 2 - 1).abs(), 1 - (across % 2 - 1).abs()

        geometry, nearest = self._geometries.sample(index, down, across)
        geometry[:, :, IDENTITY] = nearest[:, :, IDENTITY]
        geometry[:, :, SIZE, None] = nearest[:, :, SIZE, None] + zoom.log2()
        geometry[:, :, DISTANCE, None] *= zoom.clamp(min=1)
        flow_down = nearest[:, :, FLOW_DOWN, None] / stretch
        flow_across = nearest[:, :, FLOW_ACROSS, None] * stretch
        geometry[:, :, FLOW_DOWN, None] = cosine * flow_down - sine * flow_across
        geometry[:, :, FLOW_ACROSS, None] = mirror * (sine * flow_down + cosine * flow_across)
        return torch.cat([geometry, outside], 2), down, across


def channel(geometry: Tensor, index: int) -> Tensor:
    return geometry[:, :, index, None]


def coverage(geometry: Tensor) -> Tensor:
    """How much of each pixel lies in an object."""
    return (channel(geometry, DISTANCE) + 0.5).clamp(0, 1)


def without(geometry: Tensor, removed: Tensor) -> Tensor:
    """With background in place of the objects where `removed` is 1."""
    geometry = geometry.clone()
    geometry[:, :, IDENTITY, None] *= 1 - removed
    geometry[:, :, DISTANCE, None] = either(removed, -4.0, channel(geometry, DISTANCE))
    return geometry
