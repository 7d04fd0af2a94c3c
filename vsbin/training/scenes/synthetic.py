"""A synthetic shot: textured layers that move and hide one another."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from vsbin.training.scenes import outlines, textures
from vsbin.training.scenes.layers import Joint, Layer, Shake, even_layer, moving_layer
from vsbin.training.scenes.textures import TEXTURE_SIZE, log_uniform, normal, texture
from vsbin.training.sources import Sources

DIGITAL_PAN_SHARE = 0.14
THIN_THINGS_SHARE = 0.14
# A model that never saw things stop and start within a frame paints ghosts on people.
JERKY_SHARE = 0.28
LIMBS_SHARE = 0.25
# Of shots whose layers differ in colour, and hardly in brightness.
EQUAL_LUMA_SHARE = 0.07
MOST_INSTANTS = 32


@dataclass(frozen=True)
class LayeredShot:
    layers: list[Layer]
    speed: float  # of its fastest parts, roughly

    @classmethod
    def drawn(
        cls, rng: Generator, sources: Sources, size: int, fastest: float, thin_share: float = THIN_THINGS_SHARE
    ) -> Self:
        if rng.random() < DIGITAL_PAN_SHARE:
            speed = log_uniform(rng, 0.4, fastest)
            return cls([even_layer(rng, texture(rng, sources), size, speed)], speed)
        if rng.random() < thin_share:
            speed = log_uniform(rng, 5, min(fastest, 30))
            return cls(_thin_things(rng, sources, size, speed), speed)
        is_jerky = rng.random() < JERKY_SHARE
        speed = log_uniform(rng, 2, fastest * (0.6 if is_jerky else 1))
        layers = _scenery(rng, sources, size, speed, is_jerky)
        return cls(_of_equal_luma(rng, layers) if rng.random() < EQUAL_LUMA_SHARE else layers, speed)

    def shaken(self, rng: Generator, speed: float) -> Self:
        shake = Shake.of(rng, speed)
        return type(self)([replace(layer, shake=shake) for layer in self.layers], self.speed + 2 * speed)

    def instants(self, shutter: float) -> tuple[Tensor, float]:
        count = min(math.ceil(self.speed * shutter / 0.9 + 1e-3) + 2 * (shutter > 0.15), MOST_INSTANTS)
        return ((torch.arange(count) + 0.5) / count - 0.5) * shutter, shutter

    def nearest_time(self, time: float) -> float:
        return time

    def at(self, times: Tensor) -> Tensor:
        background, *objects = (layer.at(times) for layer in self.layers)
        for layer in objects:
            background.lerp_(layer[:, :3], layer[:, 3:])
        return background.clamp_(min=0)

    def flow(self, start: float, end: float) -> Tensor:
        """Of the foremost layer at each pixel."""
        flow = self.layers[0].flow(start, end)
        for layer in self.layers[1:]:
            flow = torch.where(layer.at(torch.tensor([float(start)]))[0, 3] > 0.5, layer.flow(start, end), flow)
        return flow


def _scenery(rng: Generator, sources: Sources, size: int, speed: float, is_jerky: bool) -> list[Layer]:
    has_limbs = rng.random() < LIMBS_SHARE
    objects = int(rng.choice(4, p=[0.6, 0.4, 0, 0] if has_limbs else [0.2, 0.4, 0.25, 0.15]))
    has_foreground = has_limbs or objects > 0
    camera = 0 if has_foreground and rng.random() < 0.4 else speed * (rng.uniform(0.1, 1) if has_foreground else 1)
    layers = [moving_layer(rng, texture(rng, sources), size, camera, is_jerky)]
    for _ in range(objects):
        picture = torch.cat([texture(rng, sources), outlines.outline(rng)])
        layer = moving_layer(rng, picture, size, speed * rng.uniform(0.4, 1), is_jerky)
        if rng.random() < 0.4:
            layer.paths.add_(layers[-1].paths).mul_(0.7)
        layers.append(layer)
    return layers + (_limb(rng, sources, size, speed, is_jerky) if has_limbs else [])


def _limb(rng: Generator, sources: Sources, size: int, speed: float, is_jerky: bool) -> list[Layer]:
    """Segments that each swing about the end of the one before. The last may be a hand, with fingers."""
    # Skin and cloth have little texture.
    picture = texture(rng, sources)
    picture = picture.lerp(picture.mean((1, 2), keepdim=True), rng.uniform(0, 0.9))
    body = moving_layer(rng, picture, size, speed * rng.uniform(0, 0.5), is_jerky)
    limb = [replace(body, placement=torch.eye(2) * (2 / TEXTURE_SIZE), joints=())]
    start, width, count = normal(rng, 2) * size / 4, log_uniform(rng, 3, 36), int(rng.integers(2, 4))
    for number in range(count):
        reach = rng.uniform(25, 70)
        end = start + torch.nn.functional.normalize(normal(rng, 2) - start / size * 4, dim=0) * reach
        turn, rate = min(speed / reach, 0.5) / count**0.5, rng.uniform(0.5, 2.5)
        joint = Joint(start, rng.normal(0, turn / 2), rng.normal(0, turn / rate), rate, rng.uniform(0, 2 * np.pi))
        opacity = outlines.segment(rng, start, end, width, has_fingers=number == count - 1 and rng.random() < 0.5)
        shaded = torch.cat([picture * rng.uniform(0.8, 1.1), opacity])
        limb.append(replace(limb[-1], picture=shaded, joints=(*limb[-1].joints, joint)))
        start, width = end, width * rng.uniform(0.6, 1)
    return limb[1:]


def _thin_things(rng: Generator, sources: Sources, size: int, speed: float) -> list[Layer]:
    """Balls, rings, spokes or credits that outrun their own width, before a background that may be plain."""
    style = rng.random()
    backdrop = texture(rng, sources) * (rng.uniform(0, 0.1) if style > 0.85 else rng.uniform(0.5, 1))
    opacity = outlines.balls_and_rings(rng) if style < 0.75 else outlines.pages(rng, 1, lines=5)
    paint = textures.painted(rng, sources, opacity, translucent_share=0.3)
    pan = speed * rng.uniform(0.2, 0.8) * (rng.random() < 0.5)
    move = even_layer if rng.random() < 0.7 else moving_layer
    return [even_layer(rng, backdrop, size, pan), move(rng, paint, size, speed)]


def _of_equal_luma(rng: Generator, layers: list[Layer]) -> list[Layer]:
    level, contrast = rng.uniform(0.3, 0.6), rng.uniform(0, 0.3)
    pictures = (textures.recoloured(rng, layer.picture, level, contrast) for layer in layers)
    return [replace(layer, picture=picture) for layer, picture in zip(layers, pictures, strict=True)]
