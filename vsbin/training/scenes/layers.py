"""One picture in motion: it slides, turns, zooms and bends. Time is in frames, and speed in pixels a frame."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from vsbin.training.scenes.textures import TEXTURE_SIZE, log_uniform, normal, smooth_noise

LEVEL_PAN_SHARE = 0.15
BRIGHT_SHARE = 0.15


@cache
def screen(size: int) -> Tensor:
    """Each pixel's x and y from the centre, as (size * size, 2)."""
    steps = torch.arange(size) - (size - 1) / 2
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1).flatten(0, 1)


def turned(points: Tensor, angles: Tensor) -> Tensor:
    """(times, pixels, 2), each time's by its own angle."""
    cos, sin = angles.cos(), angles.sin()
    return points @ torch.stack([cos, sin, -sin, cos], 1).view(-1, 2, 2)


class Shake(NamedTuple):
    """A hand trembles within one exposure, so each frame's blur differs from what the flow predicts."""

    reach: Tensor  # (waves, 3): across, down, and the roll in radians
    rates: Tensor
    phases: Tensor

    @classmethod
    def of(cls, rng: Generator, speed: float) -> Self:
        # Slow swaying, or quick trembling too.
        tremor = rng.uniform(0, 1)
        rates = torch.tensor([[log_uniform(rng, low, 2.5 * low) for _ in range(3)] for low in (0.35, 0.7, 1.3, 3)])
        reach = normal(rng, 4, 3) * speed * torch.tensor([[0.8], [0.8], [0.7 * tremor], [0.4 * tremor]]) / rates
        return cls(reach * torch.tensor([1, 1, rng.uniform(0, 1e-3)]), rates, normal(rng, 4, 3) * np.pi)

    def undone(self, points: Tensor, times: Tensor) -> Tensor:
        pose = (self.reach * torch.sin(times.view(-1, 1, 1) * self.rates + self.phases)).sum(1)
        return turned(points - pose[:, None, :2], pose[:, 2])


class Joint(NamedTuple):
    """A turn about a point, in radians. It is 0 at time 0."""

    pivot: Tensor
    spin: float
    swing: float = 0
    swing_rate: float = 0
    phase: float = 0

    def angles(self, times: Tensor) -> Tensor:
        return times * self.spin + self.swing * (torch.sin(times * self.swing_rate + self.phase) - np.sin(self.phase))


@dataclass(frozen=True)
class Layer:
    picture: Tensor  # RGB, then opacity for all but the background
    placement: Tensor  # 2×2, from screen pixels to the picture's sampling coordinates
    paths: Tensor  # (3, size, size, 2): each pixel's velocity, acceleration and wobble
    wobble_rate: float = 0
    wobble_phase: float = 0
    joints: tuple[Joint, ...] = ()  # the body's first
    fade: float = 0
    shake: Shake | None = None

    @property
    def size(self) -> int:
        return self.paths.shape[1]

    def at(self, times: Tensor) -> Tensor:
        """As (times, channels, size, size)."""
        grid = (self._sources(screen(self.size), self.paths, times) @ self.placement).view(-1, self.size, self.size, 2)
        seen = F.grid_sample(self.picture.expand(len(times), -1, -1, -1), grid, "bilinear", "reflection", False)
        if self.fade:
            seen[:, :3] *= 1 + self.fade * times.view(-1, 1, 1, 1)
        return seen

    def flow(self, start: float, end: float) -> Tensor:
        """Where each pixel at one time has gone by the other, as (2, size, size)."""
        origins, times = screen(self.size), torch.tensor([float(end)])
        wanted, places = self._sources(origins, self.paths, torch.tensor([float(start)])), origins[None]
        angles = sum((joint.angles(times) for joint in self.joints), torch.zeros(1))
        for _ in range(5):
            grid = (places / (self.size / 2)).view(1, self.size, self.size, 2).expand(3, -1, -1, -1)
            paths = F.grid_sample(self.paths.permute(0, 3, 1, 2), grid, "bilinear", "border", False).permute(0, 2, 3, 1)
            places = places + turned(wanted - self._sources(places, paths, times), -angles)
        return (places - origins).view(self.size, self.size, 2).permute(2, 0, 1)

    def _sources(self, points: Tensor, paths: Tensor, times: Tensor) -> Tensor:
        """The spots of the picture that these points show, as (times, pixels, 2). `paths` are those at the points."""
        progress = torch.stack([times, times**2 / 2, torch.sin(times * self.wobble_rate + self.wobble_phase)], 1)
        points = self.shake.undone(points, times) if self.shake else points
        points = points - (progress @ paths.flatten(1)).view(len(times), -1, 2)
        for joint in self.joints:
            points = turned(points - joint.pivot, joint.angles(times)) + joint.pivot
        return points


def moving_layer(rng: Generator, picture: Tensor, size: int, speed: float, is_jerky: bool = False) -> Layer:
    """People and animals stop, start and turn within a frame. With `is_jerky`, so does the layer."""
    bend = 0 if rng.random() < 0.45 else rng.uniform(0, min(0.5, 3 / (speed + 1)))
    spins = rng.random() < 0.2
    wobble_rate = rng.uniform(1, 4)
    wobble = rng.uniform(0, 0.5) / wobble_rate if rng.random() < 0.4 else 0
    strengths = (rng.uniform(0, 0.6) if spins else 1, abs(rng.normal(0, 0.2)), wobble)
    if is_jerky:
        wobble_rate = rng.uniform(1.5, 6)
        strengths = (rng.uniform(0.2, 1), abs(rng.normal(0, 0.45)), rng.uniform(0.2, 1.1) / wobble_rate)
    is_level = rng.random() < LEVEL_PAN_SHARE
    paths = torch.stack([_field(rng, size, speed, bend, is_level) * strength for strength in strengths])
    if is_jerky and rng.random() < 0.5:
        # It changes speed along one line, as a nodding head does.
        sizes = paths.norm(dim=-1).mean((1, 2)).view(3, 1, 1, 1)
        paths[1:] = paths[0] * sizes[1:] / (sizes[0] + 1e-6)
        paths[1] *= int(rng.choice([-1, 1]))

    spin = Joint(normal(rng, 2) * size / 3, float(np.clip(rng.normal(0, speed / 70), -0.3, 0.3)))
    return Layer(
        picture=_brightened(rng, picture) if rng.random() < BRIGHT_SHARE else picture,
        placement=_placement(rng, is_level),
        paths=paths,
        wobble_rate=wobble_rate,
        wobble_phase=rng.uniform(0, 2 * np.pi),
        joints=(spin,) if spins else (),
        fade=rng.normal(0, log_uniform(rng, 0.01, 0.1)) if speed and rng.random() < 0.25 else 0,
    )


def even_layer(rng: Generator, picture: Tensor, size: int, speed: float) -> Layer:
    """A digital pan, as in titles and animation: exactly even, and often by whole pixels."""
    layer = moving_layer(rng, picture, size, speed)
    velocity, paths = layer.paths[0].mean((0, 1)), torch.zeros_like(layer.paths)
    paths[0] = velocity.round() if rng.random() < 0.5 else velocity
    return Layer(layer.picture, layer.placement, paths, fade=layer.fade)


def _placement(rng: Generator, is_level: bool) -> Tensor:
    angle = rng.uniform(0, 2 * np.pi) if rng.random() < 0.4 and not is_level else rng.normal(0, 0.05)
    # A stretched texture has less detail one way, as a blurred one does. Seen from the side, ground
    # and water are drawn out along the horizon, which is also the way that cameras pan.
    stretch = log_uniform(rng, 0.25, 1) if rng.random() < (0.6 if is_level else 0.15) else 1
    zoom = log_uniform(rng, 0.6, 1.5) * torch.tensor([stretch**0.5, stretch**-0.5])
    zoom = zoom if is_level else zoom[rng.permutation(2).tolist()]
    return turned(torch.eye(2), torch.tensor([angle]))[0] * zoom * (2 / TEXTURE_SIZE)


def _field(rng: Generator, size: int, speed: float, bend: float, is_level: bool) -> Tensor:
    """A shift at this speed, plus zoom, shear and bending."""
    shift = F.normalize(normal(rng, 2) * torch.tensor([1, 0.03 if is_level else 0.6]), dim=0)
    # Fast things do not zoom in proportion, or they would turn inside out within a scene.
    affine = screen(size).view(size, size, 2) @ normal(rng, 2, 2) * (rng.uniform(0, 0.6) / size * min(speed, 20))
    return (shift + bend * smooth_noise(rng, 2, int(rng.integers(3, 7)), size).permute(1, 2, 0)) * speed + affine


def _brightened(rng: Generator, picture: Tensor) -> Tensor:
    colour = picture[:3] + (picture[:3] - rng.uniform(0.5, 0.8)).relu() * rng.uniform(1, 4)
    return torch.cat([colour, picture[3:]])
