"""Moves pictures between VapourSynth frames and the luma and chroma arrays that models take.

YUV is only scaled, and its chroma keeps its own size, so a sample that a model leaves alone comes back as it was.
Planes travel in their own type, and are converted where the model runs.
"""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np
import vapoursynth as vs
from numpy.typing import NDArray

from vsbin.backends.base import Backend, Fetch
from vsbin.colour import ycc_from_rgb
from vsbin.stream.plan import FRAME, SMALL, Plan

# The weights of red and blue in luma, by _Matrix.
BT601, BT709, BT2020 = (0.299, 0.114), (0.2126, 0.0722), (0.2627, 0.0593)
LUMA_WEIGHTS = {1: BT709, 4: (0.3, 0.11), 5: BT601, 6: BT601, 7: (0.212, 0.087), 9: BT2020, 10: BT2020}
# In multiples of white. HDR reaches 100, and anything past this is a broken sample.
BRIGHTEST = 1000


def read_picture(backend: Backend[Any], frame: vs.VideoFrame, plan: Plan, step: str = FRAME) -> dict[str, Any]:
    """The step FRAME or SMALL: `luma` and `chroma`, padded right and below, and `matrix`: from RGB, then back to it."""
    xp, size_multiple = backend.arrays, plan.size_multiple << plan.halvings
    height, width = frame.height + -frame.height % size_multiple, frame.width + -frame.width % size_multiple
    planes = []
    for index, (zero, span) in enumerate(scales_of(frame)):
        down, across = (frame.format.subsampling_h, frame.format.subsampling_w) if index else (0, 0)
        plane = _padded(xp, backend.upload(np.asarray(frame[index])), height >> down, width >> across)
        for _ in range(plan.halvings if step == SMALL else 0):
            plane = _halved(plane)
        # In place, since a new array of a frame's size costs more than the arithmetic.
        plane -= zero
        plane /= span
        planes.append(plane)
    matrix = ycc_from_rgb(*_luma_weights(frame))
    if frame.format.color_family == vs.RGB:
        planes = _transform(matrix, planes)
    luma = planes[0][None, None]
    chroma = xp.stack(planes[1:] or [xp.zeros_like(planes[0][::2, ::2])] * 2)[None]
    matrices = np.stack([matrix, np.linalg.inv(matrix)])[None].astype(np.float32)
    return {"luma": luma, "chroma": chroma, "matrix": backend.upload(matrices)}


def alpha_of(frame: vs.VideoFrame) -> vs.VideoFrame | None:
    alpha = frame.props.get("_Alpha")
    return alpha if isinstance(alpha, vs.VideoFrame) else None


def is_sound(frame: vs.VideoFrame) -> bool:
    """Whether a frame and its alpha hold only numbers that could be light."""
    floats = (each for each in (frame, alpha_of(frame)) if each and each.format.sample_type == vs.FLOAT)
    planes = (np.asarray(each[index]) for each in floats for index in range(each.format.num_planes))
    return all(float(plane.min()) >= -BRIGHTEST and float(plane.max()) <= BRIGHTEST for plane in planes)


def frame_bytes(clip: vs.VideoNode) -> int:
    kind = clip.format
    planes = 1 + (kind.num_planes - 1) / (1 << (kind.subsampling_w + kind.subsampling_h))
    return round(clip.width * clip.height * kind.bytes_per_sample * planes)


def write_picture(backend: Backend[Any], luma: Any, chroma: Any, sources: Sequence[vs.VideoFrame]) -> list[Any]:
    """The picture as planes of the first source's format."""
    xp, frame = backend.arrays, sources[0]
    planes = [luma[0, 0], *chroma[0]]
    if frame.format.color_family == vs.RGB:
        planes = _transform(np.linalg.inv(ycc_from_rgb()), planes)
    written = []
    for index, (zero, span) in enumerate(scales_of(frame)):
        like = np.asarray(frame[index])
        samples = planes[index][: like.shape[0], : like.shape[1]] * span
        samples += zero
        # Sharpening must not overshoot the legal range, but what the source had outside it stays.
        legal = zero - span / 2 if _is_chroma(frame, index) else zero
        low = min(legal, *(float(np.min(source[index])) for source in sources))
        high = max(legal + span, *(float(np.max(source[index])) for source in sources))
        if like.dtype.kind == "u":
            low, high = max(low, 0), min(high, (1 << frame.format.bits_per_sample) - 1)
            xp.round(samples, out=samples)
        written.append(_cast(xp, xp.clip(samples, low, high, out=samples), like.dtype.name))
    return written


def filled(source: vs.VideoFrame, fetch: Fetch | None) -> vs.VideoFrame:
    """A copy of the source, with the fetched planes in it."""
    frame = source.copy()
    for index, plane in enumerate(fetch() if fetch else ()):
        np.copyto(np.asarray(frame[index]), plane)
    return frame


def _halved(planes: Any) -> Any:
    rows = planes[..., ::2, :] + planes[..., 1::2, :]
    cells = rows[..., ::2] + rows[..., 1::2]
    cells *= 0.25
    return cells


def _cast(xp: ModuleType, samples: Any, type_name: str) -> Any:
    return xp.asarray(samples, dtype=getattr(xp, type_name), device=samples.device)


def _is_chroma(frame: vs.VideoFrame, index: int) -> bool:
    return frame.format.color_family == vs.YUV and index > 0


def scales_of(frame: vs.VideoFrame) -> list[tuple[int, int]]:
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


def _transform(matrix: NDArray[np.floating], planes: Sequence[Any]) -> list[Any]:
    return [planes[0] * first + planes[1] * second + planes[2] * third for first, second, third in matrix.tolist()]


def _padded(xp: ModuleType, plane: Any, height: int, width: int) -> Any:
    """A new array, in fp32."""
    rows, columns = plane.shape
    padded = xp.empty((height, width), dtype=xp.float32, device=plane.device)
    padded[:rows, :columns] = plane
    padded[:rows, columns:] = padded[:rows, columns - 1 : columns]
    padded[rows:] = padded[rows - 1 : rows]
    return padded
