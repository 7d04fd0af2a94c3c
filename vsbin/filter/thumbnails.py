"""Small pictures of a frame, for finding cuts and repeats."""

import math
from typing import Any

import numpy as np
import vapoursynth as vs
from numpy.typing import NDArray

from vsbin.backends.base import Array
from vsbin.colour import ycc_from_rgb
from vsbin.filter.planes import coding_of, scales_of

# Of each cell, evenly spread. More would only take longer.
MOST_ROWS = 10


def read_thumbnail(frame: vs.VideoFrame, size: tuple[int, int]) -> Array:
    """Luma and any chroma, stacked. Each sample is the mean of its cell of the frame."""
    scales = enumerate(scales_of(frame))
    planes = np.stack([(_averaged(np.asarray(frame[index]), size) - zero) / span for index, (zero, span) in scales])
    if not (coding := coding_of(frame.format, frame.props.get("_Transfer"))).is_integer:
        # Roughly as the eye would have it, so that no lamp outweighs the rest of the picture.
        planes = np.arcsinh(planes * 30) / 4 if coding.light == "linear" else np.arcsinh(planes)
    is_rgb = frame.format.color_family == vs.RGB
    return np.asarray(np.einsum("yc,chw->yhw", ycc_from_rgb(), planes) if is_rgb else planes, np.float32)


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
