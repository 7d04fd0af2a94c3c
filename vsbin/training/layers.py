"""A synthetic shot: textured layers that slide, turn, zoom, bend and hide one another."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from vsbin.training.sources import Sources
from vsbin.training.textures import (
    TEXTURE_SIZE,
    balls_and_rings,
    lettering,
    log_uniform,
    outline,
    smooth_noise,
    texture,
)

LEVEL_PAN_SHARE = 0.15
STEADY_SHARE = 0.17
# People and animals stop, start and turn within a frame. A model that never saw it paints ghosts on them.
JERKY_SHARE = 0.28
HANDHELD_SHARE = 0.35
OVERLAY_SHARE = 0.2
FINE_THINGS_SHARE = 0.14
BRIGHT_SHARE = 0.15


@dataclass(frozen=True)
class Layer:
    picture: Tensor  # RGB, then opacity for all but the background
    placement: Tensor  # 2×2, from screen pixels to the picture's sampling coordinates
    paths: Tensor  # (3, size, size, 2): each pixel's velocity, acceleration and wobble
    spin: float  # radians a frame
    pivot: Tensor
    wobble_rate: float
    wobble_phase: float
    fade: float
    shake: Tensor  # (tremors, 4): each one's reach across and down, its rate and its phase

    def to(self, device: str) -> "Layer":
        tensors = {name: value.to(device) for name, value in vars(self).items() if isinstance(value, Tensor)}
        return replace(self, **tensors)  # type: ignore[arg-type]

    def at(self, times: Tensor) -> Tensor:
        times = times.to(self.paths.device)
        size = self.paths.shape[1]
        progress = torch.stack([times, times**2 / 2, torch.sin(times * self.wobble_rate + self.wobble_phase)], 1)
        points = _screen(size, times.device).view(1, -1, 2) - (progress @ self.paths.flatten(1)).view(len(times), -1, 2)
        points = points - (torch.sin(times[:, None] * self.shake[:, 2] + self.shake[:, 3]) @ self.shake[:, :2])[:, None]
        cos, sin = torch.cos(times * self.spin), torch.sin(times * self.spin)
        turn = torch.stack([cos, sin, -sin, cos], 1).view(-1, 2, 2)
        grid = (points - self.pivot) @ (turn @ self.placement) + self.pivot @ self.placement
        pictures = self.picture.expand(len(times), -1, -1, -1)
        seen = F.grid_sample(pictures, grid.view(-1, size, size, 2), "bilinear", "reflection", align_corners=False)
        seen[:, :3] *= 1 + self.fade * times.view(-1, 1, 1, 1)
        return seen


class LayeredShot:
    """Can be photographed at any instant. Time is in frames, and speed in pixels a frame."""

    def __init__(self, rng: Generator, sources: Sources, size: int) -> None:
        if rng.random() < STEADY_SHARE:
            self.speed = log_uniform(rng, 0.4, 24)
            self._layers = [_steady(rng, _layer(rng, texture(rng, sources), size, self.speed))]
        elif rng.random() < FINE_THINGS_SHARE:
            self.speed = log_uniform(rng, 7, 26)
            self._layers = _fine_things(rng, sources, size, self.speed)
        else:
            is_jerky = rng.random() < JERKY_SHARE
            self.speed = log_uniform(rng, 2, 16 if is_jerky else 26)
            self._layers = _scenery(rng, sources, size, self.speed, is_jerky)
        if rng.random() < OVERLAY_SHARE:
            self._layers.append(_overlay(rng, sources, size))

    def to(self, device: str) -> Self:
        self._layers = [layer.to(device) for layer in self._layers]
        return self

    def at(self, times: Tensor) -> Tensor:
        """RGB, as (times, 3, size, size). Highlights may lie above white."""
        background, *objects = (layer.at(times) for layer in self._layers)
        for layer in objects:
            background.lerp_(layer[:, :3], layer[:, 3:])
        return background.clamp_(min=0)


def _scenery(rng: Generator, sources: Sources, size: int, speed: float, is_jerky: bool) -> list[Layer]:
    is_handheld = not is_jerky and rng.random() < HANDHELD_SHARE
    objects = int(rng.choice(4, p=[0.4, 0.35, 0.2, 0.05] if is_handheld else [0.2, 0.4, 0.25, 0.15]))
    on_tripod = objects > 0 and rng.random() < 0.4
    camera = 0 if on_tripod else speed * (rng.uniform(0.1, 1) if objects else 1)
    layers = [_layer(rng, texture(rng, sources), size, camera * (0.6 if is_handheld else 1), is_jerky)]
    for _ in range(objects):
        picture = torch.cat([texture(rng, sources), outline(rng)])
        layer = _layer(rng, picture, size, speed * rng.uniform(0.4, 1) * (0.6 if is_handheld else 1), is_jerky)
        if rng.random() < 0.4:
            layer.paths.add_(layers[-1].paths).mul_(0.7)
        layers.append(layer)
    if not is_handheld:
        return layers
    shake = _shake(rng, speed * rng.uniform(0.2, 0.6))
    return [replace(layer, shake=shake) for layer in layers]


def _fine_things(rng: Generator, sources: Sources, size: int, speed: float) -> list[Layer]:
    """Balls, rings or credits that outrun their own width, before a background that may be plain."""
    style = rng.random()
    backdrop = texture(rng, sources) * (rng.uniform(0, 0.1) if style > 0.8 else rng.uniform(0.5, 1))
    opacity = balls_and_rings(rng) if style < 0.7 else lettering(rng)
    paint = _paint(rng, sources, opacity, see_through=0.3)
    pace = speed * rng.uniform(0.2, 0.8) * (rng.random() < 0.5)
    return [_steady(rng, _layer(rng, picture, size, each)) for picture, each in ((backdrop, pace), (paint, speed))]


def _paint(rng: Generator, sources: Sources, opacity: Tensor, see_through: float) -> Tensor:
    colour = torch.full((3, TEXTURE_SIZE, TEXTURE_SIZE), rng.uniform(0.8, 1) if rng.random() < 0.75 else 0.05)
    picture = texture(rng, sources) if rng.random() < 0.2 else colour
    return torch.cat([picture, opacity * (rng.uniform(0.25, 0.8) if rng.random() < see_through else 1)])


def _shake(rng: Generator, speed: float) -> Tensor:
    """A hand trembles within one exposure, so each frame's blur differs from what the flow predicts."""
    rates = torch.tensor([[log_uniform(rng, low, 2.5 * low)] for low in (0.5, 1.2, 3)])
    phases = _random(rng, len(rates), 1) * np.pi
    return torch.cat([_random(rng, len(rates), 2) * speed / rates**1.3 * 0.7, rates, phases], 1)


def _overlay(rng: Generator, sources: Sources, size: int) -> Layer:
    """Subtitles, a score or a logo: still, pixel for pixel, and at times see-through."""
    picture = _paint(rng, sources, lettering(rng) if rng.random() < 0.8 else outline(rng), see_through=0.5)
    return replace(_layer(rng, picture, size, 0), picture=picture, placement=torch.eye(2) * (2 / TEXTURE_SIZE))


def _brightened(rng: Generator, picture: Tensor) -> Tensor:
    colour = picture[:3] + (picture[:3] - rng.uniform(0.5, 0.8)).relu() * rng.uniform(1, 4)
    return torch.cat([colour, picture[3:]])


def _steady(rng: Generator, layer: Layer) -> Layer:
    """A digital pan, as in titles and animation: exactly even, and often by whole pixels."""
    velocity = layer.paths[0].mean((0, 1))
    paths = torch.zeros_like(layer.paths)
    paths[0] = velocity.round() if rng.random() < 0.5 else velocity
    return replace(layer, paths=paths, spin=0)


def _screen(size: int, device: torch.device | None = None) -> Tensor:
    steps = torch.arange(size, device=device) - (size - 1) / 2
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1)


def _random(rng: Generator, *shape: int) -> Tensor:
    return torch.from_numpy(rng.standard_normal(shape, np.float32))


def _field(rng: Generator, size: int, bend: float, is_level: bool) -> Tensor:
    """A motion of about one pixel: a shift, plus zoom, shear and bending."""
    shift = F.normalize(_random(rng, 2) * torch.tensor([1, 0.03 if is_level else 0.6]), dim=0)
    affine = _screen(size) @ _random(rng, 2, 2) * (rng.uniform(0, 0.6) / size)
    return shift + affine + bend * smooth_noise(rng, 2, int(rng.integers(3, 7)), size).permute(1, 2, 0)


def _layer(rng: Generator, picture: Tensor, size: int, speed: float, is_jerky: bool = False) -> Layer:
    bend = 0 if rng.random() < 0.45 else rng.uniform(0, min(0.5, 3 / (speed + 1)))
    spins = rng.random() < 0.2
    wobble_rate = rng.uniform(1, 4)
    wobble = rng.uniform(0, 0.5) / wobble_rate if rng.random() < 0.4 else 0
    strengths = (rng.uniform(0, 0.6) if spins else 1, abs(rng.normal(0, 0.2)), wobble)
    if is_jerky:
        wobble_rate = rng.uniform(1.5, 6)
        strengths = (rng.uniform(0.2, 1), abs(rng.normal(0, 0.45)), rng.uniform(0.2, 1.1) / wobble_rate)
    is_level = rng.random() < LEVEL_PAN_SHARE
    paths = torch.stack([_field(rng, size, bend, is_level) * speed * strength for strength in strengths])
    if is_jerky and rng.random() < 0.5:
        # It changes pace along one line, as a nodding head does.
        paths[1:] = (
            paths[0] * paths[1:].norm(dim=-1).mean((1, 2)).view(2, 1, 1, 1) / (paths[0].norm(dim=-1).mean() + 1e-6)
        )
        paths[1] *= int(rng.choice([-1, 1]))

    angle = rng.uniform(0, 2 * np.pi) if rng.random() < 0.4 and not is_level else rng.normal(0, 0.05)
    turn = torch.tensor([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]], dtype=torch.float32)
    # A stretched texture has less detail one way, as a blurred one does. Seen from the side, ground
    # and water are drawn out along the horizon, which is also the way that cameras pan.
    stretch = log_uniform(rng, 0.25, 1) if rng.random() < (0.6 if is_level else 0.15) else 1
    zoom = log_uniform(rng, 0.6, 1.5) * torch.tensor([stretch**0.5, stretch**-0.5])
    zoom = zoom if is_level else zoom[rng.permutation(2).tolist()]
    return Layer(
        picture=_brightened(rng, picture) if rng.random() < BRIGHT_SHARE else picture,
        placement=turn * zoom * (2 / TEXTURE_SIZE),
        paths=paths,
        spin=float(np.clip(rng.normal(0, speed / 70), -0.3, 0.3)) if spins else 0,
        pivot=_random(rng, 2) * size / 3,
        wobble_rate=wobble_rate,
        wobble_phase=rng.uniform(0, 2 * np.pi),
        fade=rng.normal(0, log_uniform(rng, 0.01, 0.1)) if speed and rng.random() < 0.25 else 0,
        shake=torch.zeros(1, 4),
    )
