"""Level 3 learns from the blur how the speed changed between two frames."""

import numpy as np
import pytest
from clips import as_users_run_it, clip_of, clip_psnr, film, interpolate

from vsbin.models.guided.level3 import flow_and_mask

LENGTH, NEW = 8, slice(5, 10, 2)


def swaying(sway, shutter):
    """A pan that is by turns fast and slow, and its truth. Every frame is where a steady pan's is, so flow is blind."""

    def at(times):
        return film(times + sway * np.sin(np.pi * times), velocity=(8, 3), size=(160, 112))

    moments = ((np.arange(12) + 0.5) / 12 - 0.5) * shutter
    frames = np.stack([at(time + moments).mean(0) for time in range(LENGTH)])
    return clip_of(frames), clip_of(at(np.arange(2 * LENGTH) / 2))


def gain(monkeypatch, source, truth, **arguments):
    """Of the new frames, over those of the same model when the blur tells it nothing."""
    told = clip_psnr(as_users_run_it(source, **arguments)[NEW], truth[NEW], 16)
    monkeypatch.setattr(flow_and_mask, "extra_velocity", lambda given, offset, way, expected: way * 0)
    return told - clip_psnr(interpolate(source, **arguments)[NEW], truth[NEW], 16)


@pytest.mark.parametrize("shutter", [0.5, 0.9])
def test_new_frames_follow_a_change_of_speed_that_only_the_blur_shows(shutter, monkeypatch):
    assert gain(monkeypatch, *swaying(0.1, shutter), shutter=shutter * 360) > 2


@pytest.mark.parametrize("told", [90, 180, 360])
def test_a_steady_pan_stays_steady_even_with_a_wrong_shutter(told, monkeypatch):
    assert gain(monkeypatch, *swaying(0, 0.5), shutter=told) > -0.3
