import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import vapoursynth as vs
from clips import all_samples, blurry_clip, interpolate
from safetensors import safe_open
from safetensors.torch import save_file

from vsbin.models.catalogue import WEIGHTS
from vsbin.models.checkpoint import load_checkpoint, save_checkpoint
from vsbin.models.guided.config import FAST
from vsbin.models.guided.network import GuidedBIN
from vsbin.models.paper.network import PaperBIN

SHIPPED = WEIGHTS / "default.safetensors"


def rewritten(path, change_weights=dict, **metadata):
    with safe_open(SHIPPED, "pt") as file:
        weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        save_file(change_weights(weights), path, file.metadata() | metadata)


def with_options(path, **changes):
    network = load_checkpoint(SHIPPED)
    metadata = {"vsbin_format": "3", "architecture": "guided", "options": json.dumps(network.options | changes)}
    save_file(network.state_dict(), path, metadata)


class RunsCode:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path.with_name("ran"),)


def cut_short(path):
    torch.save({"clstm_4_prime.Gates.bias": torch.zeros(4000)}, path)
    path.write_bytes(path.read_bytes()[:9000])


BAD_FILES = {
    "missing": (lambda path: None, "neither a file"),
    "a folder": (Path.mkdir, "neither a file"),
    "empty": (Path.touch, "cut short"),
    "a web page": (lambda path: path.write_text("<!doctype html>"), "damaged"),
    "ours, cut short": (lambda path: path.write_bytes(SHIPPED.read_bytes()[:-100]), "cut short"),
    "theirs, cut short": (cut_short, "cut short"),
    "newer": (lambda path: rewritten(path, vsbin_format="4"), "newer"),
    "unknown architecture": (lambda path: rewritten(path, architecture="rife"), "another network"),
    "wrong options": (lambda path: with_options(path, shutter_width=8), "do not fit"),
    "absurd options": (lambda path: with_options(path, coarse_blocks=10**9), "'coarse_blocks' .* size"),
    "absurd widths": (lambda path: with_options(path, flow_widths=[8] * 10**5), "'flow_widths' .* size"),
    "text for a flag": (lambda path: with_options(path, coarse_motion="no"), "'coarse_motion' .* type"),
    "a fraction": (lambda path: with_options(path, fine_blocks=2.5), "'fine_blocks' .* type"),
    "a nested list": (lambda path: with_options(path, flow_widths=[[32]]), "'flow_widths' .* type"),
    "no widths": (lambda path: with_options(path, flow_widths=[]), "do not fit"),
    "an old option": (lambda path: rewritten(path, vsbin_format="2", options='{"shortest_trusted": "1"}'), "type"),
    "deep nesting": (lambda path: rewritten(path, options="[" * 10**5), "another network"),
    "past fp32": (lambda path: rewritten(path, lambda w: w | {min(w): w[min(w)].double() + 1e300}), "too large"),
    "theirs, past fp32": (lambda path: torch.save({"a": torch.tensor([1e300], dtype=float)}, path), "too large"),
    "a layer short": (lambda path: rewritten(path, lambda w: dict(list(w.items())[1:])), "another network"),
    "ours, NaN": (lambda path: rewritten(path, lambda w: w | {min(w): w[min(w)] * np.nan}), "NaN"),
    "theirs, NaN": (lambda path: torch.save({"clstm_4_prime.Gates.bias": torch.tensor([np.nan])}, path), "NaN"),
    "other safetensors": (lambda path: save_file({"weight": torch.ones(1)}, path), "another network"),
    "other state dict": (lambda path: torch.save({"block0.conv.weight": torch.ones(1)}, path), "another network"),
    "only cells": (lambda path: torch.save({"clstm_4_prime.Gates.bias": torch.ones(12)}, path), "another network"),
    "a list": (lambda path: torch.save([torch.ones(1)], path), "another network"),
    "code": (lambda path: torch.save({"weight": RunsCode(path)}, path), "more than plain weights"),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_a_bad_file_is_refused_in_one_line_that_names_it_and_the_cause(kind, tmp_path):
    write, cause = BAD_FILES[kind]
    write(path := tmp_path / "model.pth")
    with pytest.raises(vs.Error, match=cause) as caught:
        interpolate(blurry_clip(1), model=str(path))
    assert str(path) in str(caught.value)
    assert "\n" not in str(caught.value)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "network", [GuidedBIN(replace(FAST, deblur_widths=(8, 16))), PaperBIN(3, "lstm", 8, 1)], ids=type
)
def test_a_checkpoint_holds_its_own_architecture(network, tmp_path):
    save_checkpoint(network, tmp_path / "model.safetensors")
    loaded = load_checkpoint(tmp_path / "model.safetensors")
    assert json.dumps(loaded.options) == json.dumps(network.options)
    torch.testing.assert_close(loaded.state_dict(), network.state_dict(), rtol=0, atol=0)


def test_a_checkpoint_is_read_when_the_script_is_evaluated(tmp_path):
    path, clip = tmp_path / "my mödel.safetensors", blurry_clip(2)
    shutil.copy(SHIPPED, path)
    result = interpolate(clip, model=str(path))
    path.write_bytes(b"")
    assert np.array_equal(all_samples(result), all_samples(interpolate(clip)))
