"""The kinds of output, and what each is given in place of a stream that it cannot hold."""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from vsbin.errors import Refusal


@dataclass(frozen=True, kw_only=True)
class Container:
    muxer: str
    audio: str = ""
    subtitles: tuple[str, ...] = ()

    @property
    def is_pictures(self) -> bool:
        return self.muxer == "image2"

    @property
    def is_matroska(self) -> bool:
        return self.muxer in ("matroska", "webm")

    @property
    def writing(self) -> list[str]:
        """ffmpeg's options. It counts MP4's boxes for a projection and a 3D layout as unofficial."""
        return ["-f", self.muxer, *["-strict", "unofficial"] * (self.muxer == "mp4")]

    @property
    def finest_tick(self) -> Fraction:
        return Fraction(1, 1000 if self.is_matroska else 240_000)


VIDEOS = {
    ".mkv": Container(muxer="matroska", audio="flac", subtitles=("srt", "dvdsub")),
    ".mp4": Container(muxer="mp4", audio="aac", subtitles=("mov_text", "dvdsub")),
    ".mov": Container(muxer="mov", audio="aac", subtitles=("mov_text",)),
    ".webm": Container(muxer="webm", audio="libopus", subtitles=("webvtt",)),
}
# ffmpeg's options for each kind of picture.
PICTURES = {
    ".png": ("-c:v", "png"),
    ".tif": ("-c:v", "tiff"),
    ".tiff": ("-c:v", "tiff"),
    ".dpx": ("-c:v", "dpx"),
    ".exr": ("-c:v", "exr", "-compression", "zip16"),
    ".bmp": ("-c:v", "bmp"),
    ".jpg": ("-c:v", "mjpeg", "-q:v", "2"),
    ".jpeg": ("-c:v", "mjpeg", "-q:v", "2"),
}


def container_for(output: Path) -> Container:
    suffix = output.suffix.lower()
    if suffix in PICTURES:
        return Container(muxer="image2")
    if suffix not in VIDEOS:
        raise Refusal(
            f"the output must end in one of {', '.join(VIDEOS)}, or name pictures such as still.png or out/%04d.png"
        )
    return VIDEOS[suffix]
