"""The motion of the background, and the motion that a wide area shares."""

import numpy as np
import torch
from clips import film
from hypothesis import given, settings
from hypothesis import strategies as st

from vsbin.models.flow.prevailing import background_flows, mean_shifted

velocities = st.tuples(st.integers(-12, 12), st.integers(-6, 6))


def field(*channels, size):
    return torch.tensor(channels, dtype=torch.float32).view(1, -1, 1, 1).repeat(1, 1, *size)


@given(velocities, st.integers(0, 2**16))
def test_scattered_outliers_do_not_move_the_mean(velocity, seed):
    rng, flows = np.random.default_rng(seed), field(*velocity, size=(24, 32))
    outliers = torch.from_numpy(rng.normal(3, 4, flows.shape) * (rng.random((24, 32)) < 0.25)).float()
    assert (mean_shifted(flows + outliers, 1, scale=2, sigma=4, iterations=3) - flows).abs().max() < 0.05


@settings(max_examples=15)
@given(velocities, st.integers(0, 5))
def test_the_background_wins_where_the_flow_followed_thin_strokes(velocity, seed):
    lumas = torch.from_numpy(film([-1, 0, 1], velocity=velocity, size=(192, 128), seed=seed)).float().mean(1, True)
    lumas[..., 40:88:6, 48:144] = 1
    x, y = velocity
    truth = field(x, y, -x, -y, size=(16, 24)) / 8
    followed = truth.clone()
    followed[..., 5:11, 6:18] = 0
    assert (background_flows(*lumas[:, None], followed) - truth)[..., 5:11, 6:18].abs().mean() * 8 < 0.5
