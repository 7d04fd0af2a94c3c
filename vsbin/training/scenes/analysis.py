"""Runs the parts of a network that are already trained on filmed frames, so that scenes can store the results."""

from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from vsbin.models.checkpoint import load_checkpoint
from vsbin.models.interface import Network
from vsbin.models.operators.sampling import length
from vsbin.stream.plan import FRAME
from vsbin.training.scenes.codec import Planes
from vsbin.training.unrolled import Known, across, by_frame, unroll


@cache
def trained(checkpoint: Path) -> Network:
    return load_checkpoint(checkpoint).eval().to(memory_format=torch.channels_last)


def as_supplied(shot: Planes, first: int = 0) -> Known:
    """One shot's frames, which begin at `first`."""
    return {FRAME: by_frame(first, luma=shot[0][None], chroma=shot[1][None])}


def flows_of(checkpoint: Path, shot: Planes) -> Tensor:
    """Of each pair of its frames."""
    pairs = range(len(shot[0]) - 1)
    return across(unroll(trained(checkpoint), as_supplied(shot), {"flow": pairs}), "flow", "flows", pairs)


def speed_of(flows: Tensor) -> Tensor:
    """Of the faster parts of each pair, in pixels a frame."""
    return 2 * length(flows[:, :2]).flatten(1).quantile(0.8, 1)
