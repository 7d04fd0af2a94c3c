"""Tells a damaged or truncated file by what its decoder says while it is indexed."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import vapoursynth as vs

# Other complaints are harmless, such as those at the start of any recording.
SIGNS = re.compile(
    rb"concealing|error while decoding|corrupt|damaged|partial file|ended prematurely|EBML number|exceeds containing"
    rb"|Invalid NAL unit size|Error parsing NAL|outside the valid range|overread|truncated (?:at|file|packet)"
    rb"|LZW decode failed|chunk too big",
    re.IGNORECASE,
)
AV_LOG_INFO = 32


@contextmanager
def decoder_heard(log: Path) -> Iterator[None]:
    """BestSource's own ffmpeg can log only to stderr."""
    sys.stderr.flush()
    stderr = os.dup(2)
    with log.open("ab") as file:
        os.dup2(file.fileno(), 2)
    vs.core.bs.SetFFmpegLogLevel(AV_LOG_INFO)
    try:
        yield
    finally:
        vs.core.bs.SetFFmpegLogLevel(-8)
        os.dup2(stderr, 2)
        os.close(stderr)


def shows_damage(log: Path) -> bool:
    with log.open("rb") as lines:
        return any(map(SIGNS.search, lines))
