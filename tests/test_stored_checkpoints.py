"""Checkpoints that releases wrote: format 1 at commit 011d5d6, and format 2 at 62fa101 with every option on.

They are never made again, and every release opens them whole.
"""

from collections import Counter

import numpy as np
import pytest
from clips import ROOT, all_samples, clip_of, interpolate, psnr
from safetensors.torch import load_file

from vsbin.models.checkpoint import load_checkpoint

DATA = ROOT / "tests/data"


@pytest.mark.parametrize("name", ["format1_guided", "format1_paper", "format2_guided"])
def test_every_weight_is_loaded(name):
    """Under any name, and with any zeros put between its values."""

    def values(weights):
        return Counter(tensor[tensor != 0].float().numpy().tobytes() for tensor in weights.values())

    path = DATA / f"{name}.safetensors"
    assert values(load_file(path)) <= values(load_checkpoint(path).state_dict())


@pytest.mark.parametrize(
    ("version", "architecture", "output", "arguments"),
    [
        (1, "guided", "guided", {"shutter": 300}),
        (1, "paper", "paper", {}),
        (2, "guided", "given", {"shutter": 300}),
        (2, "guided", "estimated", {}),
    ],
)
def test_the_picture_holds(version, architecture, output, arguments):
    """The stored frames, 4 to 7 in 16 bits, may be renewed only when a part with no weights improves."""
    stored = np.load(DATA / f"format{version}_outputs.npz")
    model = str(DATA / f"format{version}_{architecture}.safetensors")
    result = interpolate(clip_of(stored["source"] / np.float32(255)), model=model, scene_threshold=0, **arguments)
    assert psnr(all_samples(result[4:8]), stored[output].reshape(4, -1) / 65535) > 85
