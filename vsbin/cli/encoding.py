"""The ffmpeg command that encodes vspipe's video and carries the rest of the source over."""

import json
import subprocess
from pathlib import Path
from typing import Any

from vsbin.errors import Refusal

X264 = ["-c:v", "libx264", "-crf", "16"]
VP9 = ["-c:v", "libvpx-vp9", "-crf", "20", "-b:v", "0"]
# For each suffix: the muxer, its own kind of text subtitle, and the default encoder.
CONTAINERS = {
    ".mkv": ("matroska", "srt", X264),
    ".mp4": ("mp4", "mov_text", X264),
    ".mov": ("mov", "mov_text", X264),
    ".webm": ("webm", "webvtt", VP9),
}
# ffprobe's name for each tag, and ffmpeg's option for it.
COLOUR_TAGS = {
    "color_range": "-color_range",
    "color_space": "-colorspace",
    "color_transfer": "-color_trc",
    "color_primaries": "-color_primaries",
    "chroma_location": "-chroma_sample_location",
}


def encoder_command(source: Path, draft: Path, suffix: str, encoder: list[str] | None) -> list[str]:
    if suffix not in CONTAINERS:
        raise Refusal(f"the output must end in one of {', '.join(CONTAINERS)}")
    muxer, text_codec, default_encoder = CONTAINERS[suffix]
    facts = _probe(source)
    videos = [stream for stream in facts["streams"] if stream.get("codec_type") == "video"]
    if not videos:
        raise Refusal(f"{source} has no video")
    video = videos[0]
    # vspipe's video starts at zero, wherever it started beside the audio.
    delay = float(video.get("start_time", 0)) - float(facts["format"].get("start_time", 0))

    command = ["ffmpeg", "-v", "error", "-nostdin", "-progress", "pipe:1"]
    command += ["-itsoffset", f"{max(delay, 0):.6f}", "-f", "matroska", "-i", "pipe:0", "-i", str(source)]
    command += ["-map", "0:v", "-map", "1:a?", "-map", "1:s?", "-c:a", "copy"]
    command += ["-map_metadata", "1", "-map_chapters", "1", *_aspect(video)]
    if muxer == "matroska":
        # Attachments hold the subtitles' fonts.
        command += ["-map", "1:t?"]
    subtitles = [stream for stream in facts["streams"] if stream.get("codec_type") == "subtitle"]
    for number, stream in enumerate(subtitles):
        can_copy = muxer == "matroska" and stream.get("codec_name") != "mov_text"
        command += [f"-c:s:{number}", "copy" if can_copy else text_codec]
    # An RGB source is encoded as YUV, which its tags do not describe.
    if video.get("color_space") != "gbr":
        for tag, option in COLOUR_TAGS.items():
            if video.get(tag, "unknown") not in ("unknown", "unspecified", "reserved"):
                command += [option, video[tag]]
    timing = ["-fps_mode", "passthrough", "-enc_time_base:v", "1/120000"]
    return [*command, *timing, *(encoder or default_encoder), "-f", muxer, str(draft)]


def _aspect(video: dict[str, Any]) -> list[str]:
    """vspipe's stream has square pixels, and a rotated source is already turned upright."""
    if video.get("sample_aspect_ratio", "1:1") == "1:1":
        return []
    sides = video["display_aspect_ratio"].split(":")
    is_turned = any(abs(data.get("rotation", 0)) % 180 == 90 for data in video.get("side_data_list", ()))
    return ["-aspect", ":".join(reversed(sides) if is_turned else sides)]


def _probe(source: Path) -> dict[str, Any]:
    command = ["ffprobe", "-v", "error", "-show_streams", "-show_format", "-of", "json", str(source)]
    answer = subprocess.run(command, capture_output=True, check=False)
    if answer.returncode:
        raise Refusal(f"{source} is not a video that ffmpeg can read")
    return json.loads(answer.stdout)
