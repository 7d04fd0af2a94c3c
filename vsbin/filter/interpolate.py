"""The filter's entry point: checks the request, and wires the clip to a renderer."""

import dataclasses
import os
from collections.abc import Iterable
from functools import partial

import vapoursynth as vs

from vsbin.backends.choose import open_backend
from vsbin.backends.graph import Layout
from vsbin.errors import Refusal
from vsbin.filter.options import Options, check_clip
from vsbin.filter.plans import Plans, clip_job
from vsbin.filter.renderer import Renderer, cached
from vsbin.filter.replace import find_gaps, mended
from vsbin.filter.timing import Timing
from vsbin.filter.worker import Worker
from vsbin.likeness import DEFAULT_THRESHOLD
from vsbin.models.catalogue import Model, find_model

PLUGIN_MISSING = "core.bin is not loaded; reinstall vsbin, and not as an editable install"


def Interpolate(
    clip: vs.VideoNode,
    model: str | os.PathLike[str] = "default",
    shutter: float | None = None,
    deblur: float = 1,
    factor: float | None = None,
    fpsnum: float | None = None,
    fpsden: float | None = None,
    scene_threshold: float = DEFAULT_THRESHOLD,
    backend: str = "auto",
    device: int = 0,
    precision: str = "auto",
    dedup: int = 0,
    times: Iterable[float] | None = None,
    replace: Iterable[int] | None = None,
    output_shutter: float = 0,
) -> vs.VideoNode:
    """Removes motion blur and changes the frame rate. The format and size stay as they are.

    Args:
        clip: YUV, RGB or grey, progressive, of constant format and size.
        model: "default", "fast", "flow", or the path of a checkpoint.
        shutter: The source's shutter angle in degrees, where 360 is one frame time. Estimated if unset.
        deblur: The share of the blur's length to remove. 0 keeps the source frames bit for bit.
        factor: Multiplies the frame rate, by 0.01 to 100. 2 if unset.
        fpsnum: With `fpsden`, a target frame rate in place of `factor`.
        fpsden: 1 if unset.
        scene_threshold: From 0 to 1; lower finds more cuts. 0 trusts the clip's own properties alone.
        backend: "auto", "tensorrt", "cuda", "webgpu", "openvino" or "torch".
        device: Which GPU.
        precision: "fp32", or "auto" for the back end's fastest type that keeps the picture.
        dedup: 1 replaces frames that only repeat the one before with motion spread evenly over the gap.
        times: In place of a new rate, each output frame's position in the source, in frames and in any order.
        replace: Damaged source frames, up to eight in a row. They are made anew, and never requested.
        output_shutter: Motion blur to give the output, from 0 to 360 degrees of an output frame's time.

    Raises:
        vapoursynth.Error: With one line that names the cause.
    """
    try:
        if not hasattr(vs.core, "bin"):
            raise Refusal(PLUGIN_MISSING)
        options = Options(
            shutter=shutter,
            deblur=deblur,
            dedup=dedup,
            output_shutter=output_shutter,
            scene_threshold=scene_threshold,
            backend=backend,
            device=device,
            precision=precision,
        )
        check_clip(clip)
        # Through core.bin, VapourSynth does this itself.
        clip = clip.std.GPUDownload() if clip.gpu_resident else clip
        timing = Timing.of(clip, factor, fpsnum, fpsden, times)
        gaps = find_gaps(() if replace is None else replace, clip.num_frames)
        found = find_model(os.fspath(model))
        job = clip_job(clip, halfway_only=timing.halfway_only and not dedup, is_exposed=output_shutter > 0)
        plans = Plans(found, job, options.deblurring)
        mending = _mending(found, clip, options) if gaps else None
        sampling = clip.format.num_planes, clip.format.subsampling_w, clip.format.subsampling_h
        layout = Layout(clip.width, clip.height, *sampling)
        runner = open_backend(backend, found, precision, device, plans.usual, partial(_say, vs.core.core), layout)
    except Refusal as refusal:
        raise vs.Error(f"Interpolate: {refusal}") from None

    worker = Worker()
    if mending:
        # The good frames around a gap are read both to fill it and in their own right.
        clip = cached(clip, 3 * max(len(gap.frames) + 1 for gap in gaps) + vs.core.num_threads + 2)
        reach = len(mending[1].usual.window)
        clip = mended(clip, gaps, lambda good, times: Renderer(good, times, *mending, runner, worker).clip(1), reach)
    return Renderer(clip, timing, options, plans, runner, worker).clip()


def _mending(model: Model, clip: vs.VideoNode, options: Options) -> tuple[Options, Plans]:
    """For making the frames that are replaced, with the blur that they would have had."""
    options = dataclasses.replace(options, shutter=None, deblur=0, dedup=0, output_shutter=0)
    try:
        return options, Plans(model, clip_job(clip, halfway_only=False), options.deblurring)
    except Refusal as refusal:
        raise Refusal(f"replace needs a model that makes frames at any time, but {refusal}") from None


def _say(core: vs.Core, message: str) -> None:
    # Previewers show this log and not stderr, and plain Python shows nothing below a warning.
    core.log_message(vs.MESSAGE_TYPE_WARNING, f"vsbin: {message}")
