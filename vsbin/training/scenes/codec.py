"""What delivery does to a shot: 8 bits of limited range, and mostly a codec with motion compensation."""

import io
from collections.abc import Sequence
from itertools import batched

import av
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from vsbin.colour import ycc_from_rgb
from vsbin.models.operators.sampling import halve

HEVC_SHARE = 0.2
QUALITIES = (14, 28)
SHOTS_PER_ENCODE = 8

# Luma and chroma.
Planes = tuple[Tensor, Tensor]


def as_ycc(rgb: Tensor) -> Tensor:
    return torch.einsum("yc,nchw->nyhw", torch.from_numpy(ycc_from_rgb()), rgb).contiguous()


def as_planes(rgb: Tensor) -> Planes:
    """4:2:0."""
    ycc = as_ycc(rgb)
    return ycc[:, :1], halve(ycc[:, 1:])


def delivered(rng: Generator, shots: Sequence[Planes], are_compressed: Sequence[bool]) -> list[Planes]:
    codes = [to_codes(*planes) for planes in shots]
    for group in batched(np.flatnonzero(are_compressed).tolist(), SHOTS_PER_ENCODE):
        stacked = map(torch.stack, zip(*(codes[number] for number in group), strict=True))
        for number, luma, chroma in zip(group, *compressed(rng, *stacked), strict=True):
            codes[number] = luma, chroma
    return [from_codes(*planes) for planes in codes]


def to_codes(luma: Tensor, chroma: Tensor) -> Planes:
    return (luma * 219 + 16).round().clamp(0, 255), (chroma * 224 + 128).round().clamp(0, 255)


def from_codes(luma: Tensor, chroma: Tensor) -> Planes:
    return (luma - 16) / 219, (chroma - 128) / 224


def compressed(rng: Generator, luma: Tensor, chroma: Tensor) -> Planes:
    """Codes of 4:2:0 shots, as (shots, frames, channels, height, width), after x264 or x265.

    The shots are stacked into one tall video, since starting an encoder costs more than a small shot does.
    """
    shots, frames, _, height, width = luma.shape
    planes = torch.cat([each.permute(1, 2, 0, 3, 4).flatten(1) for each in (luma, chroma)], 1)
    pictures = planes.byte().view(frames, -1, width).numpy()
    # The shot is led into backwards, so that it does not always begin with a key frame.
    lead = int(rng.integers(4))
    decoded = torch.from_numpy(_round_trip(rng, np.concatenate([pictures[lead:0:-1], pictures]))[lead:]).float()
    return (
        decoded[:, : shots * height].reshape(frames, 1, shots, height, width).permute(2, 0, 1, 3, 4),
        decoded[:, shots * height :].reshape(frames, 2, shots, height // 2, width // 2).permute(2, 0, 1, 3, 4),
    )


def _round_trip(rng: Generator, pictures: NDArray[np.uint8]) -> NDArray[np.uint8]:
    # One thread, so that a seed always gives the same scenes.
    options = {"crf": str(rng.integers(*QUALITIES)), "preset": str(rng.choice(["veryfast", "medium"])), "threads": "1"}
    is_hevc = rng.random() < HEVC_SHARE
    if is_hevc:
        options["x265-params"] = "log-level=none:pools=none:frame-threads=1"
    file = io.BytesIO()
    with av.open(file, "w", "matroska") as container:
        stream = container.add_stream("libx265" if is_hevc else "libx264", 24, options)
        assert isinstance(stream, av.VideoStream)
        codec = stream.codec_context
        codec.height, codec.width, codec.pix_fmt = pictures.shape[1] * 2 // 3, pictures.shape[2], "yuv420p"
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "yuv420p")))
        container.mux(stream.encode(None))
    with av.open(io.BytesIO(file.getvalue()), "r") as result:
        return np.stack([frame.to_ndarray() for frame in result.decode(video=0)], dtype=np.uint8)
