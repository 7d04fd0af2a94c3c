"""Moves pictures between VapourSynth frames and the luma and chroma arrays that models take.

YUV is only scaled, and its chroma keeps its own size, so a sample that a model leaves alone comes back as it was.
"""

from collections.abc import Sequence

import numpy as np
import vapoursynth as vs
from numpy.typing import NDArray

from vsbin.backends.base import Array
from vsbin.colour import ycc_from_rgb

# The weights of red and blue in luma, by _Matrix.
BT601, BT709, BT2020 = (0.299, 0.114), (0.2126, 0.0722), (0.2627, 0.0593)
LUMA_WEIGHTS = {1: BT709, 4: (0.3, 0.11), 5: BT601, 6: BT601, 7: (0.212, 0.087), 9: BT2020, 10: BT2020}


def read_picture(frame: vs.VideoFrame, size_multiple: int) -> dict[str, Array]:
    """`luma` and `chroma`, padded right and below, and `matrix`: from RGB, then back to it."""
    planes = [(np.asarray(frame[index], np.float32) - zero) / span for index, (zero, span) in enumerate(_scales(frame))]
    matrix = ycc_from_rgb(*_luma_weights(frame))
    if frame.format.color_family == vs.RGB:
        planes = list(_transform(matrix, planes))
    height, width = frame.height + -frame.height % size_multiple, frame.width + -frame.width % size_multiple
    if len(planes) == 1:
        chroma = np.zeros((1, 2, height // 2, width // 2), np.float32)
    else:
        chroma = _padded(planes[1:], height >> frame.format.subsampling_h, width >> frame.format.subsampling_w)
    matrices = np.stack([matrix, np.linalg.inv(matrix)])[None].astype(np.float32)
    return {"luma": _padded(planes[:1], height, width), "chroma": chroma, "matrix": matrices}


def read_thumbnail(frame: vs.VideoFrame, size: tuple[int, int]) -> Array:
    """Luma and any chroma, stacked. Every sample counts toward it, so NaN anywhere shows."""
    with np.errstate(invalid="ignore", over="ignore"):
        planes = [(_averaged(frame[index], size) - zero) / span for index, (zero, span) in enumerate(_scales(frame))]
        return _transform(ycc_from_rgb(), planes) if frame.format.color_family == vs.RGB else np.stack(planes)


def _averaged(plane: memoryview, size: tuple[int, int]) -> Array:
    samples = np.asarray(plane)
    for axis in (1, 0):
        edges = np.arange(size[axis] + 1) * samples.shape[axis] // size[axis]
        counts = np.expand_dims(np.diff(edges).clip(min=1), 1 - axis).astype(np.float32)
        samples = np.add.reduceat(samples, edges[:-1], axis, np.float32) / counts
    return samples


def write_picture(luma: Array, chroma: Array, sources: Sequence[vs.VideoFrame]) -> vs.VideoFrame:
    """A copy of the first source, with this picture in it."""
    frame = sources[0].copy()
    planes = [luma[0, 0], *chroma[0]]
    if frame.format.color_family == vs.RGB:
        planes = list(_transform(np.linalg.inv(ycc_from_rgb()).astype(np.float32), planes))
    for index, (zero, span) in enumerate(_scales(frame)):
        target = np.asarray(frame[index])
        samples = planes[index][: target.shape[0], : target.shape[1]] * span + zero
        # Sharpening must not overshoot the legal range, but what the source had outside it stays.
        legal_low = zero - span / 2 if _is_chroma(frame, index) else zero
        low = min(
            max(legal_low, 0) if target.dtype.kind == "u" else legal_low, *(np.min(source[index]) for source in sources)
        )
        high = max(legal_low + span, *(np.max(source[index]) for source in sources))
        if target.dtype.kind == "u":
            high = min(high, (1 << frame.format.bits_per_sample) - 1)
            np.rint(samples, out=samples)
        np.clip(samples, float(low), float(high), out=target, casting="unsafe")
    return frame


def _is_chroma(frame: vs.VideoFrame, index: int) -> bool:
    return frame.format.color_family == vs.YUV and index > 0


def _scales(frame: vs.VideoFrame) -> list[tuple[int, int]]:
    """For each plane, the code of black or of no colour, and the span of legal codes."""
    bits, count = frame.format.bits_per_sample, frame.format.num_planes
    if frame.format.sample_type == vs.FLOAT:
        return [(0, 1)] * count
    step, top = 1 << (bits - 8), (1 << bits) - 1
    luma, chroma = (
        ((0, top), (128 * step, top)) if _is_full_range(frame) else ((16 * step, 219 * step), (128 * step, 224 * step))
    )
    return [chroma if _is_chroma(frame, index) else luma for index in range(count)]


def _is_full_range(frame: vs.VideoFrame) -> bool:
    if "_Range" in frame.props:
        return frame.props["_Range"] == 1
    return frame.format.color_family == vs.RGB


def _luma_weights(frame: vs.VideoFrame) -> tuple[float, float]:
    """Only a model that works in RGB needs them, and a wrong guess still round-trips exactly."""
    if frame.format.color_family == vs.RGB:
        return BT601
    # mpv calls the matrix _ColorSpace.
    tag = frame.props.get("_Matrix", frame.props.get("_ColorSpace"))
    guess = BT709 if frame.height > 576 or frame.width > 1024 else BT601
    return LUMA_WEIGHTS.get(tag, guess) if isinstance(tag, int) else guess


def _transform(matrix: Array, planes: Sequence[NDArray[np.floating]]) -> Array:
    return np.einsum("oi,ihw->ohw", matrix, np.stack(planes))


def _padded(planes: Sequence[Array], height: int, width: int) -> Array:
    rows, columns = planes[0].shape
    return np.pad(np.stack(planes), ((0, 0), (0, height - rows), (0, width - columns)), mode="edge")[None]
