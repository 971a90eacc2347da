"""Paint geometries as a microscope might show them, with a new random look for every episode.

An object is a sum of structures: a body, a rim, a nucleus, granules and so on. Each has a strength
and a colour. The ranges are wider than nature's, so that a real specimen is one more case.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from napari_flim_mbnet.flim.network.geometry import (
    DISTANCE,
    FROM_CENTRE,
    HEIGHT,
    IDENTITIES,
    IDENTITY,
)
from pretraining.crops import Crops, channel, coverage, without
from pretraining.dice import CROPS, Dice, blur, either

BODY, RIM, INNER_RIM, JUNCTION, NUCLEUS, SPECKLE, GRANULES, FIBRES, HALO, SURROUND = range(10)
_STRUCTURES = 10
# How often each structure shows, how strong it can be, and how often it is brighter than the
# background where the body is.
_ODDS = (0.8, 0.55, 0.15, 0.25, 0.45, 0.75, 0.4, 0.2, 0.25, 0.15)
_STRENGTHS = (1.0, 1.1, 0.7, 0.9, 1.0, 0.3, 0.8, 0.5, 0.6, 0.5)
_BRIGHTER = (1.0, 0.6, 0.4, 0.5, 0.55, 0.5, 0.6, 0.55, 0.4, 0.85)


def painted_episodes(
    crops: Crops, dice: Dice, zoom: Tensor, clicked: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Pictures, the geometry of the wanted objects, and where look-alikes lie.

    Where nothing is `clicked`, no look-alike is as large as the wanted objects.
    """
    geometry = crops.geometry(dice, zoom)
    empty = dice.each_crop.chance(0.05).expand_as(channel(geometry, IDENTITY))
    geometry = without(geometry, empty)
    modality = dice.uniform()
    grey, fluorescent = modality < 0.55, (modality > 0.55) & (modality < 0.78)
    palette = _Palette(dice, grey, fluorescent)

    # Some objects are of a second kind, which differs in a few traits. It may be wanted too.
    look = palette.look()
    changed = dice.chance(0.4, _STRUCTURES)[:, :, None]
    other_look = either(changed, palette.look(), look)
    other_look = other_look * either(dice.chance(0.3), dice.log_uniform(0.3, 2), 1.0)[..., None]
    share = dice.chance(0.4) * dice.uniform(0.1, 0.93)
    is_other = (_each_object(geometry, dice.each_crop.uniform(channels=IDENTITIES)) < share).float()
    is_other *= channel(geometry, IDENTITY) > 0
    layers = structures(dice, geometry, zoom)
    picture = either(is_other, _mix(other_look, layers), _mix(look, layers))
    difference = (other_look - look).square().sum((2, 3)) / look.square().sum((2, 3))
    unwanted = is_other * clicked * dice.chance(0.65) * (difference[:, :, None] > 0.3)

    # Other things lie behind them: debris, tissue, or objects of another size and shape.
    tiny = dice.chance(0.4) + 1 - clicked
    ratio = either(tiny, dice.log_uniform(0.12, 0.35), dice.log_uniform(0.4, 3))
    clutter = crops.geometry(dice, zoom * ratio)
    rank = _each_object(clutter, dice.each_crop.uniform(channels=IDENTITIES))
    clutter = without(clutter, (rank > dice.log_uniform(0.05, 3) * dice.chance(0.6)).float())
    alike = dice.chance(0.3) * ((ratio < 0.35) | (ratio > 2.7))
    clutter_look = either(alike[..., None], look, palette.look())
    behind = _mix(clutter_look, structures(dice, clutter, zoom * ratio))
    behind = blur(behind, either(dice.chance(0.3), dice.uniform(1, 4), 0.1))
    behind = behind * dice.log_uniform(0.2, 1.2) + _ground(dice, palette)
    cover = coverage(geometry)
    picture = picture + behind * (1 - cover * either(dice.chance(0.6), 1.0, dice.uniform(0.3, 1)))

    # Some objects lie out of focus.
    defocus = (dice.noise(dice.uniform(15, 40)) - 0.3).clamp(0, 1) * dice.chance(0.25)
    picture = picture.lerp(blur(picture, dice.uniform(1, 2.5) * zoom.clamp(max=1)), defocus)
    picture = _optics(dice, picture, grey, fluorescent, zoom)
    look_alikes = torch.maximum(unwanted, coverage(clutter) * (1 - cover))
    return picture, without(geometry, unwanted), look_alikes


class _Palette:
    """Colours that go together: greys, one dye for each channel, or two or three stains."""

    def __init__(self, dice: Dice, grey: Tensor, fluorescent: Tensor) -> None:
        self._dice, self._grey, self._fluorescent = dice, grey, fluorescent
        identity = torch.eye(3, device=dice.device).view(1, 1, 9, 1, 1)
        dyes = identity + dice.uniform(channels=9) * dice.chance(0.15, 9)
        stains = 0.7 + dice.uniform(-0.6, 0.6, 9) * dice.uniform(0.3, 1)
        self._colours = either(fluorescent, dyes, stains).view(-1, 1, 3, 3)

    def colours(self, count: int) -> Tensor:
        """(episodes, 1, 3, count, 1, 1)."""
        dice = self._dice
        amounts = dice.uniform(channels=3 * count).view(-1, 1, 3, count)
        amounts = amounts + 0.35 * dice.chance(0.7)[..., 0] * self._first_colour()
        amounts = (amounts * 14).softmax(2)
        return either(self._grey[..., None], 1.0, (self._colours @ amounts)[..., None, None])

    def _first_colour(self) -> Tensor:
        return (torch.arange(3, device=self._dice.device) == 0)[:, None]

    def look(self) -> Tensor:
        """Each structure's colour, times its strength."""
        dice = self._dice
        strengths = [
            dice.chance(odds) * dice.uniform(0.15 * most, most) * dice.sign(brighter)
            for odds, most, brighter in zip(_ODDS, _STRENGTHS, _BRIGHTER, strict=True)
        ]
        # Something must show where an object ends.
        hidden = (strengths[BODY].abs() + strengths[RIM].abs()) < 0.2
        strengths[RIM] = either(hidden, dice.uniform(0.3, 1) * dice.sign(), strengths[RIM])
        strengths[NUCLEUS] = either(
            self._fluorescent * dice.chance(0.6), dice.uniform(0.4, 1.5), strengths[NUCLEUS]
        )
        stacked = torch.cat(strengths, 2)
        stacked = either(self._fluorescent * dice.chance(0.8, _STRUCTURES), stacked.abs(), stacked)
        return self.colours(_STRUCTURES) * stacked[:, :, None]


def _mix(look: Tensor, layers: Tensor) -> Tensor:
    return (look[..., 0, 0] @ layers.flatten(3)).unflatten(3, layers.shape[3:])


def _each_object(geometry: Tensor, table: Tensor) -> Tensor:
    """Every pixel's entry in a table that has a channel for each identity."""
    identities = channel(geometry, IDENTITY)
    return table.flatten(2).gather(2, identities.long().flatten(2)).view_as(identities)


def structures(dice: Dice, geometry: Tensor, zoom: Tensor) -> Tensor:
    """A map for each structure, of about unit strength."""

    def varying(most: float) -> Tensor:
        table = dice.each_crop.normal(channels=IDENTITIES).clamp(-2, 2) * dice.uniform(0.03, most)
        return _each_object(geometry, table.exp())

    inside, height = coverage(geometry), channel(geometry, HEIGHT)
    distance = channel(geometry, DISTANCE)
    depth, away = distance.clamp(min=0), (-distance).clamp(min=0)
    detail = zoom.clamp(0.6, 4) ** dice.uniform(0.3, 1)
    fine = dice.noise(dice.log_uniform(0.5, 2.2, 3) * detail, dice.log_uniform(0.7, 1.5))
    coarse = dice.noise(dice.uniform(2.5, 7, 3) * zoom.clamp(0.4, 4))
    speckle, grains, strands = fine.split(1, 2)
    patches, gaps, lumps = coarse.split(1, 2)

    # The body is flat, a dome, a mound around the centre, or pale in the middle.
    from_centre = channel(geometry, FROM_CENTRE)
    dome = (height + 0.02) ** (dice.uniform(0, 1.1) * dice.chance(0.7))
    mound = torch.exp(-from_centre * dice.uniform(0.3, 2) * dice.chance(0.25))
    pallor = 1 - dice.chance(0.15) * dice.uniform(0.3, 1) * torch.exp(-((from_centre / 0.22) ** 2))
    is_dim = _each_object(geometry, dice.each_crop.chance(0.5, IDENTITIES)) * dice.chance(0.08)
    dimming = either(is_dim, dice.log_uniform(0.08, 0.4), 1.0)
    brightness = inside * varying(0.55)
    body = brightness * dome * mound * pallor * (patches * dice.uniform(0, 0.3)).exp()
    # A nucleus takes the place of the cytoplasm in some stains.
    nucleus = nuclei(dice, geometry, lumps)
    body = body * (1 - nucleus * dice.chance(0.25) * dice.uniform(0.4, 1))
    nucleus = nucleus * varying(0.35) * (1 + dice.uniform(0, 0.35) * grains)

    unevenness = (1 + gaps * dice.uniform(0, 0.8)).clamp(min=0)
    width = dice.log_uniform(0.6, 2.2) * detail
    across_rim = (distance - dice.uniform(-0.3, 1) * width) / width
    rim = torch.exp(-across_rim.square()) * unevenness * either(inside, brightness.sqrt(), 1.0)
    inner_rim = inside * torch.exp(-((depth - 2.5 * width) / width).square())
    junction = blur(_contacts(geometry), width)
    junction = junction * width * 1.5 * unevenness

    near_centre = torch.exp(-from_centre * dice.uniform(0, 2))
    texture = brightness * varying(0.5) * near_centre.sqrt()
    granules = texture * (grains - dice.uniform(0.3, 2)).clamp(0, 0.7) * 2
    fibres = texture * torch.exp(-8 * (0.5 * strands + gaps).square())
    halo = (1 - inside) * torch.exp(-away / (dice.uniform(1, 5) * zoom)) * unevenness
    # Where the objects are nuclei, their cells surround them.
    reach = dice.uniform(3, 14) * zoom * (1 + 0.4 * lumps)
    surround = (1 - inside) * (reach - away).clamp(0, 2) / 2 * (1 + 0.25 * strands + 0.3 * patches)
    maps = body, rim, inner_rim, junction, nucleus, texture * speckle, granules, fibres, halo
    return torch.cat([*maps, surround], 2) * dimming


def nuclei(dice: Dice, geometry: Tensor, lumps: Tensor) -> Tensor:
    """One in each object, around its centre, and off its outline."""
    radius = dice.uniform(0.14, 0.42) * (1 + dice.uniform(0.05, 0.3) * lumps)
    within = ((radius - channel(geometry, FROM_CENTRE)) * 20).clamp(0, 1)
    return within * (channel(geometry, DISTANCE) - 1.2).clamp(0, 1)


def _contacts(geometry: Tensor) -> Tensor:
    """1 where two objects touch."""
    identity = channel(geometry, IDENTITY).flatten(0, 1)
    highest = functional.max_pool2d(identity, 3, 1, 1)
    lowest = -functional.max_pool2d(-identity, 3, 1, 1)
    return ((highest != lowest) & (lowest > 0)).float().unflatten(0, (-1, CROPS))


def _ground(dice: Dice, palette: _Palette) -> Tensor:
    """Clouds, grain, specks and fibres."""
    noise = dice.noise(dice.log_uniform(0.7, 9, 4), dice.log_uniform(1, 5) ** dice.chance(0.3))
    clouds, grain, specks, fibres = noise.split(1, 2)
    specks = (specks - dice.uniform(1.5, 3)).clamp(0, 0.5) * 6
    layers = torch.cat([clouds, grain, specks, 2 * torch.exp(-10 * fibres.square())], 2)
    strengths = dice.chance(0.35, 4) * dice.log_uniform(0.015, 0.2, 4) * dice.sign(0.5, 4)
    return _mix(palette.colours(4) * strengths[:, :, None], layers)


def _optics(dice: Dice, density: Tensor, grey: Tensor, fluorescent: Tensor, zoom: Tensor) -> Tensor:
    """Emission, absorption, phase contrast, differential interference or defocused bright field."""
    density = blur(density, dice.log_uniform(0.35, 1.3))
    reach = zoom.clamp(0.5, 3)
    wide = blur(density, dice.log_uniform(2, 9) * reach)
    hazy = density + wide * dice.uniform(0, 1) * dice.chance(0.5)
    absorbed = torch.exp(-(density * dice.log_uniform(0.3, 2)).clamp(min=-0.5))
    # Thick objects turn the phase so far that they shine.
    turn = dice.log_uniform(0.5, 4)
    phase = -torch.sin(((density - wide * dice.uniform(0.6, 1)) * turn).clamp(-4.5, 4.5))
    angle = dice.uniform(0, 2 * math.pi)
    down, across = torch.gradient(density, dim=(3, 4))
    relief = 3 * (down * angle.cos() + across * angle.sin()) + density * dice.normal(0.25)
    fringes = density - blur(density, dice.uniform(0.8, 2.5) * reach)
    fringes = fringes - dice.uniform(0, 1) * blur(fringes, dice.uniform(1.5, 3) * reach)
    fringes = 3 * fringes * dice.sign() - density * dice.uniform(0, 0.4)

    kind = dice.uniform()
    label_free = either(kind < 0.2, phase, either(kind < 0.31, relief, fringes))
    plain = either(fluorescent | (dice.uniform() < either(grey, 0.65, 0.2)), hazy, absorbed)
    return either(
        (kind < 0.46) & (grey | (~fluorescent & (dice.uniform() < 0.3))), label_free, plain
    )
