"""Build the engines for a frame size ahead of time, so that a script starts at once."""

import argparse
import tomllib
from pathlib import Path

import vapoursynth as vs

from vsbin import Interpolate
from vsbin.cli.arguments import add_filter_arguments, filter_arguments
from vsbin.errors import Refusal
from vsbin.filter.options import LONGEST_SIDE, check_clip


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("profiles", type=Path, nargs="+", help="files such as engines/1080p.toml")
    add_filter_arguments(parser, without=("factor", "fpsnum", "fpsden", "scene_threshold"))


def execute(options: argparse.Namespace) -> None:
    for path, clip in [(path, read_profile(path)) for path in options.profiles]:
        # The first step that runs has every engine of the plan built, whichever branches this clip takes.
        Interpolate(clip, **filter_arguments(options)).get_frame(1)
        print(f"{path}: ready")


def read_profile(path: Path) -> vs.VideoNode:
    """A short blank clip of the profile's size and format."""
    try:
        profile = tomllib.loads(path.read_text("utf-8-sig"))
        clip_format = vs.PresetVideoFormat[profile["format"]]
        size = {side: profile[side] for side in ("width", "height")}
        if not all(type(pixels) is int and 0 < pixels <= LONGEST_SIDE for pixels in size.values()):
            raise ValueError(f"each side must be a whole number from 1 to {LONGEST_SIDE}")
        clip = vs.core.std.BlankClip(**size, format=clip_format, length=2)
        check_clip(clip)
    except (KeyError, ValueError, TypeError, RecursionError, vs.Error, Refusal) as error:
        raise Refusal(
            f'{path} is not a profile with a width, a height and a format such as "YUV420P8": {error}'
        ) from None
    return clip
