"""A .vpy script as the source."""

import contextlib
import threading
import traceback
from pathlib import Path
from typing import NamedTuple

import numpy as np
import vapoursynth as vs

from vsbin.errors import Refusal
from vsbin.filter.options import check_clip
from vsbin.filter.props import duration_of
from vsbin.jobs.reading.script_files import files_named
from vsbin.jobs.reading.timeline import Timeline, even, from_timestamps

# Outputs and the working folder belong to the whole process.
_evaluating = threading.Lock()


class Evaluated(NamedTuple):
    clip: vs.VideoNode  # output 0, with any alpha attached
    other_outputs: int
    files: set[Path]  # that it names


def evaluate(path: Path) -> Evaluated:
    """It runs in its folder, as in vspipe."""
    with _evaluating, contextlib.chdir(path.parent):
        vs.clear_outputs()
        try:
            code = compile(path.read_bytes(), path, "exec")
            with files_named(code) as files:
                exec(code, {"__name__": "__vapoursynth__", "__file__": str(path)})
        except (Exception, SystemExit) as error:
            lines = [step.lineno for step in traceback.extract_tb(error.__traceback__) if step.filename == str(path)]
            place = f" at line {lines[-1]}" if lines else ""
            raise Refusal(f"{path.name} failed{place}: {type(error).__name__}: {error}") from None
        outputs = dict(vs.get_outputs())
        vs.clear_outputs()
    output = outputs.pop(0, None)
    if not isinstance(output, vs.VideoOutputTuple):
        raise Refusal(f"{path.name} gives no video; end it with clip.set_output()")
    check_clip(output.clip)
    clip = output.clip.std.ClipToProp(output.alpha, "_Alpha") if output.alpha else output.clip
    return Evaluated(clip, len(outputs), files)


def timeline_of(clip: vs.VideoNode) -> Timeline:
    if clip.fps:
        return even(0, clip.fps, clip.num_frames)
    durations = []
    for frame in clip.frames():
        if not (duration := duration_of(frame)):
            raise Refusal("the script's clip has no frame rate or durations; set a rate with std.AssumeFPS")
        durations.append(duration)
    edges = np.cumsum([0, *map(float, durations)])
    timeline = from_timestamps(edges[:-1], [1 / durations[0]], float(durations[-1]))
    return timeline if timeline.is_even else Timeline(edges, timeline.rate, False)
