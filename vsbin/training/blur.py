"""What a camera does to a sharp scene."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from vsbin.models.operators.sampling import gaussian
from vsbin.training.textures import log_uniform

DISPLAY_GAMMA = 2.2


def expose(latent: Tensor, linear_light: bool = False) -> Tensor:
    """The mean of the sharp frames seen while the shutter is open: equation 14, or the same in linear light.

    Light above white is clipped only afterwards, so a highlight leaves a solid streak.
    """
    if linear_light:
        return latent.pow(DISPLAY_GAMMA).mean(0).pow(1 / DISPLAY_GAMMA).clamp(max=1)
    return latent.mean(0).clamp(max=1)


def sensor_noise(rng: Generator, frames: Tensor) -> Tensor:
    """Noise or grain to add to RGB frames."""
    noise = torch.from_numpy(rng.standard_normal(tuple(frames.shape), np.float32))
    noise = gaussian(rng.uniform(0, 0.5) * noise + 0.8 * noise[:, :1], log_uniform(rng, 0.2, 0.9))
    return noise * (log_uniform(rng, 0.4, 5) / 255 / noise.std())
