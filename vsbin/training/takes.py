"""Films a synthetic shot or an excerpt of footage with a shutter, and keeps the sharp truth beside it."""

import math
from dataclasses import dataclass

import torch
from numpy.random import Generator
from torch import Tensor

from vsbin.models.guided.camera.conditioning import LONGEST_OF_CAMERAS
from vsbin.training.blur import expose
from vsbin.training.excerpts import excerpt, lively_crop
from vsbin.training.layers import LayeredShot
from vsbin.training.sources import Footage, Pixels

SIZE = 128
FRAME_TIMES = (-2, -1, 0, 1, 2, 3)
HALFWAY_TIMES = (-0.5, 0.5, 1.5)
SHORTEST_SHUTTER, LONGEST_SHUTTER = 0.16, 1.48
SHARP_SHARE = 0.3
# Of the estimated shutter, as a share of it.
SHUTTER_ERROR = 0.08
STEPPED_SHARE = 0.25
AVERAGED_SHARE = 0.22
FLASH_SHARE = 0.03
LONGEST_STRIDE = 8
# Decoding an excerpt is the costly part, so each gives several takes.
TAKES_PER_EXCERPT = 4


@dataclass(frozen=True)
class Take:
    """RGB pictures of one shot."""

    frames: Tensor
    sharp: Tensor  # at times 0, 1 and `time`, then at HALFWAY_TIMES
    shutter: float
    time: float
    linear_light: bool


def _any_shutter(rng: Generator) -> float:
    if rng.random() < AVERAGED_SHARE:
        return rng.uniform(LONGEST_OF_CAMERAS, LONGEST_SHUTTER)
    return rng.uniform(SHORTEST_SHUTTER, LONGEST_OF_CAMERAS)


def is_linear(rng: Generator, shutter: float) -> bool:
    return rng.random() < (0.1 if shutter > LONGEST_OF_CAMERAS else 0.7)


def take_of_layers(rng: Generator, shot: LayeredShot) -> Take:
    is_sharp = rng.random() < SHARP_SHARE
    # No camera is instant: footage that counts as sharp has a short exposure of its own.
    shutter = rng.uniform(0, 0.1) * (rng.random() < 0.6) if is_sharp else _any_shutter(rng)
    # Equation 14 averages whole frames of a faster camera, which leaves steps in a long blur.
    is_stepped = not is_sharp and rng.random() < STEPPED_SHARE
    steps = max(round(shutter * 8), 3)
    shutter = min(steps, 11) / 8 if is_stepped else shutter
    linear_light = is_linear(rng, shutter)
    time = 0.5 if rng.random() < 0.7 else rng.uniform(0.1, 0.9)

    def photograph(times: tuple[float, ...], exposure: float) -> Tensor:
        count = min(math.ceil(shot.speed * exposure / 0.9 + 1e-3) + 2 * (exposure > 0.15), 18)
        count = steps if is_stepped and exposure else count
        instants = ((torch.arange(count) + 0.5) / count - 0.5) * exposure
        return torch.stack([expose(shot.at(instants + centre), linear_light) for centre in times]).cpu()

    times = (0, 1, time, *HALFWAY_TIMES)
    frames, sharp = photograph(FRAME_TIMES, shutter), photograph(times, shutter * is_sharp)
    if rng.random() < FLASH_SHARE:
        moment, wash = int(rng.integers(-1, 3)), rng.uniform(0.2, 0.7)
        for pictures, moments in ((frames, FRAME_TIMES), (sharp, times)):
            pictures += (1 - pictures) * wash * (1 - (torch.tensor(moments) - moment).abs()).relu().view(-1, 1, 1, 1)
    return Take(frames, sharp, shutter * (not is_sharp), time, linear_light)


def takes_of_footage(rng: Generator, footage: Footage) -> list[Take]:
    """None where the place that was drawn is of no use."""
    stride = int(rng.choice([2, 4, 6, LONGEST_STRIDE], p=[0.15, 0.4, 0.25, 0.2]))
    frames = excerpt(rng, footage, (len(FRAME_TIMES) - 1) * stride + 2 * _longest_reach(stride) + 1)
    if frames is None:
        return []
    return [_exposed(rng, lively_crop(rng, frames, SIZE), stride) for _ in range(TAKES_PER_EXCERPT)]


def _longest_reach(stride: int) -> int:
    return int(LONGEST_SHUTTER * stride - 1) // 2


def _exposed(rng: Generator, pixels: Pixels, stride: int) -> Take:
    latent = torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255
    is_sharp = rng.random() < SHARP_SHARE or not _longest_reach(stride)
    reach = 0 if is_sharp else int(rng.integers(1, _longest_reach(stride) + 1))
    time = 0.5 if rng.random() < 0.7 else int(rng.integers(1, stride)) / stride
    offsets = torch.arange(-reach, reach + 1)
    # Counting the inner frames twice gives the shutters between the odd counts of frames.
    is_even = reach > 0 and rng.random() < 0.5
    offsets = torch.cat([offsets, offsets[1:-1]]) if is_even else offsets
    shutter = (2 * reach + (not is_even)) / stride if reach else 0.0
    linear_light = is_linear(rng, shutter)

    def place(moment: float) -> int:
        return _longest_reach(stride) + round((moment - FRAME_TIMES[0]) * stride)

    frames = torch.stack([expose(latent[place(moment) + offsets], linear_light) for moment in FRAME_TIMES])
    sharp = latent[[place(moment) for moment in (0, 1, time, *HALFWAY_TIMES)]]
    return Take(frames, sharp, shutter, time, linear_light)
