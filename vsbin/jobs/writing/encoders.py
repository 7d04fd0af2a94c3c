"""Chooses the encoder and its pixel format, and names what they cannot hold."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import vapoursynth as vs

from vsbin.errors import Refusal
from vsbin.jobs import ffmpeg
from vsbin.jobs.ffmpeg import Facts
from vsbin.jobs.pixels import FULL, HALF_WIDTH, QUARTER, Pixels
from vsbin.jobs.reading.source import Examined
from vsbin.jobs.request import Request, say
from vsbin.jobs.schedule import Schedule
from vsbin.jobs.writing.containers import PICTURES, Container
from vsbin.jobs.writing.encoding import Encoding, in_folder, tags_of

X264 = ("-c:v", "libx264", "-crf", "16")
X265 = ("-c:v", "libx265", "-crf", "16")
VP9 = ("-c:v", "libvpx-vp9", "-crf", "20", "-b:v", "0", "-row-mt", "1")
PRORES = ("-c:v", "prores_ks", "-profile:v")
FFV1 = ("-c:v", "ffv1", "-level", "3", "-g", "1")
PQ, HLG = 16, 18
HDR10 = {"ContentLightLevelMax": "Content light level", "MasteringDisplayMaxLuminance": "Mastering display"}
NEVER_KEPT = {"DolbyVisionRPU": "Dolby Vision", "HDR10Plus": "HDR10+", "ICCProfile": "the ICC profile"}
NEVER_KEPT_SIDE_DATA = {"Spherical Mapping": "the 360° projection", "Stereo 3D": "the 3D layout"}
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
    sample = folder / f"1{request.output.suffix}"

    def tried(options: tuple[str, ...], pixels: Pixels, size: tuple[int, int]) -> tuple[Encoding, Pixels, Facts]:
        tags = tags_of(first, pixels)
        encoding = Encoding(
            container=container,
            options=_with_hdr10(options, tags),
            pixels=pixels,
            size=size,
            tags=tags,
            rate=schedule.rate,
            tick=schedule.tick,
        )
        target = in_folder(folder, f"%d{sample.suffix}") if container.is_pictures else str(sample)
        encoding.write(first, [0, 1], target)
        facts = ffmpeg.probe("-show_streams", "-show_frames", "-show_pixel_formats", target)
        if not facts["streams"] or "pix_fmt" not in (stream := facts["streams"][0]):
            raise ffmpeg.Failed("it gives no picture")
        stream["side_data_list"] = [data for part in (stream, *facts["frames"]) for data in _side_data(part)]
        held = Pixels.described(next(entry for entry in facts["pixel_formats"] if entry["name"] == stream["pix_fmt"]))
        has_alpha = held.has_alpha or "alpha_mode" in map(str.lower, stream.get("tags", {}))
        return encoding, replace(held, has_alpha=has_alpha and pixels.has_alpha), stream

    options, pixels = split_options(request.encoder)[0], source.pipeable()
    is_users = bool(options)
    if container.is_pictures:
        options, pixels = (*PICTURES[sample.suffix.lower()], *options), _for_pictures(source)
    elif not is_users:
        options, pixels = _default(source, found, container)

    failures = []
    for candidate, size in _for_an_odd_size(pixels, found.size):
        try:
            encoding, held, stream = tried(options, candidate, size)
            # JPEG's own matrix is left to ffmpeg.
            if is_users and not container.is_pictures and held.pipeable() != candidate:
                encoding, held, stream = tried(options, held.pipeable(), size)
        except ffmpeg.Failed as failure:
            failures.append(failure)
            continue
        for loss in _losses(found, source, held, encoding, stream):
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


def _for_pictures(source: Pixels) -> Pixels:
    bits = 8 if source.bits == 8 else 16
    return Pixels("gray" if source.family == "gray" else "rgb", bits, FULL, source.has_alpha).pipeable()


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


def _losses(found: Examined, source: Pixels, held: Pixels, encoding: Encoding, stream: Facts) -> Iterator[str]:
    chosen = f"{stream['codec_name']} in this output"
    if found.source.is_transparent and not held.has_alpha:
        yield f"{chosen} cannot hold the transparency, so it is left out"
    if held.bits < min(source.bits, 16):
        yield f"{chosen} keeps {held.bits} of the source's {source.bits} bits"
    if encoding.size != found.size:
        yield f"{chosen} cannot hold an odd size, so the edge is repeated to {encoding.size[0]}x{encoding.size[1]}"
    kinds = " ".join(data.get("side_data_type", "") for data in stream["side_data_list"])
    if any(tag in encoding.tags and kind not in kinds for tag, kind in HDR10.items()):
        yield f"{chosen} cannot hold the HDR10 metadata, so it is left out"
    yield from (f"{name} is not carried over" for name in _never_kept(found.clip.get_frame(0), found))


def _never_kept(frame: vs.VideoFrame, found: Examined) -> Iterator[str]:
    stream = found.source.file.stream if found.source.file else {}
    yield from (name for tag, name in NEVER_KEPT.items() if tag in frame.props)
    yield from filter(None, (NEVER_KEPT_SIDE_DATA.get(data.get("side_data_type", "")) for data in _side_data(stream)))
    if stream.get("closed_captions"):
        yield "closed captioning"


def _side_data(part: Facts) -> list[Facts]:
    return part.get("side_data_list", [])
