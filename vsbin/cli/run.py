"""Deblur a video and raise its frame rate, keeping its sound and all else. Needs ffmpeg."""

import argparse
import re
import shlex
import shutil
from fractions import Fraction
from functools import partial
from pathlib import Path

from vsbin.cli.arguments import add_filter_arguments, add_overwrite, check_free, filter_arguments
from vsbin.errors import Refusal
from vsbin.filter.timing import GREATEST_RATIO
from vsbin.jobs.convert import convert
from vsbin.jobs.numbered import input_files, numbered_input
from vsbin.jobs.request import Request, say
from vsbin.jobs.supervisor import supervised
from vsbin.jobs.workspace import Workspace
from vsbin.jobs.writing.containers import container_for
from vsbin.models.catalogue import SHIPPED


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", type=Path, help="a video, a .vpy script, or numbered pictures such as in/%%04d.png")
    add("output", type=Path, help="an .mkv, .mp4, .mov or .webm file, numbered pictures, or one picture")
    add("--start", type=seconds, metavar="TIME", help="where to begin, in seconds or as h:mm:ss")
    add("--end", type=seconds, metavar="TIME", help="where to stop")
    add("--slow", type=fraction, metavar="TIMES", help="last this many times as long, at the same frame rate")
    add("--encoder", type=shlex.split, help='ffmpeg\'s video options, such as "-c:v libx265 -crf 18"')
    add("--fields", choices=("progressive", "tff", "bff", "telecine"), help="what the frames hold, if flagged wrongly")
    add("--input-fps", type=fraction, metavar="RATE", help="the frame rate of numbered pictures (default: 25)")
    add("--replace", type=frame_numbers, metavar="FRAMES", help="damaged frames to make anew, from 0, such as 11,40,41")
    add("--cluster", metavar="ADDRESS", help="a Dask scheduler whose workers see the same files")
    add_overwrite(parser)
    add_filter_arguments(parser)


def seconds(text: str) -> float:
    if not re.fullmatch(r"(\d{1,9}|\d{1,6}(:[0-5]?\d){1,2})(\.\d*)?|\.\d+", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a time such as 90, 1:30.5 or 0:01:30")
    return sum(float(part) * 60**place for place, part in enumerate(reversed(text.split(":"))))


def fraction(text: str) -> Fraction:
    if not re.fullmatch(r"\d{1,9}(\.\d{1,9}|/[1-9]\d{0,8})?", text) or not Fraction(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0, such as 4, 2.5 or 24000/1001")
    return Fraction(text)


def frame_numbers(text: str) -> list[int]:
    if not re.fullmatch(r"\d{1,9}(, ?\d{1,9})*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of frame numbers such as 11,40,41")
    return sorted(set(map(int, text.split(","))))


def execute(options: argparse.Namespace) -> None:
    if not (shutil.which("ffmpeg") and shutil.which("ffprobe")):
        raise Refusal("ffmpeg is not on PATH; install it")
    request = _request(options)
    if request.is_still and (request.start is None or request.end or request.slow):
        raise Refusal("one picture needs --start, and takes no --end or --slow; name several as in out/%04d.png")
    _check_files(request, options)
    workspace = Workspace.beside(request.output)
    try:
        with workspace.held():
            closing_line = supervised(partial(convert, request, workspace, options.cluster, options.overwrite))
    except KeyboardInterrupt:
        if workspace.has_work:
            say(f"the same command resumes from the chunks in {workspace.folder}")
        raise
    print(f"wrote {options.output}", flush=True)
    say(closing_line)


def _request(options: argparse.Namespace) -> Request:
    if options.end is not None and options.end <= (options.start or 0):
        raise Refusal("--end must come after --start")
    if options.slow and not 1 <= options.slow <= GREATEST_RATIO:
        raise Refusal(f"--slow must be from 1 to {GREATEST_RATIO}, not {float(options.slow):g}")
    arguments = filter_arguments(options) | ({"replace": options.replace} if options.replace else {})
    # Workers have another working folder.
    if "model" in arguments and arguments["model"] not in (*SHIPPED, "flow") and Path(arguments["model"]).is_file():
        arguments["model"] = str(Path(arguments["model"]).absolute())
    return Request(
        source=options.input.absolute(),
        output=options.output.absolute(),
        encoder=tuple(options.encoder or ()),
        start=options.start,
        end=options.end,
        slow=options.slow,
        fields=options.fields,
        input_fps=options.input_fps,
        filter=arguments,
    )


def _check_files(request: Request, options: argparse.Namespace) -> None:
    if not numbered_input(request.source):
        if not request.source.is_file():
            raise Refusal(f"{options.input} is not a file")
        if request.input_fps:
            raise Refusal("--input-fps is for numbered pictures; a video or a script has its own rate")
    if request.output_among(input_files(request.source)):
        raise Refusal("the output is the input; choose another name")
    check_free(options.output, options)
    if container_for(request.output).is_pictures and not Workspace.beside(request.output).has_placed_pictures:
        for picture in request.existing_outputs():
            check_free(picture, options)
