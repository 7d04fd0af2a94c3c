"""The paper's networks, and the authors' checkpoint."""

import random
import re
import zlib

import numpy as np
import pytest
import torch
import vapoursynth as vs
from clips import SHARED, all_samples, blurry_clip, clip_of, film, interpolate, needs_shared, psnr, samples
from graphs import graphs_of

from vsbin.backends.export import export_onnx
from vsbin.backends.tensorrt.build import build_engine
from vsbin.models.checkpoint import save_checkpoint
from vsbin.models.paper.backbone import Backbone
from vsbin.models.paper.network import RECURRENCES, PaperBIN
from vsbin.training.tasks.paper import EPSILON, pyramid_losses

TINY = {"features": 8, "blocks": 1, "growth": 4, "depth": 2}


@pytest.mark.parametrize(
    ("scale", "recurrence", "millions"),
    [
        (2, "convlstm", 2.29),
        (3, "convlstm", 3.49),
        (4, "convlstm", 4.68),
        (2, "off", 2.27),
        (3, "off", 3.44),
        (4, "off", 4.62),
    ],
)
def test_the_parameter_counts_of_table_1(scale, recurrence, millions):
    assert round(sum(weight.numel() for weight in PaperBIN(scale, recurrence).parameters()) / 1e6, 2) == millions


@pytest.mark.parametrize("scale", [2, 3, 4])
@pytest.mark.parametrize("recurrence", RECURRENCES)
def test_the_filter_computes_what_training_does(scale, recurrence, tmp_path):
    torch.manual_seed(0)
    network = PaperBIN(scale, recurrence, **TINY)
    save_checkpoint(network, tmp_path / "bin.safetensors")
    frames = film(range(7), 1.0, size=(24, 16))
    result = interpolate(clip_of(frames), model=str(tmp_path / "bin.safetensors"), scene_threshold=0)

    first = 3 - scale // 2
    with torch.no_grad():
        _, warm = network(torch.from_numpy(frames[first - 1 : first + scale + 1])[:, None].unbind())
    by_time = {2 * (first + item) + level: frame for level, made in enumerate(warm) for item, frame in enumerate(made)}
    for n in (6, 7):
        assert np.abs(samples(result.get_frame(n)) - by_time[n].clamp(0, 1).numpy().ravel()).max() < 1e-5


def test_the_losses_supervise_final_frames_and_tie_temporary_ones_to_them():
    sharp = [torch.tensor(float(time)) for time in range(9)]
    pyramid = [[sharp[2 * item + level] for item in range(5 - level)] for level in range(5)]
    # Seven final frames and three temporary ones, as in figure 3.
    assert np.allclose(pyramid_losses(pyramid, sharp), (7 * EPSILON, 3 * EPSILON))
    pyramid[2][1] = pyramid[2][1] + 1
    assert np.allclose(pyramid_losses(pyramid, sharp), (7 * EPSILON, 1 + 2 * EPSILON))


@pytest.mark.parametrize("matrix", [1, 6, 9])
def test_a_yuv_clip_reaches_the_network_as_its_true_rgb(matrix, tmp_path):
    torch.manual_seed(0)
    save_checkpoint(PaperBIN(2, **TINY), model := tmp_path / "bin.safetensors")
    frames = film(range(3), 1.0)
    in_yuv = interpolate(clip_of(frames, vs.YUV444P16, matrix=matrix), model=str(model)).resize.Point(format=vs.RGBS)
    assert psnr(all_samples(in_yuv), all_samples(interpolate(clip_of(frames), model=str(model)))) > 70


@pytest.mark.parametrize("arguments", [{"factor": 3}, {"deblur": 0}, {"deblur": 0.5}, {"dedup": 1}, {"shutter": 180}])
def test_what_the_paper_cannot_do_is_refused(arguments, tmp_path):
    save_checkpoint(PaperBIN(2, **TINY), tmp_path / "bin.safetensors")
    with pytest.raises(vs.Error, match="the paper's BIN always deblurs"):
        interpolate(blurry_clip(2), model=str(tmp_path / "bin.safetensors"), **arguments)


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The authors' layout, with seeded weights."""
    weights = {}
    for line in (SHARED / "reference/released_keys.tsv").read_text().splitlines():
        key, shape = line.split("\t")[:2]
        if re.fullmatch(r"[\dx]+", shape):
            alias = re.sub(r"(model\d)_\d", r"\1_1", key)
            values = np.random.RandomState(zlib.crc32(alias.encode())).standard_normal(list(map(int, shape.split("x"))))
            scale = 0.02 if values.ndim == 1 else 0.6 / np.sqrt(values[0].size)
            weights[f"module.{key}"] = weights.get(f"module.{alias}", torch.from_numpy(values * scale).float())
    path = tmp_path_factory.mktemp("released") / "adobe_bin.pth"
    torch.save(weights, path, _use_new_zipfile_serialization=False)
    return str(path)


@pytest.fixture(scope="module")
def parity():
    return dict(np.load(SHARED / "reference/released_parity.npz"))


@needs_shared
@pytest.mark.parametrize("backend", ["torch", "openvino"])
def test_the_authors_outputs_are_reproduced_in_shuffled_order(backend, released, parity):
    clip = clip_of(parity["frames"] / np.float32(255))
    result = interpolate(clip, model=released, precision="fp32", scene_threshold=0, backend=backend)
    for n in random.Random(0).sample(range(15), 15):
        expected = parity["interpolated" if n % 2 else "deblurred"][n // 2].clip(0, 1)
        assert np.abs(samples(result.get_frame(n)) - expected.ravel()).max() < 1e-4


def test_bin4_runs_nine_backbones_a_frame_going_forward(tmp_path, monkeypatch):
    save_checkpoint(PaperBIN(4, **TINY), tmp_path / "bin.safetensors")
    runs, forward = [], Backbone.forward
    monkeypatch.setattr(Backbone, "forward", lambda self, frames: runs.append(self) or forward(self, frames))
    result = interpolate(blurry_clip(14), model=str(tmp_path / "bin.safetensors"))
    counts = []
    for n in range(20):
        result.get_frame(n)
        counts.append(len(runs))
    assert set(np.diff(counts[1::2])) == {9}


@needs_shared
def test_tensorrt_builds_the_authors_network(released, parity):
    graphs = graphs_of(released, clip_of(parity["frames"] / np.float32(255)), "fp16")
    assert {graph.step for graph in graphs} > {"level0", "level1", "level2", "level3", "warm", "sharpen", "between"}
    for graph in graphs:
        assert len(build_engine(export_onnx(graph))) > 1000
