"""Digests of all that decides a job's frames, so that only the same job resumes."""

import hashlib
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from vsbin.jobs import ffmpeg
from vsbin.jobs.numbered import numbered_input
from vsbin.jobs.reading.source import Examined
from vsbin.jobs.request import Request
from vsbin.models.catalogue import find_model

SCRIPT_SAMPLES = 16


def tools() -> str:
    """Chunks from other releases may not join."""
    return f"vsbin {version('vsbin')} and ffmpeg {ffmpeg.release()}"


def source_digest(source: Path) -> str:
    """Of the contents, since a copy changes a file's dates and an edit may not."""
    pictures = numbered_input(source)
    digest = hashlib.sha256()
    for path in map(pictures.picture, pictures.unbroken()) if pictures else [source]:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def job_digest(request: Request, source: str, found: Examined) -> str:
    model = find_model(request.filter.get("model", "default")).digest
    # The folder may have been moved, or mounted elsewhere.
    unplaced = replace(request, source=Path(), output=Path())
    digest = hashlib.sha256(repr((unplaced, source, model, tools(), found.size)).encode())
    digest.update(found.timeline.edges.tobytes())
    if not found.source.file:
        # What a script reads is known only by what it shows.
        for n in np.unique(np.linspace(0, found.clip.num_frames - 1, SCRIPT_SAMPLES, dtype=int)).tolist():
            for plane in found.clip.get_frame(n):
                digest.update(plane.tobytes())
    return digest.hexdigest()
