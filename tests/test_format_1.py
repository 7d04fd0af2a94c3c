"""Checkpoints that commit 011d5d6 wrote. They are never made again, and every release opens them whole."""

import numpy as np
import pytest
import torch
from clips import ROOT, all_samples, clip_of, interpolate, psnr
from safetensors.torch import load_file

from vsbin.models.checkpoint import load_checkpoint

DATA = ROOT / "tests/data"
ARGUMENTS = {"guided": {"shutter": 300}, "paper": {}}


@pytest.mark.parametrize("architecture", ARGUMENTS)
def test_every_weight_is_loaded(architecture):
    path = DATA / f"format1_{architecture}.safetensors"
    stored = {name: tensor.float() for name, tensor in load_file(path).items()}
    torch.testing.assert_close(load_checkpoint(path).state_dict(), stored, rtol=0, atol=0)


@pytest.mark.parametrize("architecture", ARGUMENTS)
def test_the_picture_holds(architecture):
    """The stored frames, 4 to 7 in 16 bits, may be renewed only when a part with no weights improves."""
    stored = np.load(DATA / "format1_outputs.npz")
    model = str(DATA / f"format1_{architecture}.safetensors")
    result = interpolate(
        clip_of(stored["source"] / np.float32(255)), model=model, scene_threshold=0, **ARGUMENTS[architecture]
    )
    assert psnr(all_samples(result[4:8]), stored[architecture].reshape(4, -1) / 65535) > 85
