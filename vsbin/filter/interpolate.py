"""The filter's entry point: checks the request, and wires the clip to a renderer."""

import os
from functools import partial

import vapoursynth as vs

from vsbin.backends.cache import cached_plan
from vsbin.backends.choose import open_backend
from vsbin.backends.graph import Layout
from vsbin.errors import Refusal
from vsbin.filter.options import Options, check_clip
from vsbin.filter.renderer import Renderer
from vsbin.filter.timing import Timing
from vsbin.likeness import DEFAULT_THRESHOLD
from vsbin.models.catalogue import find_model
from vsbin.stream.plan import Job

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
) -> vs.VideoNode:
    """Removes motion blur and raises the frame rate. The format, size and duration stay as they are.

    Args:
        clip: YUV, RGB or grey, progressive, of constant format and size.
        model: "default", "fast", "flow", or the path of a checkpoint.
        shutter: The source's shutter angle in degrees, where 360 is one frame time. Estimated if unset.
        deblur: The share of the blur's length to remove. 0 keeps the source frames bit for bit.
        factor: Multiplies the frame rate. 2 if unset.
        fpsnum: With `fpsden`, a target frame rate in place of `factor`.
        fpsden: 1 if unset.
        scene_threshold: From 0 to 1; lower finds more cuts. 0 trusts the clip's own properties alone.
        backend: "auto", "tensorrt", "cuda", "webgpu", "openvino" or "torch".
        device: Which GPU.
        precision: "fp32", or "auto" for the back end's fastest type that keeps the picture.
        dedup: 1 replaces frames that only repeat the one before with motion spread evenly over the gap.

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
            scene_threshold=scene_threshold,
            backend=backend,
            device=device,
            precision=precision,
        )
        check_clip(clip)
        # Through core.bin, VapourSynth does this itself.
        clip = clip.std.GPUDownload() if clip.gpu_resident else clip
        timing = Timing.of(clip, factor, fpsnum, fpsden)
        job = Job(
            deblur=deblur > 0,
            in_part=0 < deblur < 1,
            shutter_given=shutter is not None,
            halfway_only=timing.ratio in (1, 2) and not dedup,
            shorter_side=min(clip.width, clip.height),
        )
        found = find_model(os.fspath(model))
        plan = cached_plan(found, job)
        sampling = clip.format.num_planes, clip.format.subsampling_w, clip.format.subsampling_h
        layout = Layout(clip.width, clip.height, *sampling)
        runner = open_backend(backend, found, precision, device, plan, partial(_say, vs.core.core), layout)
    except Refusal as refusal:
        raise vs.Error(f"Interpolate: {refusal}") from None

    return Renderer(plan, runner, options, timing).applied_to(clip)


def _say(core: vs.Core, message: str) -> None:
    # Previewers show this log and not stderr, and plain Python shows nothing below a warning.
    core.log_message(vs.MESSAGE_TYPE_WARNING, f"vsbin: {message}")
