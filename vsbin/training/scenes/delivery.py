"""From what a camera filmed to what a viewer receives, and to the truth that a network should make of that."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from numpy.random import Generator
from torch import Tensor

from vsbin.models.operators.sampling import gaussian, resize, size_of
from vsbin.stream.plan import PICTURE
from vsbin.training.pool import Scenes
from vsbin.training.scenes.camera import Camera, sensor_noise
from vsbin.training.scenes.codec import as_planes, delivered


class Take(NamedTuple):
    """RGB pictures of one shot."""

    camera: Camera
    frames: Tensor
    truth: Tensor


def delivered_with_truth(rng: Generator, takes: Sequence[Take], scored: slice) -> list[Scenes]:
    """With noise and a codec. The first pictures of each truth are of the frames that `scored` picks."""
    filmed = [as_planes(frames + sensor_noise(rng, frames) * camera.is_damaged(rng)) for camera, frames, _ in takes]
    received = delivered(rng, filmed, [take.camera.is_damaged(rng) for take in takes])
    scenes = []
    for (camera, frames, truth), noisy, planes in zip(takes, filmed, received, strict=True):
        clean, sharp = as_planes(frames), as_planes(truth)
        steps = clean[0].diff(dim=0).abs()
        change = gaussian(torch.maximum(torch.cat([steps[:1], steps]), torch.cat([steps, steps[-1:]]))[scored], 2)
        stillness = torch.exp(-change / 0.005) if camera.shutter else torch.ones_like(change)
        scene = {"shutter": torch.tensor(float(camera.shutter)), "noise": noise_level(planes[0] - clean[0])}
        for index, name in enumerate(PICTURE):
            noise, damage = ((each[index] - clean[index])[scored] for each in (noisy, planes))
            sharp[index][: len(change)] += _spared(noise, damage, stillness)
            scene |= {name: planes[index], f"true_{name}": sharp[index]}
        scenes.append(scene)
    return scenes


def noise_level(damage: Tensor) -> Tensor:
    """In stops, where 0 is an error of one 8-bit code."""
    return torch.log2(damage.std() * 255 + 0.05)


def _spared(noise: Tensor, damage: Tensor, stillness: Tensor) -> Tensor:
    """What the truth keeps, so that the model leaves it alone: grain that survived, and all where nothing moves."""
    grain = noise * ((noise * damage).mean() / (noise.square().mean() + 1e-12)).clamp(0, 1)
    return torch.lerp(grain, damage, resize(stillness, size_of(damage)))
