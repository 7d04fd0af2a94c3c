"""A synthetic shot: textured layers that slide, turn, zoom, bend and hide one another."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from vsbin.training.sources import Sources
from vsbin.training.textures import TEXTURE_SIZE, log_uniform, outline, smooth_noise, texture

LEVEL_PAN_SHARE = 0.15
STEADY_SHARE = 0.12
# People and animals stop, start and turn within a frame. A model that never saw it paints ghosts on them.
JERKY_SHARE = 0.28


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

    def to(self, device: str) -> "Layer":
        tensors = {name: value.to(device) for name, value in vars(self).items() if isinstance(value, Tensor)}
        return replace(self, **tensors)  # type: ignore[arg-type]

    def at(self, times: Tensor) -> Tensor:
        times = times.to(self.paths.device)
        size = self.paths.shape[1]
        progress = torch.stack([times, times**2 / 2, torch.sin(times * self.wobble_rate + self.wobble_phase)], 1)
        points = _screen(size, times.device).view(1, -1, 2) - (progress @ self.paths.flatten(1)).view(len(times), -1, 2)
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
            self.speed = log_uniform(rng, 0.4, 30)
            self._layers = [_steady(rng, _layer(rng, texture(rng, sources), size, self.speed))]
            return
        is_jerky = rng.random() < JERKY_SHARE
        self.speed = log_uniform(rng, 2, 18) if is_jerky else log_uniform(rng, 2.5, 30)
        objects = int(rng.choice(4, p=[0.22, 0.38, 0.25, 0.15]))
        on_tripod = objects > 0 and rng.random() < 0.4
        camera = 0 if on_tripod else self.speed * (rng.uniform(0.1, 1) if objects else 1)
        self._layers = [_layer(rng, texture(rng, sources), size, camera, is_jerky)]
        for index in range(objects):
            overlay = index > 0 and rng.random() < 0.12
            speed = 0 if overlay else self.speed * rng.uniform(0.4, 1)
            layer = _layer(rng, torch.cat([texture(rng, sources), outline(rng)]), size, speed, is_jerky)
            if not overlay and rng.random() < 0.4:
                layer.paths.add_(self._layers[-1].paths).mul_(0.7)
            self._layers.append(layer)

    def to(self, device: str) -> Self:
        self._layers = [layer.to(device) for layer in self._layers]
        return self

    def at(self, times: Tensor) -> Tensor:
        """RGB, as (times, 3, size, size)."""
        background, *objects = (layer.at(times) for layer in self._layers)
        for layer in objects:
            background.lerp_(layer[:, :3], layer[:, 3:])
        return background.clamp_(0, 1)


def _steady(rng: Generator, layer: Layer) -> Layer:
    """A digital pan, as in titles and animation: exactly even, and often by whole pixels."""
    velocity = layer.paths[0].mean((0, 1))
    paths = torch.zeros_like(layer.paths)
    paths[0] = velocity.round() if rng.random() < 0.5 else velocity
    return replace(layer, paths=paths, spin=0, fade=0)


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
        picture=picture,
        placement=turn * zoom * (2 / TEXTURE_SIZE),
        paths=paths,
        spin=float(np.clip(rng.normal(0, speed / 70), -0.3, 0.3)) if spins else 0,
        pivot=_random(rng, 2) * size / 3,
        wobble_rate=wobble_rate,
        wobble_phase=rng.uniform(0, 2 * np.pi),
        fade=rng.normal(0, 0.02) if speed and rng.random() < 0.25 else 0,
    )
