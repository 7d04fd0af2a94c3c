"""Chooses the encoder and its pixel format, and names what they cannot hold."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from vsbin.errors import Refusal
from vsbin.jobs import ffmpeg
from vsbin.jobs.ffmpeg import Facts
from vsbin.jobs.pixels import FULL, HALF_WIDTH, QUARTER, Pixels
from vsbin.jobs.reading.source import Examined
from vsbin.jobs.request import Request, say
from vsbin.jobs.schedule import Schedule
from vsbin.jobs.writing import icc
from vsbin.jobs.writing.containers import PICTURES, Container
from vsbin.jobs.writing.encoding import Encoding, in_folder, tags_of
from vsbin.jobs.writing.losses import losses
from vsbin.jobs.writing.spatial import Spatial

X264 = ("-c:v", "libx264", "-crf", "16")
X265 = ("-c:v", "libx265", "-crf", "16")
VP9 = ("-c:v", "libvpx-vp9", "-crf", "20", "-b:v", "0", "-row-mt", "1")
PRORES = ("-c:v", "prores_ks", "-profile:v")
FFV1 = ("-c:v", "ffv1", "-level", "3", "-g", "1")
PQ, HLG = 16, 18
# These act on the finished file, and not on the picture.
FOR_THE_FILE = re.compile(r"-([a-z_]+:[as](:\d+)?|acodec|scodec|af|ac|ar|ab|movflags|metadata.*|(?P<alone>an|sn))")


def split_options(options: tuple[str, ...]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The user's options for the encoder, and those for the finished file."""
    picture, file, words = list[str](), list[str](), iter(options)
    for word in words:
        if match := FOR_THE_FILE.fullmatch(word):
            file += [word] if match["alone"] else [word, next(words, "")]
        else:
            picture.append(word)
    return tuple(picture), tuple(file)


def choose(
    request: Request, found: Examined, schedule: Schedule, container: Container, folder: Path
) -> tuple[Encoding, Path, Facts]:
    """Tries it on one frame. Returns that sample too, with ffprobe's account of its stream."""
    first = found.clip[0].std.RemoveFrameProps("_FieldBased")
    source = Pixels.of(first, found.has_alpha_plane if container.is_pictures else found.source.is_transparent)
    spatial = Spatial.of(found.source.file.stream if found.source.file else {})
    profile = first.get_frame(0).props.get("ICCProfile")
    sample = folder / f"1{request.output.suffix}"

    def tried(
        options: tuple[str, ...], pixels: Pixels, size: tuple[int, int], narrows_range: bool = False
    ) -> tuple[Encoding, Pixels, Facts]:
        tags = tags_of(first, pixels, narrows_range)
        encoding = Encoding(
            container=container,
            options=_with_hdr10(options, tags),
            pixels=pixels,
            narrows_range=narrows_range,
            size=size,
            tags=tags,
            spatial=spatial,
            icc_profile=profile
            if sample.suffix.lower() in icc.SUFFIXES and (pixels.family == "gray") == (source.family == "gray")
            else None,
            rate=schedule.rate,
            tick=schedule.tick,
        )
        target = in_folder(folder, f"%d{sample.suffix}") if container.is_pictures else str(sample)
        encoding.write(first, [0, round(1 / schedule.rate / schedule.tick) or 1], target)
        facts = ffmpeg.probe("-show_streams", "-show_frames", "-show_pixel_formats", target)
        if not facts["streams"] or "pix_fmt" not in (stream := facts["streams"][0]):
            raise ffmpeg.Failed("it gives no picture")
        stream["side_data_list"] = [
            data for part in (stream, *facts["frames"]) for data in part.get("side_data_list", ())
        ]
        held = Pixels.described(next(entry for entry in facts["pixel_formats"] if entry["name"] == stream["pix_fmt"]))
        has_alpha = held.has_alpha or "alpha_mode" in map(str.lower, stream.get("tags", {}))
        return encoding, replace(held, has_alpha=has_alpha and pixels.has_alpha), stream

    options, pixels = split_options(request.encoder)[0], source.pipeable()
    is_users = bool(options)
    if container.is_pictures:
        usual, pixels = _for_pictures(source, sample.suffix.lower())
        options = (*usual, *options)
    elif not is_users:
        options, pixels = _default(source, found, container)
        if schedule.holds_last_frame and options in (X264, X265):
            # An MP4 takes its length from the order of decoding.
            options += ("-bf", "0")

    failures = []
    for candidate, size in _for_an_odd_size(pixels, found.size):
        try:
            encoding, held, stream = tried(options, candidate, size)
            # JPEG's own matrix is left to ffmpeg.
            if is_users and not container.is_pictures and held.pipeable() != candidate:
                encoding, held, stream = tried(options, held.pipeable(), size)
            # ProRes, for one, has no way to say that its range is full.
            if held.family == "yuv" and encoding.tags.get("_Range") and stream.get("color_range") != "pc":
                encoding, held, stream = tried(options, encoding.pixels, size, narrows_range=True)
        except ffmpeg.Failed as failure:
            failures.append(failure)
            continue
        for loss in losses(found, source, held, encoding, stream):
            say(loss)
        return encoding, sample, stream
    raise Refusal(f"the encode failed: {failures[0]}")


def _default(source: Pixels, found: Examined, container: Container) -> tuple[tuple[str, ...], Pixels]:
    stream = found.source.file.stream if found.source.file else {}
    is_hdr = found.clip.get_frame(0).props.get("_Transfer") in (PQ, HLG)
    # Players expect 4:2:0 of all but a source that had more chroma in YUV.
    subsampling = source.pipeable().subsampling if source.family == "yuv" and source.subsampling[0] < 2 else QUARTER
    bits = 12 if source.family == "yuv" and source.bits == 12 else 10 if source.bits > 8 else 8
    pixels = Pixels("yuv", bits, subsampling)
    is_odd = pixels.padded(found.size) != found.size

    if container.muxer == "mov" and (source.has_alpha or is_odd or stream.get("codec_name") == "prores"):
        if source.has_alpha or is_odd or subsampling == FULL:
            return (*PRORES, "4444"), Pixels("yuv", 10, FULL, source.has_alpha)
        return (*PRORES, "hq"), Pixels("yuv", 10, HALF_WIDTH)
    if source.has_alpha and container.muxer == "matroska":
        return FFV1, source.pipeable()
    if source.has_alpha and container.muxer == "webm":
        return VP9, Pixels("yuv", 8, QUARTER, has_alpha=True)
    # H.264 and HEVC hold only whole chroma samples.
    if container.muxer == "webm" or is_odd:
        return VP9, pixels
    return X265 if bits > 8 or is_hdr else X264, pixels


def _for_pictures(source: Pixels, suffix: str) -> tuple[tuple[str, ...], Pixels]:
    pixels = Pixels("gray" if source.family == "gray" else "rgb", 8 if source.bits == 8 else 16, FULL, source.has_alpha)
    if suffix != ".exr":
        return PICTURES[suffix], pixels.pipeable()
    # A half holds 11 bits.
    kind = "half" if source.bits <= 10 or (source.is_float and source.bits == 16) else "float"
    options = (*PICTURES[suffix], "-format", kind)
    # An EXR's colours are multiplied by its alpha. Floats are so already, which a newer ffmpeg must be told.
    if source.has_alpha and not source.is_float:
        options += ("-vf", "premultiply=inplace=1")
    elif source.has_alpha and b"alpha_mode" in ffmpeg.run("-h", "filter=setparams"):
        options += ("-vf", "setparams=alpha_mode=premultiplied")
    return options, replace(pixels.pipeable(), bits=32, is_float=True)


def _for_an_odd_size(pixels: Pixels, size: tuple[int, int]) -> Iterator[tuple[Pixels, tuple[int, int]]]:
    """The format and size to try first, and what to fall back on."""
    yield pixels, size
    if any(side % 2 for side in size):
        yield replace(pixels, subsampling=FULL), size
        quarter = Pixels("yuv", pixels.bits, QUARTER, pixels.has_alpha)
        yield quarter, quarter.padded(size)


def _with_hdr10(options: tuple[str, ...], tags: Mapping[str, Any]) -> tuple[str, ...]:
    """Before release 7, ffmpeg does not pass HDR10 metadata to x265, and players look for it in the stream."""
    if "libx265" not in options:
        return options
    settings = ["log-level=error"]
    if "ContentLightLevelMax" in tags:
        settings.append(f"max-cll={tags['ContentLightLevelMax']},{tags['ContentLightLevelAverage']}")
    if "MasteringDisplayPrimariesX" in tags and "MasteringDisplayMaxLuminance" in tags:
        xs, ys = ([*tags[f"MasteringDisplayPrimaries{a}"], tags[f"MasteringDisplayWhitePoint{a}"]] for a in "XY")
        red, green, blue, white = (f"({x * 50000:.0f},{y * 50000:.0f})" for x, y in zip(xs, ys, strict=True))
        most, least = (tags.get(f"MasteringDisplay{end}Luminance", 0) * 10000 for end in ("Max", "Min"))
        settings.append(f"master-display=G{green}B{blue}R{red}WP{white}L({most:.0f},{least:.0f})")
    # Only the last -x265-params counts, and within it the last setting.
    users = [value for name, value in pairwise(options) if name.startswith("-x265-params")]
    return (*options, "-x265-params", ":".join(settings + users[-1:]))
