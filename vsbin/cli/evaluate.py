"""Drop and blur the frames of sharp footage, restore them, and score the result beside simpler methods."""

import argparse
import json
from pathlib import Path

from vsbin.cli.arguments import add_filter_arguments, add_overwrite, check_free, filter_arguments, frame_size, positive
from vsbin.errors import Refusal
from vsbin.files import written_whole


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("footage", type=Path, nargs="+", help="sharp videos, or trees of frames")
    parser.add_argument("--report", type=Path, default=Path("report"), help="writes REPORT.json and REPORT.html")
    parser.add_argument("--stride", type=positive, default=8, help="keep one frame in this many (default: 8)")
    parser.add_argument("--exposure", type=positive, default=11, help="average this many into each (default: 11)")
    parser.add_argument("--frames", type=positive, help="how many to keep from each clip (default: all)")
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--size", type=frame_size, help="shrink frames to at most this, such as 640x360")
    size.add_argument("--paper", action="store_true", help="the paper's protocol: 8, 11 and 640x352")
    add_overwrite(parser)
    add_filter_arguments(parser, without=("factor", "fpsnum", "fpsden", "output_shutter"))


def execute(options: argparse.Namespace) -> None:
    if options.stride % 2 or not options.exposure % 2:
        raise Refusal("--stride must be even and --exposure odd, so that each true frame is one that was filmed")
    if options.paper and (options.stride, options.exposure) != (8, 11):
        raise Refusal("--paper fixes --stride and --exposure; leave them out")
    json_path, page_path = (Path(f"{options.report}{suffix}") for suffix in (".json", ".html"))
    for path in (json_path, page_path):
        check_free(path, options)

    from vsbin.evaluation.page import render_page
    from vsbin.evaluation.scoring import score_footage, summarise
    from vsbin.training.exposures import PAPER_SIZE, Protocol
    from vsbin.training.sources import find_footage

    largest = PAPER_SIZE if options.paper else options.size
    protocol = Protocol(stride=options.stride, exposure=options.exposure, largest=largest, most_frames=options.frames)
    arguments = filter_arguments(options)
    clips = [score_footage(footage, protocol, arguments) for footage in find_footage(options.footage)]
    report = summarise(clips, protocol, arguments)
    for path, text in ((json_path, json.dumps(report, indent=1)), (page_path, render_page(report, clips))):
        with written_whole(path) as draft:
            draft.write_text(text, "utf-8")

    print(f"{'PSNR, dB':12}{'source':>8}{'new':>8}")
    for method, figures in report["summary"].items():
        print(f"{method:12}{figures['source']['psnr']:8.2f}{figures['new']['psnr']:8.2f}")
    print(f"wrote {json_path} and {page_path}")
