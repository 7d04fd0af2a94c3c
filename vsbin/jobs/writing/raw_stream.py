"""Uncompressed Matroska, which hands ffmpeg each frame's own time, the colour tags and HDR10 metadata in one pipe.

vspipe writes no tags, and as a new process for each chunk it would load the engines again every ten seconds.
"""

import struct
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any

import numpy as np
import vapoursynth as vs

from vsbin.jobs.pixels import Pixels
from vsbin.jobs.writing.spatial import Spatial

SECOND = 10**9
UNKNOWN_SIZE = b"\xff"
# Matroska's IDs for frame properties, which both number as H.273 does.
COLOUR = {"_Matrix": "55B1", "_Transfer": "55BA", "_Primaries": "55BB"}
LIGHT_LEVELS = {"ContentLightLevelMax": "55BC", "ContentLightLevelAverage": "55BD"}
MASTERING = {
    "MasteringDisplayPrimariesX": ("55D1", "55D3", "55D5"),
    "MasteringDisplayPrimariesY": ("55D2", "55D4", "55D6"),
    "MasteringDisplayWhitePointX": ("55D7",),
    "MasteringDisplayWhitePointY": ("55D8",),
    "MasteringDisplayMaxLuminance": ("55D9",),
    "MasteringDisplayMinLuminance": ("55DA",),
}
# Horizontal and vertical, by _ChromaLocation.
SITINGS = {0: (1, 2), 1: (2, 2), 2: (1, 1), 3: (2, 1)}
TAGS = (*COLOUR, *LIGHT_LEVELS, *MASTERING, "_Range", "_ChromaLocation", "_SARNum", "_SARDen")


def header(pixels: Pixels, size: tuple[int, int], rate: Fraction, tags: Mapping[str, Any], spatial: Spatial) -> bytes:
    width, height = size
    # That of one eye's picture.
    shown = Fraction(width * (tags.get("_SARNum") or 1), height * (tags.get("_SARDen") or 1)) / Fraction(*spatial.eyes)
    video = _element(
        "E0",
        _whole("B0", width),  # PixelWidth
        _whole("BA", height),  # PixelHeight
        _whole("54B0", shown.numerator),  # DisplayWidth
        _whole("54BA", shown.denominator),  # DisplayHeight
        _element("2EB524", pixels.fourcc),  # UncompressedFourCC
        _element("55B0", *_colour(tags)),
        *_spatial(spatial),
    )
    track = _element(
        "AE",
        _whole("D7", 1),  # TrackNumber
        _whole("83", 1),  # TrackType
        _element("86", b"V_UNCOMPRESSED"),  # CodecID
        _whole("23E383", round(SECOND / rate)),  # DefaultDuration
        video,
    )
    document = _element("1A45DFA3", _element("4282", b"matroska"))
    segment = bytes.fromhex("18538067") + UNKNOWN_SIZE
    nanosecond_timestamps = _element("1549A966", _whole("2AD7B1", 1))
    return document + segment + nanosecond_timestamps + _element("1654AE6B", track)


def cluster(picture: bytes, start: Fraction, end: Fraction) -> bytes:
    """Times are in seconds."""
    # Track 1, at the cluster's own time, with no flags.
    block = _element("A1", b"\x81\0\0\0", picture)
    group = _element("A0", block, _whole("9B", round((end - start) * SECOND)))
    return _element("1F43B675", _whole("E7", round(start * SECOND)), group)


def samples(frame: vs.VideoFrame, pixels: Pixels, size: tuple[int, int]) -> bytes:
    """In ffmpeg's order of planes, and cropped to `size`."""
    planes = [np.asarray(plane) for plane in frame]
    if pixels.family == "rgb":
        planes = [planes[1], planes[2], planes[0]]
    if pixels.has_alpha:
        planes.append(_alpha(frame, pixels))
    shapes = zip(planes, pixels.plane_shapes(size), strict=True)
    return b"".join(np.ascontiguousarray(plane[:rows, :columns]).data for plane, (rows, columns) in shapes)


def _alpha(frame: vs.VideoFrame, pixels: Pixels) -> np.ndarray[Any, Any]:
    opaque, alpha = 1 if pixels.is_float else (1 << pixels.bits) - 1, frame.props.get("_Alpha")
    if not isinstance(alpha, vs.VideoFrame):
        return np.full((frame.height, frame.width), opaque, pixels.sample_type)
    top = 1 if alpha.format.sample_type == vs.FLOAT else (1 << alpha.format.bits_per_sample) - 1
    scaled = np.asarray(alpha[0], np.float32) * (opaque / top)
    return scaled if pixels.is_float else scaled.round().clip(0, opaque).astype(pixels.sample_type)


def _colour(tags: Mapping[str, Any]) -> Iterator[bytes]:
    yield from (_whole(name, tags[tag]) for tag, name in (COLOUR | LIGHT_LEVELS).items() if tag in tags)
    if "_Range" in tags:
        yield _whole("55B9", 1 + tags["_Range"])
    yield from map(_whole, ("55B7", "55B8"), SITINGS.get(tags.get("_ChromaLocation", -1), ()))
    mastering = [
        _float(name, value)
        for tag, names in MASTERING.items()
        for name, value in zip(names, np.atleast_1d(tags.get(tag, ())), strict=False)
    ]
    if mastering:
        yield _element("55D0", *mastering)


def _spatial(spatial: Spatial) -> Iterator[bytes]:
    if spatial.stereo_mode:
        yield _whole("53B8", spatial.stereo_mode)
    if spatial.projection:
        pose = map(_float, ("7673", "7674", "7675"), spatial.pose)
        yield _element("7670", _whole("7671", spatial.projection), _element("7672", spatial.private), *pose)


def _float(name: str, number: float) -> bytes:
    return _element(name, struct.pack(">d", number))


def _whole(name: str, number: int) -> bytes:
    return _element(name, int(number).to_bytes(8))


def _element(name: str, *parts: bytes) -> bytes:
    return b"".join([bytes.fromhex(name), (1 << 56 | sum(map(len, parts))).to_bytes(8), *parts])
