"""What training learns from."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from clips import film, painting, psnr, write_frames

from vsbin.models.flow.step import OpticalFlow
from vsbin.models.operators.sampling import warp
from vsbin.training import augment
from vsbin.training.exposures import Protocol, expose_clip
from vsbin.training.scenes.camera import expose
from vsbin.training.scenes.codec import compressed, to_codes
from vsbin.training.scenes.excerpts import FootageShot, excerpt
from vsbin.training.scenes.layers import Shake
from vsbin.training.scenes.overlays import Overlay
from vsbin.training.scenes.synthetic import LayeredShot
from vsbin.training.sources import Footage, Sources

flow_both_ways = OpticalFlow(matcher_width=0)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    cv2.imwrite(str(photo := tmp_path_factory.mktemp("photos") / "one.jpg"), np.uint8(painting() * 255))
    return Sources([photo], [])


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
    excerpts = [frames for _ in range(6) if (frames := excerpt(rng, on_twos, 4, 160, 1)) is not None]
    assert excerpts
    assert all(np.diff(frames, axis=0).any((1, 2, 3)).all() for frames in excerpts)
    with_cut = np.concatenate([film(range(2)), film(range(2), seed=1)])
    assert excerpt(rng, Footage(write_frames(tmp_path / "cut", with_cut)), 4, 160, 1) is None


@pytest.mark.parametrize("seed", range(6))
def test_shots_come_back_from_the_codec_in_their_places_and_a_little_worse(seed):
    shots = torch.from_numpy(np.stack([film(range(4), size=(64, 64), seed=each) for each in range(3)]))
    planes = to_codes(shots[:, :, :1], (shots[:, :, 1:] - 0.5)[..., ::2, ::2])
    for before, after in zip(planes, compressed(np.random.default_rng(seed), *planes), strict=True):
        assert 0 < (after - before).abs().mean((2, 3, 4)).max() < 7


@pytest.mark.parametrize("seed", range(12))
def test_a_synthetic_shots_flow_leads_to_the_same_picture(seed, photos):
    rng = np.random.default_rng(seed)
    shot = LayeredShot.drawn(rng, photos, 96, 10).shaken(rng, 2)
    # The foremost layer hides no part of itself.
    layer = replace(shot.layers[-1], fade=0, picture=shot.layers[0].picture[:3])
    first, second = layer.at(torch.arange(2.0))[:, None]
    inner = np.s_[..., 30:-30, 30:-30]
    followed, still = (
        psnr(each[inner].numpy(), first[inner].numpy()) for each in (warp(second, layer.flow(0, 1)[None]), second)
    )
    assert followed > still + 6


@pytest.mark.parametrize("shake_speed", [0, 9])
@pytest.mark.parametrize("shutter", [0.25, 0.5, 0.625, 1.375])
def test_footage_is_exposed_evenly_for_the_shutter_that_it_reports(shutter, shake_speed):
    # Each frame has one bright column, at its own number.
    frames = np.uint8(np.eye(16)[:, None, :, None] * np.ones((1, 16, 1, 3)) * 255)
    still = Shake(torch.zeros(1, 3), torch.ones(1, 3), torch.ones(1, 3)) if shake_speed else None
    shot = FootageShot(frames, 8, 8, (0, 0), 16, still, shake_speed)
    instants, reported = shot.instants(shutter)
    shares = expose(shot.at(instants))[0, 0].numpy()
    assert reported == shutter
    np.testing.assert_allclose(
        shares, (shutter * 4 + 0.5 - abs(np.arange(16) - 8)).clip(0, 1) / (shutter * 8), atol=1e-4
    )


def test_overlays_stand_scroll_and_change_in_many_colours(photos):
    overlays = [Overlay.drawn(np.random.default_rng(seed), photos, 96) for seed in range(24)]
    assert {(len(each.lines), bool(each.lines[0].paths.any())) for each in overlays} == {
        (1, False),
        (1, True),
        (2, False),
    }
    assert sum(each.lines[0].picture[:3].std(0).max() > 0.1 for each in overlays) > 4
    for overlay in (each for each in overlays if len(each.lines) == 2):
        before, halfway, after = overlay.over(torch.zeros(3, 3, 96, 96), overlay.change + torch.tensor([0, 0.5, 1]))
        torch.testing.assert_close(halfway, (before + after) / 2)


@pytest.mark.parametrize("seed", range(4))
def test_each_scene_of_an_augmented_batch_keeps_its_flows_in_step_with_its_frames(seed):
    rng, count = np.random.default_rng(seed), 6
    frames = torch.from_numpy(film(range(4), size=(96, 96), velocity=(3, -1))).mean(1, keepdim=True)
    frames, flows = (each.expand(count, *each.shape) for each in (frames, flow_both_ways(frames[:-1], frames[1:])))
    shown = np.arange(4).clip(rng.integers(2, size=(count, 1)), 3 - rng.integers(2, size=(count, 1)))
    batch = augment.draw_views(rng, count, 16, 2) | augment.draw_order(rng, shown, 4)
    view = augment.View(batch["axes"], batch["corner"], 96, 80)
    frames, flows = augment.picked(view.of(frames), batch["shown"]), augment.ordered_flows(view.of_flows(flows), batch)
    found = flow_both_ways(frames[:, :-1].flatten(0, 1), frames[:, 1:].flatten(0, 1))
    assert (found - flows.flatten(0, 1))[..., 8:-8, 8:-8].abs().mean((1, 2, 3)).max() < 0.05
    assert len({tuple(each[1, :2, 20, 20].round().tolist()) for each in flows}) > 2
