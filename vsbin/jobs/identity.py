"""Digests of all that decides a job's frames, so that only the same job resumes."""

import hashlib
import inspect
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from importlib.metadata import distributions, version
from pathlib import Path

import numpy as np
import vapoursynth as vs

from vsbin import Interpolate
from vsbin.jobs import ffmpeg
from vsbin.jobs.contents import checksum
from vsbin.jobs.job import Job
from vsbin.jobs.reading.frame_sums import frame_sum
from vsbin.jobs.schedule import Schedule
from vsbin.models.catalogue import find_model

SCRIPT_SAMPLES = 16
PACKAGE = Path(__file__).parent.parent
LIBRARIES = ("vapoursynth", "vapoursynth-bestsource", "vapoursynth-bwdif", "vapoursynth-vivtc", "torch", "openvino")
# The model counts by its weights. The others say where the work runs, and not what it makes.
IGNORED_ARGUMENTS = ("model", "backend", "device")

# The size and the date of each file.
Stamps = dict[Path, tuple[int, int]]


def tools() -> str:
    """What all the machines of a job must share."""
    return f"vsbin {version('vsbin')} (build {_code_digest()[:12]}) and ffmpeg {ffmpeg.release()}"


@cache
def _code_digest() -> str:
    sources = sorted(path.as_posix() for path in PACKAGE.rglob("*.py"))
    # A checkout on Windows may have other line ends.
    return hashlib.sha256(b"".join(Path(path).read_bytes().replace(b"\r", b"") for path in sources)).hexdigest()


def _native_builds() -> tuple[str, list[str], str]:
    """These may differ among a cluster's machines, but not between one run and the next."""
    kernels = (path for folder in import_module("vsbin_kernels").__path__ for path in Path(folder).glob("lanes*"))
    releases = [library.version for name in LIBRARIES for library in distributions(name=name)]
    return checksum(sorted(kernels)), releases, ffmpeg.build()


def job_digest(job: Job, plan: Schedule, source_digest: str, source_clip: vs.VideoNode) -> str:
    """Of what the options came to, so that two ways to ask for one thing are one job."""
    defaults = inspect.signature(Interpolate).parameters
    arguments = {
        name: value
        for name, value in job.filter.items()
        if name not in IGNORED_ARGUMENTS and value != defaults[name].default
    }
    model = find_model(job.filter.get("model", "default")).digest
    facts = (
        source_digest,
        job.tools,
        _native_builds(),
        model,
        arguments,
        job.scan,
        job.sampling.ratio,
        job.encoding,
        plan.frames,
    )
    digest = hashlib.sha256(repr(facts).encode() + plan.stamps.tobytes())
    for numbers in (job.sampling.positions, job.sampling.durations):
        digest.update(b"" if numbers is None else numbers.tobytes())
    if not job.source.file:
        # One script may be pointed at several videos. Smaller changes are found chunk by chunk.
        samples = np.unique(np.linspace(0, source_clip.num_frames - 1, SCRIPT_SAMPLES, dtype=int)).tolist()
        digest.update(repr([frame_sum(source_clip.get_frame(n)) for n in samples]).encode())
    return digest.hexdigest()


def stamps_of(files: Iterable[Path]) -> Stamps:
    """Cheap to take again, to tell whether a file changed during the work."""
    return {path: (path.stat().st_size, path.stat().st_mtime_ns) for path in files if path.exists()}
