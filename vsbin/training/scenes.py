"""One training scene: four blurry frames, the truth behind them, and their flows.

Frames stand at times -1, 0, 1 and 2. A scene is a dict of tensors:

    luma, chroma                the four frames, with chroma at half size
    true_luma, true_chroma      sharp, at times 0, 1 and `time`
    halfway_luma                sharp, at times -1/2, 1/2 and 3/2
    flows                       of the three pairs
    shutter, time               in frames
"""

import math
from dataclasses import dataclass

import torch
from numpy.random import Generator
from torch import Tensor

from vsbin.colour import ycc_from_rgb
from vsbin.models.flow import flow_both_ways
from vsbin.models.sampling import halve
from vsbin.training.blur import degrade, expose
from vsbin.training.excerpts import excerpt
from vsbin.training.layers import LayeredShot
from vsbin.training.sources import Footage, Sources

Scenes = dict[str, Tensor]

SIZE = 128
FRAME_TIMES = (-1, 0, 1, 2)
LONGEST_SHUTTER = 1.48
SHARP_SHARE = 0.2
FOOTAGE_SHARE = 0.2
STEPPED_SHARE = 0.25


@dataclass(frozen=True)
class Take:
    """RGB pictures of one shot."""

    frames: Tensor
    sharp: Tensor  # at times 0, 1, `time`, -1/2, 1/2 and 3/2
    shutter: float
    time: float


def make_scenes(rng: Generator, sources: Sources, count: int, device: str = "cpu") -> Scenes:
    """`device` does the costly parts: photographing the layers, and the flow. The scenes come back on the CPU."""
    made = [_scene(rng, sources, device) for _ in range(count)]
    scenes = {name: torch.stack([scene[name] for scene in made]) for name in made[0]}
    luma = scenes["luma"].to(device)
    flows = flow_both_ways(luma[:, :-1].flatten(0, 1), luma[:, 1:].flatten(0, 1))
    return scenes | {"flows": flows.unflatten(0, (count, -1)).cpu()}


def _scene(rng: Generator, sources: Sources, device: str) -> Scenes:
    is_sharp = rng.random() < SHARP_SHARE
    take = None
    if sources.footage and rng.random() < (FOOTAGE_SHARE if sources.photos else 0.5):
        take = _from_footage(rng, sources.footage[rng.integers(len(sources.footage))], is_sharp)
    take = take or _from_layers(rng, LayeredShot(rng, sources, SIZE).to(device), is_sharp)
    frames = degrade(rng, take.frames)
    # The truth keeps the frames' own noise, so the model learns to leave grain as it finds it.
    noise = (frames - take.frames)[1:3]
    luma, chroma = _split(frames)
    true_luma, true_chroma = _split(torch.cat([take.sharp[:2] + noise, take.sharp[2:]]))
    return {
        "luma": luma,
        "chroma": chroma,
        "true_luma": true_luma[:3],
        "true_chroma": true_chroma[:3],
        "halfway_luma": true_luma[3:],
        "shutter": torch.tensor(take.shutter),
        "time": torch.tensor(take.time),
    }


def _split(rgb: Tensor) -> tuple[Tensor, Tensor]:
    ycc = torch.einsum("yc,nchw->nyhw", torch.from_numpy(ycc_from_rgb()), rgb)
    return ycc[:, :1], halve(ycc[:, 1:])


def _sharp_times(time: float) -> list[float]:
    return [0, 1, time, -0.5, 0.5, 1.5]


def _from_layers(rng: Generator, shot: LayeredShot, is_sharp: bool) -> Take:
    # No camera is instant: footage that counts as sharp has a short exposure of its own.
    own_exposure = rng.uniform(0, 0.15) * (rng.random() < 0.7)
    shutter = own_exposure if is_sharp else rng.uniform(0.22, LONGEST_SHUTTER)
    # Equation 14 averages whole frames of a faster camera, which leaves steps in a long blur.
    is_stepped = not is_sharp and rng.random() < STEPPED_SHARE
    steps = int(rng.integers(3, 12))
    shutter = steps / 8 if is_stepped else shutter
    linear_light = rng.random() < 0.35
    time = 0.5 if rng.random() < 0.7 else rng.uniform(0.1, 0.9)

    def photograph(times: list[float], exposure: float) -> Tensor:
        count = min(math.ceil(shot.speed * exposure / 0.9 + 1e-3) + 2 * (exposure > 0.2), 20)
        count = steps if is_stepped and exposure else count
        instants = ((torch.arange(count) + 0.5) / count - 0.5) * exposure
        return torch.stack([expose(shot.at(instants + centre), linear_light) for centre in times]).cpu()

    frames = photograph(list(FRAME_TIMES), shutter)
    return Take(frames, photograph(_sharp_times(time), shutter * is_sharp), shutter * (not is_sharp), time)


def _from_footage(rng: Generator, footage: Footage, is_sharp: bool) -> Take | None:
    stride = int(rng.choice([2, 4, 8] if is_sharp else [4, 6, 8]))
    reach = 0 if is_sharp else int(rng.integers(1, int(LONGEST_SHUTTER * stride + 1) // 2))
    pixels = excerpt(rng, footage, 3 * stride + 2 * reach + 1, SIZE)
    if pixels is None:
        return None
    latent = torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255
    time = 0.5 if rng.random() < 0.7 else int(rng.integers(1, stride)) / stride
    linear_light = rng.random() < 0.25
    exposures = [latent[index * stride :][: 2 * reach + 1] for index in range(len(FRAME_TIMES))]
    frames = torch.stack([expose(exposure, linear_light) for exposure in exposures])
    sharp = latent[[reach + round((moment + 1) * stride) for moment in _sharp_times(time)]]
    return Take(frames, sharp, 0.0 if is_sharp else (2 * reach + 1) / stride, time)
