"""Small pictures of a frame, for finding cuts and repeats."""

import math
from typing import Any

import numpy as np
import vapoursynth as vs
from numpy.typing import NDArray

from vsbin.backends.base import Array
from vsbin.colour import guide_of, ycc_from_rgb
from vsbin.filter.planes import frame_coding, samples_of, scales_of

# Of each cell, evenly spread. More would only take longer.
MOST_ROWS = 10


def read_thumbnail(frame: vs.VideoFrame, size: tuple[int, int]) -> Array:
    """Luma, any chroma and any alpha, stacked. Each is a mean over a cell. With alpha, the luma is the guide."""
    coding, scales = frame_coding(frame), scales_of(frame)
    cells = [(_averaged(plane, size) - scales[name][0]) / scales[name][1] for name, plane in samples_of(frame).items()]
    planes = np.stack(cells, dtype=np.float32)
    colour = planes[: len(coding.planes)]
    if not coding.is_integer:
        # Roughly as the eye would have it, so that no lamp outweighs the rest of the picture.
        colour[:] = np.arcsinh(colour * 30) / 4 if coding.light == "linear" else np.arcsinh(colour)
    if coding.family == "rgb":
        colour[:] = np.einsum("yc,chw->yhw", ycc_from_rgb(), colour)
    if coding.alpha:
        planes[0] = guide_of(planes[0], planes[-1])
    return planes


def _averaged(samples: NDArray[Any], size: tuple[int, int]) -> NDArray[Any]:
    rows = _bands(samples, size[0], 0)
    # Narrow sums are quicker, and adding whole rows is the fastest way through a frame.
    total: Any = np.uint16 if samples.dtype == np.uint8 else np.float32
    rows = rows[:, :: math.ceil(rows.shape[1] / MOST_ROWS)]
    cells = _bands(rows.sum(1, total).astype(np.float32), size[1], 1)
    return cells @ np.full(cells.shape[2], 1 / (rows.shape[1] * cells.shape[2]), np.float32)


def _bands(samples: NDArray[Any], count: int, axis: int) -> NDArray[Any]:
    """Splits the axis into bands of one width, which overlap if they must."""
    length = samples.shape[axis]
    width = math.ceil(length / count)
    if length == width * count:
        return samples.reshape(*samples.shape[:axis], count, width, *samples.shape[axis + 1 :])
    starts = np.linspace(0, length - width, count).round().astype(int)
    return samples.take(starts[:, None] + np.arange(width), axis)
