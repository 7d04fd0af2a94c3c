"""Time the whole filter beside MVTools, RIFE 4.26 and the paper's BIN2."""

import argparse
import math
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from vsbin.backends.choose import FASTEST_FIRST, choice
from vsbin.benchmark.footage import panorama
from vsbin.benchmark.measure import Case, Figures, clip_length, launch, measure
from vsbin.benchmark.methods import Method, write_checkpoint
from vsbin.cli.arguments import add_filter_arguments, frame_size, positive
from vsbin.errors import Refusal

SIZES = ((640, 360), (720, 576), (960, 540), (1280, 720), (1920, 1080), (3840, 2160))
METHODS = ("default", "fast", "rife", "rife-half", "bin2", "mvtools")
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
    "CPU s": 3,
    "factor": 0,
    "x first": 2,
}
# For each run: the launch at a size never seen, and then the figures with the engines cached.
type Runs = dict[Method, list[tuple[float, Figures]]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--sizes", type=frame_size, nargs="+", default=SIZES, help="default: six, from 360p to 4K")
    parser.add_argument(
        "--methods", nargs="+", default=METHODS, help=f"models and peers (default: {' '.join(METHODS)})"
    )
    parser.add_argument("--factors", type=positive, nargs="+", default=[2], help="of the frame rate (default: 2)")
    parser.add_argument("--frames", type=positive, default=12, help="source frames to time (default: 12)")
    parser.add_argument("--runs", type=positive, default=1, help="give the median of this many runs (default: 1)")
    parser.add_argument("--sharp", action="store_true", help="film the clip with no motion blur")
    parser.add_argument("--avx2", action="store_true", help="hold OpenVINO and our kernels to AVX2")
    parser.add_argument("--cached", action="store_true", help="use your engine cache, and time no unseen launch")
    add_filter_arguments(parser, only=("backend", "device", "precision"))
    parser.set_defaults(backend="auto", device=0, precision="auto")


def execute(options: argparse.Namespace) -> None:
    if any(side % 2 for size in options.sizes for side in size):
        raise Refusal("the clip is 4:2:0, so its width and height must be even")
    if min(options.factors) < 2:
        raise Refusal("a factor must be 2 or more, since the peers only make new frames")
    if options.backend not in ("auto", *FASTEST_FIRST):
        raise Refusal(f"--backend must be one of auto, {', '.join(FASTEST_FIRST)}, not {options.backend}")
    if options.precision not in ("auto", "fp32") or options.device < 0:
        raise Refusal("--precision must be auto or fp32, and --device 0 or more")
    if options.avx2:
        os.environ.update(OV_CPU_MAX_ISA="AVX2", ONEDNN_MAX_CPU_ISA="AVX2")
    # Linux starts a process's peak memory at its parent's, so this one must stay small.
    backend = (
        options.backend if options.backend != "auto" else _apart(choice, "auto", options.precision, options.device)
    )
    with tempfile.TemporaryDirectory() as folder:
        methods = _methods(options, backend, Path(folder))
        print(
            f"{'size':11}{'method':10}", *(f"{name:>{_width(name)}}" for name in COLUMNS), f" on {backend}", flush=True
        )
        for size in options.sizes:
            _print_rows(size, _runs(size, methods, options))


def _methods(options: argparse.Namespace, backend: str, folder: Path) -> list[Method]:
    methods = []
    for name in options.methods:
        method = Method(name=name, backend=backend, device=options.device, precision=options.precision)
        if package := method.missing_package():
            print(f"{name} is skipped; pip install {package}")
            continue
        if name == "bin2":
            method = replace(method, checkpoint=folder / "bin2.safetensors")
            _apart(write_checkpoint, method.checkpoint)
        methods += [replace(method, factor=factor) for factor in options.factors]
    return methods


def _runs(size: tuple[int, int], methods: list[Method], options: argparse.Namespace) -> Runs:
    runs: Runs = {method: [] for method in methods}
    with tempfile.TemporaryDirectory() as folder:
        picture = Path(folder, "panorama.npy")
        _apart(_paint, picture, size, options.frames, options.sharp)
        # Methods take turns, so that a busy spell falls on them alike.
        for number, method in enumerate(methods * options.runs):
            cache = None if options.cached else Path(folder, str(number))
            case = Case(method=method, size=size, frames=options.frames, panorama=picture, cache=cache)
            unseen = math.nan if options.cached else _apart(launch, case, time.time())
            runs[method].append((unseen, _apart(measure, case, time.time())))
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


def _width(column: str) -> int:
    return max(len(column), 7)


def _print_rows(size: tuple[int, int], runs: Runs) -> None:
    times = {(one.name, one.factor): float(np.median([f.frame for _, f in own])) for one, own in runs.items()}
    for method, own in runs.items():
        rife = times.get(("rife", method.factor), math.nan)
        # The same method at the first factor, if there are several.
        first, *others = (seconds for (name, _), seconds in times.items() if name == method.name)
        rows = [
            (
                *(method.factor / f.frame, f.frame, rife / f.frame),
                *(f.launch, unseen, f.reload, f.seek, f.megabytes, f.kernels, f.shutter),
                *(f.processor, method.factor, f.frame / first if others else math.nan),
            )
            for unseen, f in own
        ]
        cells = (
            ("-" if math.isnan(value) else f"{value:.{places}f}").rjust(_width(column))
            for value, (column, places) in zip(np.median(rows, 0), COLUMNS.items(), strict=True)
        )
        print(f"{'{}x{}'.format(*size):11}{method.name:10}", *cells)
        if shares := own[-1][1].shares:
            parts = (f"{part} {share:.0%}" for part, share in (shares | {"host": 1 - sum(shares.values())}).items())
            print(f"{'':20}", ", ".join(parts), flush=True)
