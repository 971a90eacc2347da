"""What cameras, file formats and people do to a picture."""

import math

import torch
from torch import Tensor

from pretraining.dice import Dice, blur, either


def normalized(pictures: Tensor) -> Tensor:
    """As an image is before the network sees it. An episode's crops stand for the whole image."""
    sample = pictures[..., ::5, ::5].transpose(1, 2).flatten(2).sort(2)[0]
    background = sample[:, :, sample.shape[2] // 2, None]
    deviations = (sample - background).abs().flatten(1).sort(1)[0]
    contrast = deviations[:, int(0.99 * deviations.shape[1])] + 1e-4
    return (pictures - background[:, None, :, :, None]) / contrast.view(-1, 1, 1, 1, 1)


def restained(dice: Dice, pictures: Tensor, odds: Tensor) -> Tensor:
    """Other colours, gamma and polarity. Episodes whose `odds` are 0 keep their own."""
    identity = torch.eye(3, device=dice.device)
    order = dice.uniform(channels=3).view(-1, 1, 3).argsort(2)
    mixing = either((odds * dice.chance(0.5))[..., 0], identity[order], identity)
    tint = dice.normal(0.15, 9).view(-1, 1, 3, 3) * (odds * dice.chance(0.25))[..., 0]
    mixing = either((odds * dice.chance(0.12))[..., 0], 1 / 3, mixing + tint)
    pictures = (mixing @ pictures.flatten(3)).view_as(pictures)
    one_dye = dice.uniform(channels=3) ** 3
    pictures = pictures * either(odds * dice.chance(0.08), one_dye / one_dye.amax(2, True), 1.0)
    pictures = pictures * either(odds * dice.chance(0.22), -1.0, 1.0)
    bend = dice.normal(0.35) * (0.3 + odds)
    return pictures * torch.exp(bend * pictures.tanh())


def photographed(dice: Dice, pictures: Tensor, noisy: Tensor) -> Tensor:
    """Uneven light, blur, noise, clipping and compression. `noisy` is 1 where noise is certain."""
    each = dice.each_crop
    is_grey = (pictures[:, :, :1] - pictures[:, :, 1:]).abs().amax((1, 2, 3, 4), True) < 0.01
    light = dice.noise(dice.uniform(25, 70, 2))
    pictures = pictures * (light[:, :, :1] * dice.uniform(0, 0.4) * dice.chance(0.4)).exp()
    pictures = pictures + light[:, :, 1:] * dice.log_uniform(0.03, 0.5) * dice.chance(0.4)
    softness = dice.log_uniform(0.4, 1.5) * dice.chance(0.25) * each.log_uniform(0.7, 1.4)
    blurred = blur(pictures, softness)
    pictures = either(dice.chance(0.2), 1.7 * pictures - 0.7 * blurred, blurred)

    noise = dice.noise(dice.log_uniform(0.25, 1.2).expand(-1, -1, 3, -1, -1))
    noise = either(is_grey | (dice.uniform() < 0.3), noise[:, :, :1], noise)
    shot = (1 + dice.uniform(0, 6) * dice.chance(0.4) * pictures.clamp(0, 4)).sqrt()
    level = dice.log_uniform(0.005, 0.16) * (noisy + dice.chance(0.4)).clamp(max=1)
    pictures = pictures + noise * shot * level * each.log_uniform(0.7, 1.4)
    stripes = dice.white_noise()[..., :1] * dice.chance(0.04) * dice.uniform(0, 0.08)
    hot_pixels = (dice.white_noise() > 3.4) * dice.chance(0.05) * dice.log_uniform(0.5, 6)
    pictures = pictures + stripes + hot_pixels
    # Tiny objects are enlarged for the network, and their noise with them.
    enlarged = blur(pictures + 3 * noise * level, dice.uniform(1.2, 3))
    pictures = either(dice.chance(0.06), enlarged, pictures)

    darkest = either(dice.chance(0.08), dice.uniform(-0.3, 0.06), -99.0)
    brightest = either(dice.chance(0.12), dice.uniform(0.5, 1.2), 99.0)
    is_bright = pictures.pow(3).mean((1, 2, 3, 4), True) > 0
    pictures = either(is_bright, pictures.clamp(darkest, brightest), pictures)
    return either(dice.chance(0.15), _compressed(pictures, dice.log_uniform(0.02, 0.2)), pictures)


def _compressed(pictures: Tensor, step: Tensor) -> Tensor:
    """As JPEG does it: the cosine transform of each 8x8 block is rounded."""
    places = torch.arange(pictures.shape[-1], device=pictures.device)
    wave, place = places[:, None] % 8, places % 8
    cosines = torch.cos(math.pi * wave * (place + 0.5) / 8) * torch.where(wave == 0, 8**-0.5, 0.5)
    cosines = cosines * (places[:, None] // 8 == places // 8)
    step = step * (1 + (wave + place) / 4)
    return cosines.T @ ((cosines @ pictures @ cosines.T / step).round() * step) @ cosines


def exposed(dice: Dice, pictures: Tensor, empty: Tensor) -> Tensor:
    """The normalization depends on what else is in an image, so each crop gets its own error.

    That is greatest in an `empty` field, where it stretches the noise.
    """
    each = dice.each_crop
    sparse = either(dice.chance(0.12), dice.log_uniform(0.4, 8), 1.0)
    gain = (dice.normal(0.25) + each.normal() * dice.uniform(0.03, 0.35)).exp() * sparse
    gain = gain * either(each.chance(0.08), each.log_uniform(0.25, 4), 1.0)
    middle = pictures.mean((3, 4), True)
    stretch = 0.4 / (pictures.std((2, 3, 4), keepdim=True) + 1e-3)
    stretched = (pictures - middle) * stretch.clamp(1, 40) ** each.uniform()
    offset = dice.normal(0.1) + each.normal(0.06)
    is_colour = pictures.std(2, keepdim=True).mean((1, 3, 4), True) > 0.02
    cast = (each.normal(0.07, 3) * is_colour).exp()
    return (either(empty, stretched, pictures) * cast + offset) * gain


def framed(dice: Dice, pictures: Tensor, outside: Tensor) -> tuple[Tensor, Tensor]:
    """With borders, scale bars and the rims of dishes. Also returns where they hide the specimen.

    `outside` is where a border must be.
    """
    each = dice.each_crop
    rows, columns = dice.places()
    angle, radius = each.uniform(0, 2 * math.pi), each.log_uniform(120, 3000)
    offset = radius - each.uniform(0.12, 0.5) * dice.side
    beyond = torch.hypot(rows - offset * angle.cos(), columns - offset * angle.sin()) - radius
    has_edge = each.chance(0.07)
    rings = torch.cos(beyond / each.uniform(1, 5)) * torch.exp(-(beyond / 12).square())
    glare = (0.5 * rings + torch.exp(-(beyond / each.uniform(2, 9)).square())) * each.normal(1.3)
    pictures = pictures + glare * has_edge * each.chance(0.5)

    down = (rows - each.uniform(-0.45, 0.45) * dice.side).abs()
    across = (columns - each.uniform(-0.45, 0.45) * dice.side).abs()
    bar = (down < each.uniform(1, 6)) & (across < each.uniform(10, 50))
    hidden = (outside + has_edge * (beyond > 4) + bar * each.chance(0.04)).clamp(max=1)
    fill = each.sign() * each.log_uniform(0.3, 8) * each.chance(0.5)
    return pictures.lerp(fill.expand_as(pictures), hidden), hidden
