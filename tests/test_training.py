import json
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
import vapoursynth as vs
from clips import ROOT, all_samples, blurry_clip, clip_of, film, interpolate, painting, psnr, run, write_video
from vapoursynth import core

from vsbin.cli.main import main
from vsbin.errors import Refusal
from vsbin.models.catalogue import WEIGHTS
from vsbin.models.checkpoint import load_checkpoint, save_checkpoint
from vsbin.models.flow.step import flow_both_ways
from vsbin.models.guided.config import DEFAULT
from vsbin.models.guided.network import GuidedBIN
from vsbin.models.paper.network import PaperBIN
from vsbin.training import loop, pool
from vsbin.training.augment import varied
from vsbin.training.blur import expose
from vsbin.training.codec import compressed, to_codes
from vsbin.training.excerpts import excerpt
from vsbin.training.exposures import Protocol, expose_clip
from vsbin.training.growth import inherit
from vsbin.training.layers import LayeredShot
from vsbin.training.paper_task import PaperTask
from vsbin.training.pyramid_task import restore
from vsbin.training.sources import Footage, Sources, find_footage
from vsbin.training.takes import FRAME_TIMES


def write_frames(folder, frames):
    folder.mkdir(parents=True)
    for number, frame in enumerate(frames):
        cv2.imwrite(str(folder / f"{number}.png"), np.uint8(np.round(frame.transpose(1, 2, 0)[..., ::-1] * 255)))
    return folder


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """As Adobe240 is laid out."""
    root = tmp_path_factory.mktemp("tree")
    write_frames(root / "train/GOPR01", film(np.arange(52) / 8, size=(48, 32)))
    return root


def test_equation_14_with_frames_in_number_order(tmp_path):
    levels = np.arange(30) ** 2 // 4
    folder = write_frames(tmp_path / "clip", np.ones((30, 3, 4, 4)) * levels.reshape(-1, 1, 1, 1) / 255)
    exposed = expose_clip(Footage(folder), Protocol(), tmp_path / "clip")
    assert exposed.blurry[:, 0, 0, 0].tolist() == [round(levels[start : start + 11].mean()) for start in (0, 8, 16)]
    assert exposed.sharp[:, 0, 0, 0].tolist() == levels[5:22:4].tolist()


def test_blur_in_linear_light_favours_the_bright():
    latent = torch.tensor([0.0, 1.0])
    assert (expose(latent), expose(latent, linear_light=True).item()) == (0.5, pytest.approx(0.73, abs=0.01))


def test_excerpts_drop_duplicates_and_avoid_cuts(tmp_path):
    rng = np.random.default_rng(0)
    on_twos = Footage(write_frames(tmp_path / "twos", film([0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6])))
    excerpts = [frames for _ in range(6) if (frames := excerpt(rng, on_twos, 4)) is not None]
    assert excerpts
    assert all(np.diff(frames, axis=0).any((1, 2, 3)).all() for frames in excerpts)
    with_cut = np.concatenate([film(range(2)), film(range(2), seed=1)])
    assert excerpt(rng, Footage(write_frames(tmp_path / "cut", with_cut)), 4) is None


@pytest.mark.parametrize("seed", range(12))
def test_a_varied_scene_keeps_its_flows_and_truth_in_step(seed):
    def luma(times):
        return torch.from_numpy(film(times, size=(48, 48), velocity=(3, -1))).mean(1, keepdim=True)

    frames = luma(FRAME_TIMES)
    scene = {"luma": frames, "true_luma": luma([0, 1, 0]), "halfway_luma": frames[2:5], "time": torch.tensor(0.0)}
    scene |= {"chroma": frames, "true_chroma": scene["true_luma"], "flows": flow_both_ways(frames[:-1], frames[1:])}
    scene = varied(np.random.default_rng(seed), {name: tensor[None] for name, tensor in scene.items()})
    frames, truth = scene["luma"][0], scene["true_luma"][0]
    assert (scene["flows"][0] - flow_both_ways(frames[:-1], frames[1:])).abs().max() < 0.05
    assert torch.equal(truth, frames[[2, 3, 2 + int(scene["time"])]])


def test_layers_are_photographed_on_the_device_they_are_sent_to(tmp_path):
    cv2.imwrite(str(photo := tmp_path / "one.jpg"), np.uint8(painting() * 255))
    for seed in range(8):
        shot = LayeredShot(np.random.default_rng(seed), Sources([photo], []), 32).to("meta")
        assert shot.at(torch.zeros(2)).is_meta


def test_the_default_model_trains_and_a_killed_run_resumes_exactly(tmp_path, monkeypatch, capfd):
    (tmp_path / "photos").mkdir()
    cv2.imwrite(str(tmp_path / "photos/one.jpg"), np.uint8(painting() * 255))
    video = write_video(tmp_path / "fast.mp4", film(np.arange(60) / 8))
    monkeypatch.setattr(pool, "SHARD_SIZE", 4)
    monkeypatch.setattr(loop, "SAVE_EVERY", 1)

    def train(name, *options):
        sources = ["--photos", str(tmp_path / "photos"), "--footage", str(video)]
        return main(["train", str(tmp_path / name), *sources, "--scenes", "4", "--steps", "3", *options])

    assert train("whole") == 0
    clip_gradients, calls = torch.nn.utils.clip_grad_norm_, iter(range(99))

    def die_in_the_pyramids_second_step(*arguments, **options):
        if next(calls) == 7:
            raise KeyboardInterrupt
        return clip_gradients(*arguments, **options)

    monkeypatch.setattr(torch.nn.utils, "clip_grad_norm_", die_in_the_pyramids_second_step)
    assert train("killed") == 130
    assert not (tmp_path / "killed").exists()
    assert train("killed", "--seed", "2") == 1
    assert "differs in seed" in capfd.readouterr().err
    assert train("killed") == 0
    assert next(calls) == 10

    whole, resumed = (load_checkpoint(tmp_path / name).state_dict() for name in ("whole", "killed"))
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)
    assert json.loads((tmp_path / "whole.work/pyramid/curve.jsonl").read_text())["interp"] > 15
    assert np.isfinite(all_samples(interpolate(blurry_clip(2), model=str(tmp_path / "whole")))).all()


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_the_papers_networks_train_save_reload_and_run(scale, tree, tmp_path):
    path = tmp_path / "bin.safetensors"
    options = ["--preset", f"bin{scale}", "--footage", str(tree), "--steps", "6", "--crop", "16"]
    assert main(["train", str(path), *options]) == 0

    clips = [expose_clip(footage, Protocol(), tmp_path / "clip") for footage in find_footage([tree])]
    torch.manual_seed(1)
    with torch.no_grad():
        before, after = (
            PaperTask(network, clips, clips, True, 16).loss(np.random.default_rng(0))
            for network in (PaperBIN(scale), load_checkpoint(path))
        )
    assert after < before
    clip = blurry_clip(2, size=(16, 16), velocity=(1, 0))
    assert np.abs(all_samples(interpolate(clip, model=str(path))[::2]) - all_samples(clip)).mean() < 0.1


def test_the_papers_schedule(tree, tmp_path):
    clips = [expose_clip(footage, Protocol(), tmp_path / "clip") for footage in find_footage([tree])]
    task = PaperTask(PaperBIN(2, features=4, blocks=1), clips * 2, clips, True)
    # Six windows make three batches an epoch.
    assert [task.rate_factor(step, task.full_steps) for step in range(task.full_steps)] == [1] * 120 + [0.2] * 15


@pytest.mark.parametrize("seed", range(6))
def test_shots_come_back_from_the_codec_in_their_places_and_a_little_worse(seed):
    shots = torch.from_numpy(np.stack([film(range(4), size=(64, 64), seed=each) for each in range(3)]))
    planes = to_codes(shots[:, :, :1], (shots[:, :, 1:] - 0.5)[..., ::2, ::2])
    for before, after in zip(planes, compressed(np.random.default_rng(seed), *planes), strict=True):
        assert 0 < (after - before).abs().mean((2, 3, 4)).max() < 7


def test_training_unrolls_the_steps_that_the_filter_runs():
    frames = film(range(6), 1.0)
    luma = torch.from_numpy(frames[None, :, :1])
    scenes = {"luma": luma, "chroma": torch.zeros(1, 6, 2, 32, 48), "time": torch.tensor([0.5])}
    scenes["flows"] = flow_both_ways(luma[0, :-1], luma[0, 1:])[None]
    with torch.no_grad():
        sharp = restore(load_checkpoint(WEIGHTS / "default.safetensors").eval(), scenes, torch.ones(1))["fine_deblur"]
    result = interpolate(core.std.ShufflePlanes(clip_of(frames), 0, vs.GRAY), shutter=360, factor=1)
    assert psnr(all_samples(result[2:4]), sharp["luma"].clamp(0, 1).flatten(1).numpy()) > 85


def test_a_network_grown_from_a_format_1_checkpoint_starts_out_doing_the_same(tmp_path):
    parent = load_checkpoint(old := ROOT / "tests/data/format1_guided.safetensors")
    inherit(grown := GuidedBIN(replace(parent.config, neighbour_term=True)), parent)
    save_checkpoint(grown, new := tmp_path / "grown.safetensors")
    clip = blurry_clip(5, vs.GRAYS)
    before, after = (all_samples(interpolate(clip, model=str(path), shutter=300)) for path in (old, new))
    assert psnr(after, before) > 90
    with pytest.raises(Refusal, match="not of this preset"):
        inherit(GuidedBIN(DEFAULT), parent)


def test_training_imports_neither_the_filter_nor_vapoursynth():
    check = "import sys, vsbin.training.recipes; print({'vsbin.filter', 'vapoursynth'} & sys.modules.keys())"
    assert run(sys.executable, "-c", check).strip() == b"set()"
