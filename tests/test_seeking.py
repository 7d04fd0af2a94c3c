"""The seek contract, point by point. docs/architecture.md states it."""

import gc
import math
import random
from collections import Counter
from functools import partial

import numpy as np
import pytest
import torch
import vapoursynth as vs
from clips import ROOT, all_samples, as_users_run_it, blurry_clip, clip_of, film, interpolate, psnr, samples

from vsbin.backends.torch_backend import TorchBackend
from vsbin.filter import held, painter
from vsbin.filter.held import HeldFrames
from vsbin.filter.options import REACH
from vsbin.filter.renderer import FRAMES_KEPT
from vsbin.models.catalogue import SHIPPED, find_model
from vsbin.stream.plan import Job
from vsbin.stream.source import COLOUR, Coding
from vsbin.stream.stream import Stream

LENGTH = 14
PLAN = find_model("default").build().whole_plan(Job(coding=Coding()))
# Over many frames it is far quicker than torch, and other tests build its engines too.
on_openvino = partial(interpolate, backend="openvino")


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


@pytest.mark.parametrize(("count", "direction"), [(1, 1), (32, 1), (16, -1)])
def test_playing_runs_each_step_about_once_a_source_frame(count, direction, steps, threads, monkeypatch):
    threads(count)
    # As with large frames, only what will be read again is kept.
    monkeypatch.setattr(painter, "Stream", partial(Stream, budget=0))
    clip = uncached(on_openvino(there_and_back() * 20))
    # After a seek, forward play needs nothing again. Backward play does until it has crossed its window.
    warming = 2 if direction > 0 else 2 * len(PLAN.window)
    order = range(260, 260 + (warming + 80) * direction, direction)
    for n in order[:warming]:
        clip.get_frame(n)
    steps.clear()
    request(clip, order[warming:])
    assert steps.pop(PLAN.linked(COLOUR.output)) == 80
    assert {step: runs for step, runs in steps.items() if runs > 1.15 * 40} == {}


def test_playing_forward_uploads_a_frame_once_and_reads_no_number_that_was_just_queued(threads, monkeypatch):
    threads(1)
    events, upload, download = [], TorchBackend.upload, TorchBackend.download

    def noted_download(self, buffers):
        fetch, queued = download(self, buffers), len(events)
        if buffers[0].numel() > 1:
            events.append("picture")
            return fetch
        return lambda: events.append("read" if "picture" in events[queued:] else "wait") or fetch()

    monkeypatch.setattr(TorchBackend, "upload", lambda self, array: events.append(array.shape) or upload(self, array))
    monkeypatch.setattr(TorchBackend, "download", noted_download)
    clip = interpolate(there_and_back(size=(48, 32), velocity=(4, 1)) * 5)
    request(clip, range(2))
    seek = len(events)
    request(clip, range(2, 22))
    played = Counter(events[seek:])
    assert (played["picture"], played[1, 1, 32, 48], played["wait"]) == (20, 10, 0)
    assert played["read"] >= 10


@pytest.mark.parametrize("dedup", [0, 1])
def test_only_the_pictures_still_to_be_shown_are_held(dedup, threads, monkeypatch):
    """And a seek gives the same frame when it can hold none of those that it passes."""
    threads(2)
    source = vs.core.std.Interleave([there_and_back()] * (1 + 2 * dedup)) * 30
    right = samples(on_openvino(source, model="fast", dedup=dedup).get_frame(401))
    counts, add = [], HeldFrames.add
    monkeypatch.setattr(HeldFrames, "add", lambda self, *frame: add(self, *frame) or counts.append(len(self._frames)))
    monkeypatch.setattr(held, "SPARE_BYTES", 0)
    assert np.array_equal(request(on_openvino(source, model="fast", dedup=dedup), range(401, 421))[401], right)
    assert max(counts) < PLAN.window[-1] + 16


def test_playing_forward_asks_for_each_source_frame_once(threads):
    threads(4)
    source, asked = there_and_back(0) * 8, []
    counted = source.std.ModifyFrame(source, lambda n, f: asked.append(n) or f)
    request(as_users_run_it(counted), range(160))
    assert sorted(asked) == list(range(80))


@pytest.mark.parametrize("n", [0, 61, 1_999_901, 1_999_999])
def test_in_a_cold_seek_only_the_steps_that_find_the_shutter_look_far(n, steps):
    source = there_and_back() * 100_000
    on_openvino(source, shutter=360).get_frame(2000)
    deblurring = set(steps)
    steps.clear()
    on_openvino(source).get_frame(n)
    far = PLAN.upstream("shutter")
    assert deblurring - far <= set(steps)
    assert {step: runs for step, runs in steps.items() if runs > (len(PLAN.window) if step in far else 12)} == {}


@pytest.mark.parametrize("model", [*SHIPPED, "flow"])
def test_a_frame_reads_no_further_than_the_reach_that_the_manual_states(model):
    assert f"at most {REACH} source frames to each side" in (ROOT / "docs/arguments.md").read_text("utf-8")
    source, asked = vs.core.std.BlankClip(width=16, height=16, length=400), set()
    interpolate(source.std.ModifyFrame(source, lambda n, f: asked.add(n) or f), model=model).get_frame(401)
    assert 200 - REACH <= min(asked) < max(asked) <= 200 + REACH


def test_a_closed_shutter_runs_no_more_than_no_deblurring_does(steps):
    clip = there_and_back()[:4]
    request(interpolate(clip, deblur=0), range(8))
    without = steps.copy()
    steps.clear()
    request(interpolate(clip, shutter=0), range(8))
    assert steps == without


def test_stepping_back_through_frames_just_seen_runs_nothing(steps, threads):
    threads(1)
    clip = uncached(interpolate(blurry_clip(LENGTH)))
    request(clip, range(8, 24))
    steps.clear()
    request(clip, range(23, 11, -1))
    assert not steps


def test_there_is_no_seam_because_the_state_has_no_cycle():
    """Once its window is full, a frame is the same wherever the clip starts, and so wherever a cycle would stand."""
    index = 10 - PLAN.window[0]
    clip = blurry_clip(index + 3, vs.YUV420PS)
    whole = all_samples(as_users_run_it(clip)[2 * index :][:2])
    for start in range(1, 10):
        assert np.array_equal(all_samples(as_users_run_it(clip[start:])[2 * (index - start) :][:2]), whole)


def test_psnr_does_not_depend_on_where_a_frame_stands():
    # The motion repeats every seven frames, so each picture comes at several places in any other cycle.
    times, before = [0, 1, 2, 3, 2.25, 1.5, 0.75], math.ceil(len(PLAN.window) / 7)
    result = all_samples(as_users_run_it(clip_of(film(times, 1.0)) * (2 * before + 3))[14 * before :][:42:2])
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
    request(clip, range(80))
    early = tensors_alive()
    request(clip, range(80, 160))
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
