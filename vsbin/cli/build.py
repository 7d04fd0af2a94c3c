"""Build the engines for a frame size ahead of time, so that a script starts at once."""

import argparse
import tomllib
from pathlib import Path

import vapoursynth as vs

from vsbin import Interpolate
from vsbin.cli.arguments import add_filter_arguments, filter_arguments
from vsbin.errors import Refusal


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
        return vs.core.std.BlankClip(width=profile["width"], height=profile["height"], format=clip_format, length=2)
    except (KeyError, ValueError, vs.Error) as error:
        raise Refusal(
            f'{path} is not a profile with a width, a height and a format such as "YUV420P8": {error}'
        ) from None
