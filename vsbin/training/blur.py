"""What a camera and an encoder do to a sharp scene."""

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from vsbin.models.sampling import gaussian
from vsbin.training.textures import log_uniform

DISPLAY_GAMMA = 2.2


def expose(latent: Tensor, linear_light: bool = False) -> Tensor:
    """The mean of the sharp frames seen while the shutter is open: equation 14, or the same in linear light."""
    if linear_light:
        return latent.pow(DISPLAY_GAMMA).mean(0).pow(1 / DISPLAY_GAMMA)
    return latent.mean(0)


def degrade(rng: Generator, frames: Tensor) -> Tensor:
    """RGB frames after sensor noise or grain, sometimes a codec, and rounding to 8 bits."""
    if rng.random() < 0.45:
        noise = torch.from_numpy(rng.standard_normal(tuple(frames.shape), np.float32))
        noise = gaussian(0.4 * noise + 0.8 * noise[:, :1], rng.uniform(0.3, 1))
        frames = frames + noise * (log_uniform(rng, 0.3, 3.5) / 255 / noise.std())
    pixels = (frames * 255).round().clamp(0, 255).byte().permute(0, 2, 3, 1).contiguous().numpy()
    if rng.random() < 0.25:
        # WebP is a video codec's key frame, deblocking included.
        suffix, setting = (
            (".webp", cv2.IMWRITE_WEBP_QUALITY) if rng.random() < 0.7 else (".jpg", cv2.IMWRITE_JPEG_QUALITY)
        )
        quality = [setting, int(rng.integers(55, 96))]
        for frame in pixels:
            frame[..., ::-1] = cv2.imdecode(cv2.imencode(suffix, frame[..., ::-1], quality)[1], cv2.IMREAD_COLOR)
    return torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255
