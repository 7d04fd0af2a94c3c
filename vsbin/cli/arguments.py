"""Arguments that several subcommands share."""

import argparse
import re
from collections.abc import Container
from pathlib import Path
from typing import Any

from vsbin.errors import Refusal

# Interpolate checks their values, and supplies the defaults.
FILTER_ARGUMENTS: dict[str, tuple[type, str]] = {
    "model": (str, "default, fast, flow, or the path of a checkpoint"),
    "shutter": (float, "the source's shutter angle in degrees (default: estimated)"),
    "deblur": (float, "0 to 1: the share of the blur's length to remove; 0 keeps the source frames as they are"),
    "dedup": (int, "1 spreads motion evenly over repeated frames"),
    "factor": (float, "multiplies the frame rate, by 0.01 to 100 (default: 2)"),
    "fpsnum": (float, "a target frame rate such as 60 or 59.94, in place of --factor"),
    "fpsden": (float, "the target frame rate's denominator"),
    "output_shutter": (float, "motion blur to give the output, in degrees of an output frame's time (default: 0)"),
    "scene_threshold": (float, "0 to 1; lower finds more cuts, and 0 none"),
    "backend": (str, "auto, tensorrt, cuda, webgpu, openvino or torch"),
    "device": (int, "which GPU"),
    "precision": (str, "auto or fp32"),
}


def add_filter_arguments(
    parser: argparse.ArgumentParser, *, only: Container[str] = FILTER_ARGUMENTS, without: Container[str] = ()
) -> None:
    group = parser.add_argument_group("the filter")
    for name, (kind, meaning) in FILTER_ARGUMENTS.items():
        if name in only and name not in without:
            group.add_argument(f"--{name.replace('_', '-')}", type=kind, help=meaning)


def filter_arguments(options: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name in FILTER_ARGUMENTS if (value := getattr(options, name, None)) is not None}


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace the output if it exists")


def check_free(path: Path, options: argparse.Namespace) -> None:
    if path.is_dir():
        raise Refusal(f"{path} is a folder; name a file to write")
    if path.exists() and not options.overwrite:
        raise Refusal(f"{path} exists; pass --overwrite to replace it")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def whole(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def frame_size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([1-9]\d*)x([1-9]\d*)", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 1920x1080")
    return int(match[1]), int(match[2])
