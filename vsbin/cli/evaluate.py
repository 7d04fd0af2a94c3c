"""Blur or leave out the frames of a video, restore them, and score the result beside simpler methods."""

import argparse
import json
from pathlib import Path

from vsbin.cli.arguments import add_filter_arguments, add_overwrite, check_free, filter_arguments, frame_size, positive
from vsbin.errors import Refusal
from vsbin.files import written_whole


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("footage", type=Path, nargs="+", help="videos, or trees of frames")
    parser.add_argument("--report", type=Path, default=Path("report"), help="writes REPORT.json and REPORT.html")
    parser.add_argument(
        "--stride", type=positive, help="keep one frame in this many (default: 8, or 2 with --leave-out)"
    )
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--exposure", type=positive, help="average this many sharp frames into each (default: 11)")
    kind.add_argument("--leave-out", action="store_true", help="only leave frames out, which suits any video")
    parser.add_argument("--frames", type=positive, help="how many to keep from each clip (default: all)")
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--size", type=frame_size, help="shrink frames to at most this, such as 640x360")
    size.add_argument("--paper", action="store_true", help="the paper's protocol: 8, 11 and 640x352")
    add_overwrite(parser)
    add_filter_arguments(parser, without=("factor", "fpsnum", "fpsden", "output_shutter"))


def execute(options: argparse.Namespace) -> None:
    options.stride = options.stride or (2 if options.leave_out else 8)
    options.exposure = options.exposure or (1 if options.leave_out else 11)
    if options.stride % 2 or not options.exposure % 2:
        raise Refusal("--stride must be even and --exposure odd, so that each true frame is one that was filmed")
    if options.paper and (options.stride, options.exposure) != (8, 11):
        raise Refusal("--paper fixes the stride and the exposure; drop --stride, --exposure and --leave-out")
    json_path, page_path = (Path(f"{options.report}{suffix}") for suffix in (".json", ".html"))
    for path in (json_path, page_path):
        check_free(path, options)

    from vsbin.evaluation.page import render_page
    from vsbin.evaluation.scoring import score_footage, summarise
    from vsbin.training.exposures import PAPER_SIZE, Protocol
    from vsbin.training.sources import find_footage

    largest = PAPER_SIZE if options.paper else options.size
    protocol = Protocol(stride=options.stride, exposure=options.exposure, largest=largest, most_frames=options.frames)
    # A frame that was left out has the blur of its neighbours.
    arguments = ({"deblur": 0} if options.leave_out else {}) | filter_arguments(options)
    clips = [score_footage(footage, protocol, arguments) for footage in find_footage(options.footage)]
    report = summarise(clips, protocol, arguments)
    for path, text in ((json_path, json.dumps(report, indent=1)), (page_path, render_page(report, clips))):
        with written_whole(path) as draft:
            draft.write_text(text, "utf-8")

    print(f"{'':12}{'source dB':>11}{'new dB':>8}{'new detail':>12}")
    for method, figures in report["summary"].items():
        source, new = figures["source"], figures["new"]
        print(f"{method:12}{source['psnr']:11.2f}{new['psnr']:8.2f}{new['detail']:12.2f}")
    print(f"wrote {json_path} and {page_path}")
