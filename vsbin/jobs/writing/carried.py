"""The ways to carry each of the source's other streams into the output, best first."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from vsbin.jobs.ffmpeg import Facts
from vsbin.jobs.reading.packets import Edit
from vsbin.jobs.writing.containers import Container
from vsbin.jobs.writing.encoders import VP9, X264

OPUS_LAYOUTS = "aformat=channel_layouts=mono|stereo|3.0|quad|5.0|5.1|6.1|7.1"
# atempo plays a sound early by half of its window, for each length that it adds.
ATEMPO_LEAD_MS = 22
BITS_PER_CHANNEL = {"aac": 96_000, "libopus": 64_000}
# Of all data streams, ffmpeg can write only GoPro's telemetry.
GOPRO = "gpmd"


@dataclass(frozen=True)
class Retiming:
    """What a section or slow motion does to time, once the section's start is at zero."""

    slow: Fraction
    length: float  # in the source's seconds


@dataclass(frozen=True)
class Way:
    stream: Facts
    options: dict[str, str]  # ffmpeg's, less the stream specifier
    is_conversion: bool = False  # forced by the container
    apart: tuple[Path, float] | None = None  # a file that holds the stream alone, and its start time

    def arguments(self, position: int) -> list[str]:
        return [word for name, value in self.options.items() for word in (f"-{name}:{position}", value)]


def title(stream: Facts) -> str:
    kind = "cover art" if is_cover(stream) else stream.get("codec_type", "unknown")
    return f"{kind} stream {stream['index']} ({stream.get('codec_name', stream.get('codec_tag_string'))})"


def is_cover(stream: Facts) -> bool:
    return bool(stream["disposition"]["attached_pic"])


def ways(stream: Facts, container: Container, retiming: Retiming | None, edit: Edit = None) -> list[Way]:
    match stream.get("codec_type"):
        case "audio":
            return list(_audio(stream, container, retiming, edit))
        case "subtitle":
            conversions = [Way(stream, {"c": codec}, is_conversion=True) for codec in container.subtitles]
            return [Way(stream, {"c": "copy"} | (subtitle_timing(retiming) if retiming else {})), *conversions]
        case "video" if is_cover(stream):
            return [Way(stream, {"c": "copy"})] if container.muxer in ("matroska", "mp4") else []
        case "video":
            return list(_video(stream, container, retiming, edit))
        case "data" if stream.get("codec_tag_string") == GOPRO and not container.is_matroska:
            return [] if retiming and retiming.slow != 1 else [Way(stream, {"c": "copy", "copypriorss": "0"})]
        case "attachment" if container.muxer == "matroska":
            return [Way(stream, {"c": "copy"})]
    return []


def _audio(stream: Facts, container: Container, retiming: Retiming | None, edit: Edit) -> Iterator[Way]:
    codec, filters = stream.get("codec_name", ""), list[str]()
    if edit == "inside":
        # The pieces overlap by part of a packet.
        filters = ["aresample=async=1:min_hard_comp=0.001"]
    if retiming:
        # Silence fills any time before the sound starts, which must be stretched too.
        filters += ["atrim=start=0", "aresample=async=1:first_pts=0", *_stretching(retiming.slow)]
        filters.append(f"atrim=end={retiming.length * retiming.slow:.6f}")
    # MP4 and MOV can hide the start again.
    is_cut = bool(retiming) or edit == "inside" or (edit == "start" and container.is_matroska)
    # A lossless stream is cut at the very sample, at no cost.
    if is_cut and (codec in ("flac", "alac") or codec.startswith(("pcm_s", "pcm_f", "pcm_u"))):
        yield Way(stream, {"c": codec, "filter": ",".join(filters) or "anull"})
    is_slowed = bool(retiming and retiming.slow != 1)
    if not is_slowed and edit != "inside":
        yield Way(stream, {"c": "copy"} | ({"copypriorss": "0"} if is_cut else {}))

    options = {"c": container.audio}
    if container.audio in BITS_PER_CHANNEL:
        options["b"] = str(BITS_PER_CHANNEL[container.audio] * stream.get("channels", 2))
    if container.audio == "libopus":
        filters.append(OPUS_LAYOUTS)
    yield Way(stream, options | {"filter": ",".join(filters) or "anull"}, not is_slowed)


def _stretching(slow: Fraction) -> list[str]:
    """atempo keeps the pitch, and at most doubles the length."""
    if not (stages := math.ceil(math.log2(slow))):
        return []
    stretch = [f"atempo={float(slow) ** (-1 / stages):.12f}"] * stages
    return ["apad=pad_dur=0.1", *stretch, f"adelay={ATEMPO_LEAD_MS * (slow - 1):.0f}:all=1"]


def subtitle_timing(retiming: Retiming) -> dict[str, str]:
    """Drops the lines outside the section, clips those across its ends, and stretches the rest."""
    end, slow = round(retiming.length * 1000), float(retiming.slow)
    outside = f"lt(pts,0)*lte(pts+duration,0)+gte(pts*tb*1000,{end})"
    start = f"max(PTS,0)*{slow}"
    duration = f"(min(PTS+DURATION,{end}/1000/TB)-max(PTS,0))*{slow}"
    filters = [f"noise=amount=0:drop={outside}", f"setts=pts={start}:dts={start}:duration={duration}"]
    # ffmpeg 5 misinforms these filters if the muxer changes the time base.
    return {"time_base": "1/1000", "bsf": ",".join(text.replace(",", r"\,") for text in filters)}


def _video(stream: Facts, container: Container, retiming: Retiming | None, edit: Edit) -> Iterator[Way]:
    """A second video is not interpolated."""
    if not retiming and edit != "inside" and not (edit and container.is_matroska):
        yield Way(stream, {"c": "copy"})
    cut = f"trim=0:{retiming.length:.6f},setpts=PTS*{float(retiming.slow)}" if retiming else "null"
    for encoder in (VP9,) if container.muxer == "webm" else (X264, VP9):
        options = {name[1:].removesuffix(":v"): value for name, value in zip(encoder[::2], encoder[1::2], strict=True)}
        yield Way(stream, options | {"filter": cut, "fps_mode": "vfr"}, not retiming)
