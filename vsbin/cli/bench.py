"""Time the whole filter beside MVTools, RIFE 4.26 and the paper's BIN2."""

import argparse
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

from vsbin.cli.arguments import add_filter_arguments, frame_size, positive
from vsbin.errors import Refusal

SIZES = ((640, 360), (1280, 720), (1920, 1080), (3840, 2160))
METHODS = ("default", "fast", "rife", "bin2", "mvtools")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--sizes", type=frame_size, nargs="+", default=SIZES, help="default: 360p, 720p, 1080p and 4K")
    parser.add_argument(
        "--methods", nargs="+", default=METHODS, help=f"models and peers (default: {' '.join(METHODS)})"
    )
    parser.add_argument("--frames", type=positive, default=12, help="source frames to time (default: 12)")
    add_filter_arguments(parser, only=("backend", "device", "precision"))
    parser.set_defaults(backend="auto", device=0, precision="auto")


def execute(options: argparse.Namespace) -> None:
    from vsbin.benchmark.measure import PARTS, Case, build_engines, measure
    from vsbin.benchmark.peers import missing_package

    if any(side % 2 for size in options.sizes for side in size):
        raise Refusal("the clip is 4:2:0, so its width and height must be even")
    choices = {name: getattr(options, name) for name in ("frames", "backend", "device", "precision")}
    columns = ("fps out", "s/frame", "start s", "reload s", "seek s", "peak MB", *PARTS, "python")
    print(f"{'size':11}{'method':9}", *(f"{name:>10}" for name in columns))
    # A new process for each task, so that start-up and peak memory are its own.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as processes:
        for size in options.sizes:
            for method in options.methods:
                label = f"{'{}x{}'.format(*size):11}{method:9}"
                if package := missing_package(method):
                    print(label, f"skipped; pip install {package}")
                    continue
                case = Case(method=method, size=size, **choices)
                try:
                    processes.submit(build_engines, case).result()
                    figures = processes.submit(measure, case, time.time()).result()
                except BrokenProcessPool:
                    raise Refusal(f"{method} was killed at this size, most likely for lack of memory") from None
                times = (2 / figures.frame, figures.frame, figures.start, figures.reload, figures.seek)
                shares = [figures.shares.get(part, 0) for part in PARTS] if figures.shares else []
                shares += [1 - sum(shares)] if shares else []
                cells = [*(f"{value:10.3f}" for value in times), f"{figures.megabytes:10.0f}"]
                print(label, *cells, *(f"{share:10.0%}" for share in shares), flush=True)
