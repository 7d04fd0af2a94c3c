"""The camera simulator: what a lens, a shutter and a sensor do to a shot. Pictures are RGB, as (frames, 3, h, w)."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol, Self

import torch
from numpy.random import Generator
from torch import Tensor

from vsbin.models.guided.camera.conditioning import LONGEST_OF_CAMERAS
from vsbin.models.operators.sampling import gaussian
from vsbin.training.scenes.textures import log_uniform, normal

DISPLAY_GAMMA = 2.2
# In frames.
SHORTEST_SHUTTER, LONGEST_SHUTTER = 0.16, 1.48
# Of blurs that were made by averaging frames, and are longer than a camera's; and of those that show the frames.
AVERAGED_SHARE, STEPPED_SHARE = 0.22, 0.25
# The shares that get noise, and a codec: of what a camera exposed, and of averaged frames.
CAMERA_DAMAGE, AVERAGED_DAMAGE = 0.75, 0.3
# Of an estimated shutter, as a share of it.
SHUTTER_ERROR = 0.08
SOFT_SHARE, SHARPENED_SHARE = 0.15, 0.12


class Shot(Protocol):
    """Time is in frames."""

    def at(self, times: Tensor) -> Tensor:
        """Sharp. Highlights may lie above white."""

    def instants(self, shutter: float) -> tuple[Tensor, float]:
        """Times about 0 whose mean is an exposure, and its true length: the nearest that the shot allows."""

    def nearest_time(self, time: float) -> float:
        """The nearest that it can show, of those strictly between 0 and 1."""


@dataclass(frozen=True, kw_only=True)
class Lens:
    """What the blurry frames and their truth share."""

    defocus: float = 0  # a Gaussian's width
    sharpening: tuple[float, float] = (1, 0)  # its width and amount

    @classmethod
    def drawn(cls, rng: Generator, soft_share: float = SOFT_SHARE) -> Self:
        sharpening = rng.uniform(0.6, 1.5), rng.uniform(0.3, 1.2) * (rng.random() < SHARPENED_SHARE)
        return cls(defocus=log_uniform(rng, 0.5, 2.5) * (rng.random() < soft_share), sharpening=sharpening)

    def seen(self, pictures: Tensor) -> Tensor:
        pictures, (width, amount) = gaussian(pictures, self.defocus) if self.defocus else pictures, self.sharpening
        return pictures.lerp(gaussian(pictures, width), -amount).clamp(0, 1) if amount else pictures


@dataclass(frozen=True, kw_only=True)
class Camera:
    instants: Tensor
    shutter: float
    linear_light: bool
    lens: Lens

    @classmethod
    def blurring(cls, rng: Generator, shot: Shot, lens: Lens, longest: float = LONGEST_SHUTTER) -> Self:
        is_averaged = longest > LONGEST_OF_CAMERAS and rng.random() < AVERAGED_SHARE
        span = (LONGEST_OF_CAMERAS, longest) if is_averaged else (SHORTEST_SHUTTER, min(longest, LONGEST_OF_CAMERAS))
        instants, shutter = shot.instants(rng.uniform(*span))
        # Equation 14 averages whole frames of a faster camera, which leaves steps in a long blur.
        if rng.random() < STEPPED_SHARE and 3 <= (steps := min(round(shutter * 8), 11)) < len(instants) - 3:
            instants, shutter = (torch.arange(steps) - (steps - 1) / 2) / 8, steps / 8
        return cls(instants=instants, shutter=shutter, linear_light=rng.random() < 0.7 - 0.6 * is_averaged, lens=lens)

    @classmethod
    def sharp(cls, rng: Generator, shot: Shot, lens: Lens) -> Self:
        """No camera is instant: footage that counts as sharp has a short exposure of its own."""
        instants, _ = shot.instants(rng.uniform(0, 0.1) * (rng.random() < 0.6))
        return cls(instants=instants, shutter=0, linear_light=rng.random() < 0.7, lens=lens)

    def film(self, shot: Shot, times: Iterable[float]) -> Tensor:
        return self.lens.seen(torch.stack([expose(shot.at(self.instants + time), self.linear_light) for time in times]))

    def truth(self, shot: Shot, times: Iterable[float]) -> Tensor:
        """What it would film without the blur that is to be removed."""
        if not self.shutter:
            return self.film(shot, times)
        return self.lens.seen(shot.at(torch.tensor(list(times), dtype=torch.float32)).clamp(max=1))

    def is_damaged(self, rng: Generator) -> bool:
        """Drawn once for noise, and once for a codec."""
        return rng.random() < (CAMERA_DAMAGE if self.linear_light else AVERAGED_DAMAGE)


def expose(latent: Tensor, linear_light: bool = False) -> Tensor:
    """The mean of the sharp frames seen while the shutter is open: equation 14, or the same in linear light.

    Light above white is clipped only afterwards, so a highlight leaves a solid streak.
    """
    if linear_light and len(latent) > 1:
        return latent.pow(DISPLAY_GAMMA).mean(0).pow(1 / DISPLAY_GAMMA).clamp(max=1)
    return latent.mean(0).clamp(max=1)


def sensor_noise(rng: Generator, frames: Tensor) -> Tensor:
    """Noise or grain to add to the frames."""
    noise = normal(rng, *frames.shape)
    noise = gaussian(rng.uniform(0, 0.5) * noise + 0.8 * noise[:, :1], log_uniform(rng, 0.2, 0.9))
    return noise * (log_uniform(rng, 0.4, 5) / 255 / noise.std())
