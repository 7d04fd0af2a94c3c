"""Time the whole filter beside MVTools, RIFE 4.26 and the paper's BIN2."""

import argparse
import math
import multiprocessing
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

import numpy as np

from vsbin.backends.choose import choice
from vsbin.benchmark.footage import panorama
from vsbin.benchmark.measure import Case, Figures, clip_length, launch, measure
from vsbin.benchmark.methods import Method, filter_options
from vsbin.cli.arguments import add_filter_arguments, frame_size, positive
from vsbin.errors import Refusal

SIZES = ((640, 360), (1280, 720), (1920, 1080), (3840, 2160))
METHODS = ("default", "fast", "rife", "bin2", "mvtools")
# With their decimal places.
COLUMNS = {
    "fps out": 2,
    "s/frame": 3,
    "x RIFE": 2,
    "launch s": 2,
    "unseen s": 2,
    "reload s": 2,
    "seek s": 2,
    "peak MB": 0,
    "kernels": 0,
    "BinShutter": 0,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--sizes", type=frame_size, nargs="+", default=SIZES, help="default: 360p, 720p, 1080p and 4K")
    parser.add_argument(
        "--methods", nargs="+", default=METHODS, help=f"models and peers (default: {' '.join(METHODS)})"
    )
    parser.add_argument("--frames", type=positive, default=12, help="source frames to time (default: 12)")
    parser.add_argument("--runs", type=positive, default=1, help="give the median of this many runs (default: 1)")
    parser.add_argument("--sharp", action="store_true", help="film the clip with no motion blur")
    add_filter_arguments(parser, only=("backend", "device", "precision"))
    parser.set_defaults(backend="auto", device=0, precision="auto")


def execute(options: argparse.Namespace) -> None:
    if any(side % 2 for size in options.sizes for side in size):
        raise Refusal("the clip is 4:2:0, so its width and height must be even")
    filter_options(options.backend, options.device, options.precision)
    # Linux starts a process's peak memory at its parent's, so this one must stay small.
    backend = _apart(choice, options.backend, options.precision, options.device)
    methods = []
    for name in options.methods:
        method = Method(name=name, backend=backend, device=options.device, precision=options.precision)
        if package := method.missing_package():
            print(f"{name} is skipped; pip install {package}")
        else:
            methods.append(method)
    print(f"{'size':11}{'method':9}", *(f"{name:>10}" for name in COLUMNS), f" on {backend}", flush=True)
    for size in options.sizes:
        _print_rows(size, _runs(size, methods, options))


def _runs(
    size: tuple[int, int], methods: list[Method], options: argparse.Namespace
) -> dict[str, list[tuple[float, Figures]]]:
    """Each is the launch at a size never seen, and then the figures with the engines cached."""
    runs: dict[str, list[tuple[float, Figures]]] = {method.name: [] for method in methods}
    with tempfile.TemporaryDirectory() as folder:
        picture = Path(folder, "panorama.npy")
        _apart(_paint, picture, size, options.frames, options.sharp)
        # Methods take turns, so that a busy spell falls on them alike.
        for number, method in enumerate(methods * options.runs):
            cache = Path(folder, str(number))
            case = Case(method=method, size=size, frames=options.frames, panorama=picture, cache=cache)
            runs[method.name].append((_apart(launch, case, time.time()), _apart(measure, case, time.time())))
    return runs


def _paint(path: Path, size: tuple[int, int], frames: int, is_sharp: bool) -> None:
    np.save(path, panorama(size, clip_length(frames), is_sharp=is_sharp))


def _apart[Result](task: Callable[..., Result], *arguments: Any) -> Result:
    """In a new process, so that start-up and peak memory are its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        try:
            return process.submit(task, *arguments).result()
        except BrokenProcessPool:
            raise Refusal("a method was killed at this size, most likely for lack of memory") from None


def _print_rows(size: tuple[int, int], runs: dict[str, list[tuple[float, Figures]]]) -> None:
    rife = float(np.median([figures.frame for _, figures in runs["rife"]])) if "rife" in runs else math.nan
    for name, own in runs.items():
        rows = [
            (
                2 / f.frame,
                f.frame,
                rife / f.frame,
                f.launch,
                unseen,
                f.reload,
                f.seek,
                f.megabytes,
                f.kernels,
                f.shutter,
            )
            for unseen, f in own
        ]
        medians = zip(np.median(rows, 0), COLUMNS.values(), strict=True)
        cells = (f"{'-':>10}" if math.isnan(value) else f"{value:10.{places}f}" for value, places in medians)
        print(f"{'{}x{}'.format(*size):11}{name:9}", *cells)
        if shares := own[-1][1].shares:
            parts = (f"{part} {share:.0%}" for part, share in (shares | {"host": 1 - sum(shares.values())}).items())
            print(f"{'':20}", ", ".join(parts), flush=True)
