"""Small pictures of a frame, for finding cuts and repeats."""

import math
from typing import Any

import numpy as np
import vapoursynth as vs
from numpy.typing import NDArray

from vsbin.backends.base import Array
from vsbin.colour import ycc_from_rgb
from vsbin.filter.planes import scales_of


def read_thumbnail(frame: vs.VideoFrame, size: tuple[int, int]) -> Array:
    """Luma and any chroma, stacked. Each sample is the mean of its part of the frame."""
    scales = enumerate(scales_of(frame))
    planes = np.stack([(_averaged(np.asarray(frame[index]), size) - zero) / span for index, (zero, span) in scales])
    is_rgb = frame.format.color_family == vs.RGB
    return np.asarray(np.einsum("yc,chw->yhw", ycc_from_rgb(), planes) if is_rgb else planes, np.float32)


def _averaged(samples: NDArray[Any], size: tuple[int, int]) -> NDArray[Any]:
    for side in size:
        samples = _rows_averaged(samples, side).T
    return samples


def _rows_averaged(samples: NDArray[Any], count: int) -> NDArray[Any]:
    """Over bands of one height, which overlap if they must. Adding whole rows is the fastest way through a frame."""
    height = math.ceil(len(samples) / count)
    # Narrow sums are quicker, and 256 bytes fit in 16 bits.
    total: Any = np.uint16 if samples.dtype == np.uint8 and height <= 256 else np.float32
    if len(samples) == height * count:
        sums = samples.reshape(count, height, -1).sum(1, total)
    else:
        starts = np.linspace(0, len(samples) - height, count).round().astype(int)
        sums = samples[starts[:, None] + np.arange(height)].sum(1, total)
    return sums / np.float32(height)
