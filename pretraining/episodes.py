"""A training batch: real and painted crops, the right answers, and a simulated user's clicks."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from napari_flim_mbnet.flim.network.architecture import EMBEDDING_STRIDE
from napari_flim_mbnet.flim.network.geometry import DISTANCE, HEIGHT, KNOWN, OUTSIDE, SIZE
from napari_flim_mbnet.flim.network.loss import Batch
from pretraining import damage
from pretraining.crops import Crops, channel, coverage, without
from pretraining.dice import CROPS, Dice, blur, either
from pretraining.painting import nuclei, painted_episodes

_OBJECT_CLICKS, _BACKGROUND_CLICKS = 7, 13  # at most, in each crop


def batch(crops: Crops, dice: Dice, real_share: float = 0.4) -> Batch:
    real = min(max(round(real_share * dice.episodes), 1), dice.episodes - 1)
    clicked = dice.chance(0.88)
    # Most episodes are near the right scale. The others teach the network how far off it is.
    octaves = either(dice.chance(0.14), dice.uniform(-2.6, 3), dice.normal(0.33))
    zoom = 2 ** (octaves + dice.each_crop.normal() * dice.log_uniform(0.04, 0.4))

    real_pictures, real_geometry = _real_episodes(crops, replace(dice, episodes=real), zoom[:real])
    pictures, geometry, look_alikes = painted_episodes(
        crops, replace(dice, episodes=dice.episodes - real), zoom[real:], clicked[real:]
    )
    pictures = torch.cat([real_pictures, damage.normalized(pictures)])
    geometry = torch.cat([real_geometry, geometry])
    look_alikes = functional.pad(look_alikes, (0, 0) * 4 + (real, 0))
    painted = (torch.arange(dice.episodes, device=dice.device) >= real).float().view(-1, 1, 1, 1, 1)

    pictures = damage.restained(dice, pictures, torch.maximum(painted, dice.chance(0.6)))
    pictures, geometry, pasted = _pasted(dice, pictures, geometry, clicked)
    pictures = damage.photographed(dice, pictures, painted)
    pictures = damage.exposed(dice, pictures, coverage(geometry).amax((3, 4), True) == 0)
    past_frame = channel(geometry, OUTSIDE) * (1 - painted) * dice.chance(0.4)
    pictures, hidden = damage.framed(dice, pictures, past_frame)
    geometry = without(geometry, hidden)
    images = torch.asinh(2 * pictures.nan_to_num().clamp(-50, 50)) / 1.5

    clicks = _clicks(dice, images, geometry, torch.maximum(look_alikes, pasted), clicked)
    return Batch(images.flatten(0, 1), geometry.flatten(0, 1), zoom.flatten(0, 1), *clicks)


def _real_episodes(crops: Crops, dice: Dice, zoom: Tensor) -> tuple[Tensor, Tensor]:
    """Some get a second channel with a painted nuclear stain."""
    pictures, geometry = crops.real(dice, zoom)
    stain = nuclei(dice, geometry, dice.noise(dice.uniform(3, 7)))
    stain = blur(stain * (1 + 0.2 * dice.noise(dice.uniform(0.7, 9))), dice.uniform(0.5, 1.2))
    grey = pictures.mean(2, keepdim=True)
    stained = torch.cat([grey, stain * dice.uniform(0.4, 1.5), grey * dice.chance(0.3)], 2)
    return either(dice.chance(0.06), stained, pictures), geometry


def _pasted(
    dice: Dice, pictures: Tensor, geometry: Tensor, clicked: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Mix two specimens, so that only the clicks can tell which objects are wanted.

    Either the other's objects lie among the wanted ones, or all of its picture lies behind them.
    """
    order = dice.uniform().flatten().argsort()
    itself = (order == torch.arange(len(order), device=order.device)).view_as(clicked)
    mixed = dice.chance(0.13) * clicked * ~itself
    other_cover, cover = coverage(geometry)[order], coverage(geometry)
    margin = (channel(geometry, DISTANCE) + dice.uniform(0.5, 3)).clamp(0, 1)
    shown = either(dice.chance(0.5), other_cover, 1.0) * (1 - margin) * mixed
    pictures = pictures.lerp(pictures[order], blur(shown, dice.uniform(0.4, 1)))
    return pictures, geometry, other_cover * (1 - cover) * mixed


def _clicks(
    dice: Dice, images: Tensor, geometry: Tensor, look_alikes: Tensor, clicked: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Users click inside objects, beside them, on what else catches the eye, and anywhere."""

    def coarse(maps: Tensor) -> Tensor:
        return functional.avg_pool2d(maps.flatten(0, 1), EMBEDDING_STRIDE).unflatten(0, (-1, CROPS))

    def shares(weights: Tensor) -> Tensor:
        return weights / (weights.sum((3, 4), True) + 1e-6)

    def draw(weights: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """Without replacement: each place waits an exponential time, and the first ones win."""
        keys, places = (weights / torch.empty_like(weights).exponential_()).flatten(2).topk(count)
        return places, keys > 0

    cover, known = coarse(coverage(geometry)), coarse(channel(geometry, KNOWN))
    height = coarse(channel(geometry, HEIGHT) * coverage(geometry))
    distance = coarse(channel(geometry, DISTANCE))
    carefulness = either(dice.chance(0.7), 6.0, 1.0)
    inside = height**carefulness * 4 ** -coarse(channel(geometry, SIZE)) * (cover > 0.3)
    clear = (cover < 0.35) * known
    colours = coarse(images)
    usual = (colours * shares(clear)).sum((3, 4), True)
    oddness = (colours - usual).square().mean(2, keepdim=True)
    outside = (
        shares(clear * (distance > -7)) * dice.uniform(0.1, 1)
        + shares(clear * oddness.square()) * dice.uniform(0.1, 1)
        + shares(clear * coarse(look_alikes)) * dice.uniform(0, 0.7)
        + shares(clear) * dice.uniform(0.1, 0.8)
        + shares(known * (height < 0.35) * (cover >= 0.35)) * 0.8 * (clear.mean((3, 4), True) < 0.1)
    )
    object_places, object_found = draw(inside, _OBJECT_CLICKS)
    background_places, background_found = draw(outside, _BACKGROUND_CLICKS)

    def made(found: Tensor, odds_of_any: float) -> Tensor:
        """(episodes, the crop that is told, the crop that is clicked, clicks)."""
        diligence = either(dice.chance(0.75), dice.uniform(0.5, 1), dice.uniform(0.08, 0.5))
        kept = dice.each_crop.uniform(channels=found.shape[2]) < diligence
        kept = (kept * clicked * dice.chance(odds_of_any)).flatten(2) * found
        # Most objects lie far from any click, so a crop seldom knows of its own.
        others = 1 - torch.eye(CROPS, device=dice.device)
        told = torch.maximum(others, dice.each_crop.chance(0.2)[..., 0, 0])
        return kept[:, None] * told[..., None]

    objects = functional.pad(made(object_found, 0.98), (0, _BACKGROUND_CLICKS))
    background = functional.pad(made(background_found, 0.95), (_OBJECT_CLICKS, 0))
    places = torch.cat([object_places, background_places], 2)
    return places, objects.flatten(0, 1).flatten(1), background.flatten(0, 1).flatten(1)
