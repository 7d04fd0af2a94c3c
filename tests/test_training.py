import json
import shutil
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
import vapoursynth as vs
from clips import (
    ROOT,
    all_samples,
    blurry_clip,
    clip_of,
    film,
    interpolate,
    known_failure,
    painting,
    psnr,
    write_frames,
    write_video,
)
from safetensors.torch import save_file
from torch.utils._python_dispatch import TorchDispatchMode
from torchvision.models.optical_flow import raft_small
from vapoursynth import core

from vsbin.cli import train as command
from vsbin.cli.main import main
from vsbin.errors import Refusal
from vsbin.models.catalogue import WEIGHTS, find_model
from vsbin.models.checkpoint import load_checkpoint, save_checkpoint
from vsbin.models.guided.config import DEFAULT, PRESETS
from vsbin.models.guided.network import GuidedBIN
from vsbin.models.paper.network import PaperBIN
from vsbin.stream.plan import FRAME
from vsbin.training import loop
from vsbin.training.exposures import Protocol, expose_clip
from vsbin.training.growth import inherit
from vsbin.training.sources import Sources, find_footage
from vsbin.training.stages import STAGES, waits_for
from vsbin.training.step import TrainingStep
from vsbin.training.supply import Supply
from vsbin.training.tasks import crops, fusion, matcher
from vsbin.training.tasks.paper import PaperTask
from vsbin.training.unrolled import across, by_frame, unroll

TINY = replace(
    DEFAULT,
    matcher_width=8,
    shutter_width=4,
    fusion_width=8,
    coarse_blocks=1,
    fine_blocks=1,
    chroma_blocks=0,
    **dict.fromkeys(("flow_widths", "deblur_widths", "mask_widths", "refinement_widths"), (8, 8)),
)


@pytest.fixture(scope="module")
def material(tmp_path_factory):
    """The options that name it. The teacher has RAFT-small's layout, and no training."""
    folder = tmp_path_factory.mktemp("material")
    cv2.imwrite(str(photo := folder / "one.jpg"), np.uint8(painting() * 255))
    footage = write_video(folder / "fast.mp4", film(np.arange(80) / 8))
    video = write_video(folder / "any.mp4", film(range(20), 0.5, (3, 1)))
    save_file(raft_small().state_dict(), teacher := folder / "raft.safetensors")
    return list(map(str, ["--photos", photo, "--footage", footage, "--videos", video, "--teacher", teacher]))


@pytest.fixture(scope="module")
def whole_run(material, tmp_path_factory):
    """The folder of a run of every stage, and the command that made it."""
    folder = tmp_path_factory.mktemp("run")
    options = [*material, "--start", str(WEIGHTS / "default.safetensors"), "--scenes", "3", "--steps", "2"]
    assert main(["train", str(folder / "whole"), *options, "--stages", *STAGES]) == 0
    return folder, options


def task_of(stage, network, whole_run, device="cpu"):
    supply = Supply(whole_run[0] / "whole.work/scenes", Sources([], []), None, 3, 0, device, is_exact=True)
    return STAGES[stage].task(network.to(device), *map(supply.pools, STAGES[stage].scenes))


def test_every_stage_changes_its_weights_and_the_result_runs(whole_run):
    assert tuple(STAGES) == command.STAGES
    start, trained = (load_checkpoint(path) for path in (WEIGHTS / "default.safetensors", whole_run[0] / "whole"))
    for name, part in trained.named_children():
        assert not torch.equal(next(part.parameters()), next(start.get_submodule(name).parameters())), name
    point = json.loads((whole_run[0] / "whole.work/pyramid/curve.jsonl").read_text())
    assert (point["step"], point["skipped"]) == (2, 0)
    clip, truth = blurry_clip(3), clip_of(film(np.arange(6) / 2), vs.YUV420P8)
    result = interpolate(clip, model=str(whole_run[0] / "whole"), shutter=360)
    assert psnr(all_samples(result[2]), all_samples(truth[2])) > psnr(all_samples(clip[1]), all_samples(truth[2])) + 1


def test_a_killed_run_resumes_exactly_and_stages_can_be_skipped(whole_run, tmp_path, monkeypatch, capfd):
    folder, options = whole_run
    monkeypatch.setattr(loop, "SAVE_EVERY", 0)
    take_step, calls = TrainingStep.__call__, iter(range(99))

    def die_in_the_fourth_step(*arguments):
        if next(calls) == 3:
            raise KeyboardInterrupt
        take_step(*arguments)

    def train(*more):
        return main(["train", str(tmp_path / "killed"), *options, "--stages", "matcher", "shutter", *more])

    monkeypatch.setattr(TrainingStep, "__call__", die_in_the_fourth_step)
    assert train() == 130
    assert not (tmp_path / "killed").exists()
    assert train("--seed", "2") == 1
    assert "differs in seed" in capfd.readouterr().err
    assert train() == 0
    assert train("--overwrite", "--stages", "shutter") == 0
    assert next(calls) == 5

    whole, start, resumed = map(
        load_checkpoint, (folder / "whole", WEIGHTS / "default.safetensors", tmp_path / "killed")
    )
    for name, part in resumed.named_children():
        expected = (whole if name in ("flow", "shutter") else start).get_submodule(name)
        torch.testing.assert_close(part.state_dict(), expected.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("stage", "steps", "fall"),
    [
        ("matcher", 30, 0.4),
        ("shutter", 100, 2),
        ("linear_light", 40, 0.1),
        ("deconvolution", 10, 1),
        ("pyramid", 15, 2),
        ("fusion", 20, 0.5),
        known_failure("it falls by only 0.56 in so few steps", "shutter", 30, 2),
        known_failure("it falls by only 0.05 in so few steps", "linear_light", 20, 0.1),
    ],
)
def test_each_task_learns(stage, steps, fall, whole_run, monkeypatch):
    """From random weights, on one batch. A step that teaches nothing leaves the loss where it was."""
    for module in (matcher, crops, fusion):
        monkeypatch.setattr(module, "CROP", 64)
    torch.manual_seed(0)
    task = task_of(stage, GuidedBIN(TINY), whole_run)
    take_step, batch = TrainingStep(task, task.optimiser()), task.draw(np.random.default_rng(0), 1)
    before = task.loss(batch).item()
    for _ in range(steps):
        take_step(batch, task.rate, 1)
    assert task.loss(batch).item() < before - fall


@pytest.mark.parametrize("stage", STAGES)
def test_a_step_can_be_replayed_and_launches_few_operations(stage, whole_run):
    """The meta device holds no values, so reading one back is an error. Release 0.2.0 launched 16,434."""
    launched = []

    class Noting(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
            if not function.is_view:
                on_host = any(isinstance(each, torch.Tensor) and each.is_cpu for each in arguments)
                launched.append((str(function), on_host))
            return function(*arguments, **keywords or {})

    task = task_of(stage, GuidedBIN(DEFAULT), whole_run, "meta")
    take_step = TrainingStep(task, task.optimiser())
    # The first step makes the constants.
    take_step(task.draw(np.random.default_rng(0), 1), 0.1, 0.1)
    with Noting():
        batch = task.draw(np.random.default_rng(1), 1)
        drawn = len(launched)
        take_step(batch, 0.1, 0.1)
    assert len(launched) <= 16434 / 3
    assert {name for name, on_host in launched[drawn:] if on_host} == {"aten.copy_.default"}


def test_the_rate_scales_a_stages_first_step(whole_run, tmp_path):
    start, moves = load_checkpoint(WEIGHTS / "default.safetensors").shutter.encoder[0].weight, []
    for rate in ("8", "4"):
        shutil.copytree(whole_run[0] / "whole.work/scenes/shutter", tmp_path / f"{rate}.work/scenes/shutter")
        options = [*whole_run[1], "--stages", "shutter", "--steps", "1", "--rate", rate]
        assert main(["train", str(tmp_path / rate), *options]) == 0
        moves.append((load_checkpoint(tmp_path / rate).shutter.encoder[0].weight - start).norm().item())
    assert moves[0] / moves[1] == pytest.approx(2, rel=0.1)


def test_scenes_wait_for_every_stage_whose_weights_make_them():
    assert [stage for stage in STAGES if waits_for("blurred", stage)] == ["matcher"]
    assert {"synthesis", "deconvolution", "pyramid"} <= {stage for stage in STAGES if waits_for("fusion", stage)}
    assert not waits_for("fusion", "fusion")
    assert not waits_for("matcher", "matcher")


def test_minutes_end_a_run_by_the_clock_and_training_needs_no_vapoursynth(tree, tmp_path):
    options = ["--preset", "bin2", "--footage", tree, "--minutes", "0.02", "--crop", "16"]
    assert without("vapoursynth", "train", tmp_path / "bin", *options).returncode == 0
    last = json.loads((tmp_path / "bin.work/pyramid/curve.jsonl").read_text().splitlines()[-1])
    assert last["seconds"] >= 1
    assert last["step"] >= 1


def test_a_missing_extra_is_one_line(tree, tmp_path):
    failed = without("av", "train", tmp_path / "mine", "--footage", tree)
    assert failed.stderr == "vsbin: av is missing; install vsbin with its [train] extra\n"


def without(module, *arguments):
    program = f"import sys; sys.modules[{module!r}] = None; from vsbin.cli.main import main; sys.exit(main())"
    return subprocess.run([sys.executable, "-c", program, *map(str, arguments)], capture_output=True, text=True)


@pytest.mark.parametrize("preset", PRESETS)
def test_each_shipped_model_has_its_presets_config(preset):
    assert find_model(preset).build().config == PRESETS[preset]


def test_training_unrolls_the_steps_that_the_filter_runs():
    frames = film(range(6), 1.0)
    supplied = {
        FRAME: by_frame(0, luma=torch.from_numpy(frames[None, :, :1]), chroma=torch.zeros(1, 6, 2, 32, 48)),
        "shutter": {frame: {"shutter": torch.ones(1, 1, 1, 1)} for frame in range(-6, 12)},
    }
    with torch.no_grad():
        known = unroll(find_model("default").build(), supplied, {"fusion": (2, 3)})
    result = interpolate(core.std.ShufflePlanes(clip_of(frames), 0, vs.GRAY), shutter=360, factor=1)
    assert psnr(all_samples(result[2:4]), across(known, "fusion", "luma", (2, 3)).clamp(0, 1).flatten(1).numpy()) > 85


def test_a_network_grown_from_a_format_1_checkpoint_starts_out_doing_the_same(tmp_path):
    parent = load_checkpoint(old := ROOT / "tests/data/format1_guided.safetensors")
    inherit(grown := GuidedBIN(replace(parent.config, neighbour_term=True)), parent)
    save_checkpoint(grown, new := tmp_path / "grown.safetensors")
    clip = blurry_clip(5, vs.GRAYS)
    before, after = (all_samples(interpolate(clip, model=str(path), shutter=300)) for path in (old, new))
    assert psnr(after, before) > 90
    with pytest.raises(Refusal, match="not of this preset"):
        inherit(GuidedBIN(DEFAULT), parent)


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """As Adobe240 is laid out."""
    root = tmp_path_factory.mktemp("tree")
    write_frames(root / "train/GOPR01", film(np.arange(52) / 8, size=(48, 32)))
    return root


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_the_papers_networks_train_save_reload_and_run(scale, tree, tmp_path):
    path = tmp_path / "bin.safetensors"
    options = ["--preset", f"bin{scale}", "--footage", str(tree), "--steps", "6", "--crop", "16"]
    assert main(["train", str(path), *options]) == 0

    clips = [expose_clip(footage, Protocol(), tmp_path / "clip") for footage in find_footage([tree])]
    torch.manual_seed(1)
    with torch.no_grad():
        before, after = (
            task.loss(task.draw(np.random.default_rng(0), 0))
            for task in (PaperTask(each, clips, clips, True, 16) for each in (PaperBIN(scale), load_checkpoint(path)))
        )
    assert after < before
    clip = blurry_clip(2, size=(16, 16), velocity=(1, 0))
    assert np.abs(all_samples(interpolate(clip, model=str(path))[::2]) - all_samples(clip)).mean() < 0.1


def test_the_papers_schedule(tree, tmp_path):
    clips = [expose_clip(footage, Protocol(), tmp_path / "clip") for footage in find_footage([tree])]
    task = PaperTask(PaperBIN(2, features=4, blocks=1), clips * 2, clips, True)
    # Six windows make three batches an epoch.
    assert [task.rate_factor(step, step / task.full_steps) for step in range(task.full_steps)] == [1] * 120 + [0.2] * 15
