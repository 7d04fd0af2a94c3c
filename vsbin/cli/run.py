"""Deblur a video and raise its frame rate, keeping its audio and subtitles. Needs ffmpeg."""

import argparse
import json
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import vapoursynth as vs
from tqdm import tqdm

from vsbin import Interpolate
from vsbin.cli.arguments import add_filter_arguments, add_overwrite, check_free, filter_arguments
from vsbin.cli.encoding import encoder_command
from vsbin.cli.source import open_source
from vsbin.errors import Refusal
from vsbin.files import written_whole

# The program itself, not its Python wrapper, which would leave it running when stopped.
VSPIPE = Path(vs.__file__).with_name("vspipe.exe" if sys.platform == "win32" else "vspipe")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path)
    parser.add_argument("output", type=Path, help="an .mkv, .mp4, .mov or .webm file")
    parser.add_argument(
        "--encoder",
        type=shlex.split,
        help='ffmpeg\'s video options (default: "-c:v libx264 -crf 16", or VP9 for .webm)',
    )
    add_overwrite(parser)
    add_filter_arguments(parser)


def execute(options: argparse.Namespace) -> None:
    source, output = options.input.absolute(), options.output.absolute()
    if not (shutil.which("ffmpeg") and shutil.which("ffprobe")):
        raise Refusal("ffmpeg is not on PATH; install it")
    if not source.is_file():
        raise Refusal(f"{options.input} is not a file")
    if output.exists() and output.samefile(source):
        raise Refusal("the output is the input; choose another name")
    check_free(options.output, options)

    with written_whole(output) as draft:
        encode = encoder_command(source, draft, output.suffix.lower(), options.encoder)
        work, arguments = draft.parent, filter_arguments(options)
        # Evaluating it here first gives a refusal in one line, and the length for the progress bar.
        length = Interpolate(open_source(source, work, "fpsnum" in arguments), **arguments).num_frames
        settings = {"source": source, "work": work, "arguments": json.dumps(arguments)}
        # Matroska carries each frame's own time, so a variable frame rate stays in step with the audio.
        render = [str(VSPIPE), "-c", "mkv", *(f for item in settings.items() for f in ("-a", "{}={}".format(*item)))]
        _pipe([*render, str(Path(__file__).with_suffix(".vpy")), "-"], encode, length)
    print(f"wrote {options.output}")


def _pipe(render: list[str], encode: list[str], length: int) -> None:
    with ExitStack() as stack:
        renderer = stack.enter_context(subprocess.Popen(render, stdout=subprocess.PIPE))
        stack.callback(renderer.kill)
        encoder = stack.enter_context(
            subprocess.Popen(encode, stdin=renderer.stdout, stdout=subprocess.PIPE, text=True)
        )
        stack.callback(encoder.kill)
        assert renderer.stdout
        assert encoder.stdout
        # With our end closed, vspipe sees a broken pipe if ffmpeg dies.
        renderer.stdout.close()
        with tqdm(total=length, unit="frame") as progress:
            for line in encoder.stdout:
                if line.startswith("frame="):
                    progress.update(int(line.removeprefix("frame=")) - progress.n)
        # ffmpeg takes a stream that breaks off for a short one, so both must have ended well.
        if any((encoder.wait(), renderer.wait())):
            raise Refusal("the encode failed, for the reason above; nothing was written")
