"""The seek contract, point by point. docs/architecture.md states it."""

import gc
import random
from functools import partial

import numpy as np
import pytest
import torch
import vapoursynth as vs
from clips import all_samples, as_users_run_it, blurry_clip, clip_of, film, interpolate, psnr, samples

from vsbin.filter import painter
from vsbin.filter.renderer import FRAMES_KEPT
from vsbin.models.guided.camera.shutter_pooling import WINDOW
from vsbin.stream.stream import Stream

LENGTH = 14
CHEAP = ("flow", "shutter_features", "shutter_vote", "shutter_estimate")


def request(clip, order):
    """Keeps as many requests open as there are threads, as vspipe does."""
    frames, waiting = {}, []
    for n in order:
        waiting.append((n, clip.get_frame_async(n)))
        if len(waiting) >= vs.core.num_threads:
            done, future = waiting.pop(0)
            frames[done] = samples(future.result())
    return frames | {n: samples(future.result()) for n, future in waiting}


def uncached(clip):
    """Without VapourSynth's own cache, each request reaches the filter."""
    clip.std.SetVideoCache(mode=0)
    return clip


@pytest.mark.parametrize("backend", ["torch", "openvino"])
def test_order_and_threads_never_change_a_byte(backend, threads):
    # Float shows the smallest difference. The cut makes the window restart.
    clip = blurry_clip(LENGTH - 3, vs.YUV420PS) + blurry_clip(3, vs.YUV420PS, seed=1)
    forward = list(range(2 * LENGTH))
    renders = []
    for count in (1, 16):
        threads(count)
        for order in (forward, forward[::-1], random.Random(count).sample(forward, len(forward))):
            frames = request(uncached(interpolate(clip, backend=backend)), order)
            renders.append(b"".join(frames[n].tobytes() for n in forward))
    assert len(set(renders)) == 1


def there_and_back(shutter=1.0, **scene):
    return clip_of(film([0, 1, 2, 3, 4, 5, 4, 3, 2, 1], shutter, **scene), vs.YUV420P8)


@pytest.mark.parametrize("count", [1, 16, 32])
def test_playing_forward_runs_each_step_about_once_a_source_frame(count, steps, threads):
    threads(count)
    clip = uncached(interpolate(there_and_back() * 10))
    # The first frame is a seek.
    request(clip, range(2))
    steps.clear()
    request(clip, range(2, 82))
    assert set(steps) == {
        *CHEAP,
        "intermediate_flow",
        "linear_light",
        "noise",
        "coarse_deblur",
        "fine_deblur",
        "motion_residual",
        "second_layer",
        "overlay_detection",
        "flow_and_mask",
        "synthesis",
    }
    assert max(steps.values()) <= 1.15 * 40


def test_playing_forward_asks_for_each_source_frame_once(threads):
    threads(4)
    source, asked = there_and_back(0) * 8, []
    counted = source.std.ModifyFrame(source, lambda n, f: asked.append(n) or f)
    request(as_users_run_it(counted), range(160))
    assert sorted(asked) == list(range(80))


@pytest.mark.parametrize("n", [0, 1, 30, 31, 61, 1_999_901, 1_999_999])
def test_in_a_cold_seek_only_cheap_steps_look_far(n, steps):
    interpolate(there_and_back() * 100_000).get_frame(n)
    most = dict.fromkeys(CHEAP, len(WINDOW) + 9) | {
        "intermediate_flow": 5,
        "linear_light": 4,
        "noise": 4,
        "coarse_deblur": 4,
        "fine_deblur": 2,
        "motion_residual": 2,
    }
    most |= dict.fromkeys(("second_layer", "overlay_detection", "flow_and_mask", "synthesis"), 1)
    assert steps["fine_deblur"]
    assert {step: runs for step, runs in steps.items() if runs > most[step]} == {}


@pytest.mark.xfail(reason="the shutter's window is 52 frames", raises=AssertionError, strict=True)
def test_a_cold_seek_runs_each_cheap_step_at_most_40_times(steps):
    interpolate(there_and_back() * 100_000).get_frame(1_999_901)
    assert max(steps[step] for step in CHEAP) <= 40


@pytest.mark.parametrize(("shutter", "arguments"), [(0, {}), (1, {"shutter": 0})])
def test_a_closed_shutter_runs_no_deblurring(shutter, arguments, steps):
    request(interpolate(there_and_back(shutter), **arguments), range(20))
    assert steps["synthesis"] == 9
    assert not {"coarse_deblur", "fine_deblur"} & set(steps)


def test_stepping_back_through_frames_just_seen_runs_nothing(steps, threads):
    threads(1)
    clip = uncached(interpolate(blurry_clip(LENGTH)))
    request(clip, range(8, 24))
    steps.clear()
    request(clip, range(23, 11, -1))
    assert not steps


NOT_FULL = pytest.mark.xfail(reason="the clip's start is within the window", raises=AssertionError, strict=True)


@pytest.mark.parametrize(("length", "n"), [pytest.param(34, 62, marks=NOT_FULL), (55, 104)])
def test_there_is_no_seam_because_the_state_has_no_cycle(length, n):
    """Wherever the clip starts, and so wherever a cycle would stand, a frame is the same."""
    clip = blurry_clip(length, vs.YUV420PS)
    whole = all_samples(as_users_run_it(clip)[n : n + 2])
    for start in range(1, 10):
        assert np.array_equal(all_samples(as_users_run_it(clip[start:])[n - 2 * start :][:2]), whole)


@pytest.mark.parametrize(("cycles", "n"), [pytest.param(9, 42, marks=NOT_FULL), (12, 84)])
def test_psnr_does_not_depend_on_where_a_frame_stands(cycles, n):
    # The motion repeats every seven frames, so each picture comes at several places in any other cycle.
    times = [0, 1, 2, 3, 2.25, 1.5, 0.75]
    result = all_samples(as_users_run_it(clip_of(film(times, 1.0)) * cycles)[n : n + 42 : 2])
    truth = all_samples(clip_of(film(times)) * 3)
    scores = np.reshape(list(map(psnr, result, truth)), (3, 7))
    assert np.ptp(scores, axis=0).max() < 0.05


@pytest.mark.parametrize("budget", [50_000, 500_000])
def test_memory_does_not_grow_with_the_frames_played(budget, threads, monkeypatch):
    def tensors_alive():
        gc.collect()
        return sum(type(thing) is torch.Tensor for thing in gc.get_objects())

    threads(1)
    # Frames this small would take hours to fill the true budget.
    monkeypatch.setattr(painter, "Stream", partial(Stream, budget=budget))
    before = tensors_alive()
    clip = interpolate(there_and_back(size=(16, 16), velocity=(1, 0)) * 20, scene_threshold=0, shutter=360)
    request(clip, range(40))
    early = tensors_alive()
    request(clip, range(40, 160))
    assert before < tensors_alive() == early
    del clip
    assert tensors_alive() == before


def test_scrubbing_leaves_no_source_frames_behind(threads):
    threads(2)
    clip = interpolate(vs.core.std.BlankClip(width=256, height=256, format=vs.GRAY8, length=9000), model="flow")
    used = []
    for n in range(1001, 17001, 400):
        clip.get_frame(n)
        used.append(vs.core.used_cache_size)
    # By the second seek the window is full, and only finished frames are added.
    assert max(used) - used[1] < (FRAMES_KEPT + 24) * 256 * 256
