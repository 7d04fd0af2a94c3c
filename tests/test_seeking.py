"""The seek contract, point by point. docs/architecture.md states it."""

import gc
import random

import numpy as np
import pytest
import torch
import vapoursynth as vs
from clips import all_samples, blurry_clip, clip_of, film, interpolate, psnr, samples

LENGTH = 14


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
    # Float shows the smallest difference. The cut and the length make the cache restart and overflow.
    clip = blurry_clip(LENGTH - 3, vs.YUV420PS) + blurry_clip(3, vs.YUV420PS, seed=1)
    forward = list(range(2 * LENGTH))
    results = []
    for count in (1, 16):
        threads(count)
        for order in (forward, forward[::-1], random.Random(count).sample(forward, len(forward))):
            frames = request(uncached(interpolate(clip, backend=backend)), order)
            results.append(b"".join(frames[n].tobytes() for n in forward))
    assert len(set(results)) == 1


@pytest.mark.parametrize("count", [1, 16, 32])
def test_playing_forward_runs_each_step_about_once_a_source_frame(count, steps, threads):
    threads(count)
    request(uncached(interpolate(blurry_clip(50, size=(32, 32), velocity=(2, 1)))), range(100))
    assert set(steps) == {"flow", "evidence", "estimate", "motion", "draft", "sharpen", "between"}
    assert max(steps.values()) <= 1.15 * 50


@pytest.mark.parametrize("n", [0, 1, 30, 31, 1_999_901, 1_999_999])
def test_a_cold_seek_runs_no_step_more_than_seven_times(n, steps):
    there_and_back = clip_of(film([0, 1, 2, 3, 4, 5, 4, 3, 2, 1], 1.0), vs.YUV420P8)
    interpolate(there_and_back * 100_000).get_frame(n)
    assert 1 <= max(steps.values()) <= 7
    assert steps["sharpen"] <= 2


def test_stepping_back_through_frames_just_seen_runs_nothing(steps, threads):
    threads(1)
    clip = uncached(interpolate(blurry_clip(LENGTH)))
    request(clip, range(8, 24))
    steps.clear()
    request(clip, range(23, 11, -1))
    assert not steps


def test_there_is_no_seam_because_the_state_has_no_cycle():
    """Wherever the clip starts, and so wherever a cycle would stand, a frame is the same."""
    clip = blurry_clip(LENGTH + 4, vs.YUV420PS)
    whole = all_samples(interpolate(clip)[28:30])
    for start in range(1, 10):
        assert np.array_equal(all_samples(interpolate(clip[start:])[28 - 2 * start :][:2]), whole)


def test_psnr_does_not_depend_on_where_a_frame_stands():
    # The motion repeats every seven frames, so each picture comes at several places in any other cycle.
    times = [0, 1, 2, 3, 2.25, 1.5, 0.75] * 5
    result = all_samples(interpolate(clip_of(film(times, 1.0)))[14:56:2])
    truth = all_samples(clip_of(film(times[7:28])))
    scores = np.reshape(list(map(psnr, result, truth)), (3, 7))
    assert np.ptp(scores, axis=0).max() < 0.05


def test_memory_does_not_grow_with_the_frames_played(threads):
    def tensors_alive():
        gc.collect()
        return sum(type(thing) is torch.Tensor for thing in gc.get_objects())

    threads(1)
    before = tensors_alive()
    clip = interpolate(blurry_clip(80, size=(16, 16), velocity=(1, 0)), scene_threshold=0)
    request(clip, range(32))
    early = tensors_alive()
    request(clip, range(32, 150))
    assert before < tensors_alive() == early
    del clip
    assert tensors_alive() == before
