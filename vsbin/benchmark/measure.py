"""Times one method at one size, from YUV 4:2:0 in to YUV out. Each measurement wants a process of its own."""

import resource
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import vapoursynth as vs

from vsbin.backends.base import Backend
from vsbin.backends.cache import cached_plan
from vsbin.backends.choose import open_backend
from vsbin.benchmark import peers
from vsbin.filter import renderer
from vsbin.filter.options import Options
from vsbin.filter.timing import Timing
from vsbin.likeness import DEFAULT_THRESHOLD
from vsbin.models.catalogue import find_model
from vsbin.stream.plan import Job

PARTS = ("conversion", "transfer", "flow", "network")
# Source frames that fill the window before the clock starts, and that part the seek from them.
LEAD, GAP = 3, 20


@dataclass(frozen=True, kw_only=True)
class Case:
    method: str
    size: tuple[int, int]
    frames: int
    backend: str
    device: int
    precision: str


@dataclass(frozen=True, kw_only=True)
class Figures:
    """Times are in seconds."""

    frame: float  # for each source frame
    start: float  # from launching the process to its first frame
    reload: float
    seek: float
    megabytes: float
    shares: dict[str, float]  # of `frame`, by part


def panning_clip(size: tuple[int, int], length: int) -> vs.VideoNode:
    width, height = size
    pan = 2 * max(width // 400, 1)
    blank = vs.core.std.BlankClip(width=(width + pan * length) // 8 * 2 + 2, height=height // 8 * 2 + 2, length=1)

    def speckle(n: int, f: vs.VideoFrame) -> vs.VideoFrame:
        frame, rng = f.copy(), np.random.default_rng(0)
        for plane in range(3):
            np.asarray(frame[plane])[:] = rng.integers(40, 216, (f.height, f.width))
        return frame

    wide = blank.std.ModifyFrame(blank, speckle).resize.Bicubic(width + pan * length, height, vs.YUV420P8, matrix=1)
    return vs.core.std.Splice([wide.std.CropAbs(width, height, left=pan * n) for n in range(length)])


def _filtered(case: Case, source: vs.VideoNode, spent: dict[str, float]) -> vs.VideoNode:
    if case.method == "mvtools":
        return peers.mvtools(source)
    model = peers.NETWORKS.get(case.method) or find_model(case.method)
    choices: dict[str, Any] = {"backend": case.backend, "device": case.device, "precision": case.precision}
    options = Options(shutter=None, deblur=1, scene_threshold=DEFAULT_THRESHOLD, **choices)
    backend = open_backend(case.backend, model, case.precision, case.device)
    _watch(spent, backend)
    timing = Timing.of(source, None, None, None)
    return renderer.Renderer(cached_plan(model, Job(shorter_side=min(case.size))), backend, options, timing).applied_to(
        source
    )


def build_engines(case: Case) -> None:
    _play(_filtered(case, panning_clip(case.size, 2), defaultdict(float))[:2])


def measure(case: Case, launched: float) -> Figures:
    source = panning_clip(case.size, LEAD + case.frames + GAP)
    spent: dict[str, float] = defaultdict(float)
    clip = _filtered(case, source, spent)
    clip.get_frame(0)
    start = time.time() - launched
    _play(clip[: 2 * LEAD])
    spent.clear()
    playing = _play(clip[2 * LEAD : 2 * (LEAD + case.frames)])
    shares = {part: seconds / playing for part, seconds in spent.items()}
    seek = _play(clip[-9])
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

    del clip
    reloaded = time.perf_counter()
    _filtered(case, source, spent).get_frame(0)
    reload = time.perf_counter() - reloaded
    return Figures(
        frame=playing / case.frames, start=start, reload=reload, seek=seek, megabytes=megabytes, shares=shares
    )


def _play(clip: vs.VideoNode) -> float:
    started = time.perf_counter()
    for _ in clip.frames():
        pass
    return time.perf_counter() - started


def _watch(spent: dict[str, float], backend: Backend[Any]) -> None:
    """Adds the time of each part to `spent`. A GPU works while the host goes on, so its time shows as transfer.

    Uploads count as conversion.
    """

    def watch(owner: object, name: str, part_of: Callable[[Any], str]) -> None:
        function = getattr(owner, name)

        def timed(*arguments: Any) -> Any:
            started = time.perf_counter()
            result = function(*arguments)
            spent[part_of(arguments)] += time.perf_counter() - started
            return result

        setattr(owner, name, timed)

    for name in ("read_picture", "write_picture"):
        watch(renderer, name, lambda _: "conversion")
    watch(renderer, "filled", lambda _: "transfer")
    # The class is watched, since an instance that held its own wrappers would outlive a reload.
    watch(type(backend), "download", lambda _: "transfer")
    watch(type(backend), "run", lambda arguments: "flow" if arguments[1] == "flow" else "network")
