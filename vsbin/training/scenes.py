"""One training scene: six blurry frames as they were delivered, and the truth behind them.

Frames stand at times -2 to 3. A scene is a dict of tensors:

    luma, chroma                the six frames, with chroma at half size
    true_luma, true_chroma      sharp, at times 0, 1 and `time`
    halfway_luma                sharp, at times -1/2, 1/2 and 3/2
    flows                       of the five pairs
    shutter, time               in frames
    damage                      its level, in stops
"""

import torch
from numpy.random import Generator
from torch import Tensor

from vsbin.colour import ycc_from_rgb
from vsbin.models.flow.step import flow_both_ways, is_valid_pair
from vsbin.models.operators.sampling import gaussian, halve, length, resize, size_of
from vsbin.stream.plan import FRAME, PICTURE
from vsbin.training.blur import sensor_noise
from vsbin.training.codec import Planes, delivered
from vsbin.training.layers import LayeredShot
from vsbin.training.sources import Sources
from vsbin.training.takes import FRAME_TIMES, SIZE, TAKES_PER_EXCERPT, Take, take_of_layers, takes_of_footage
from vsbin.training.unrolled import Known, by_frame

Scenes = dict[str, Tensor]

FOOTAGE_SHARE = 0.3
# The shares of takes that get noise, and a codec: of those that a camera exposed, and of averaged frames.
CAMERA_DAMAGE, AVERAGED_DAMAGE = 0.75, 0.3
# The two frames that have a truth.
SCORED = slice(FRAME_TIMES.index(0), FRAME_TIMES.index(1) + 1)


def make_scenes(device: str, sources: Sources, rng: Generator, count: int) -> Scenes:
    """`device` does the costly parts: photographing the layers, and the flow. The scenes come back on the CPU."""
    takes: list[Take] = []
    while len(takes) < count:
        if sources.footage and rng.random() < (FOOTAGE_SHARE if sources.photos else 0.5):
            takes += takes_of_footage(rng, sources.footage[rng.integers(len(sources.footage))])
        else:
            shots = (LayeredShot(rng, sources, SIZE).to(device) for _ in range(TAKES_PER_EXCERPT))
            takes += [take_of_layers(rng, shot) for shot in shots]
    takes = [takes[index] for index in rng.permutation(count)]
    filmed = [
        as_planes(take.frames + sensor_noise(rng, take.frames) * is_damaged(rng, take.linear_light)) for take in takes
    ]
    received = delivered(rng, filmed, [is_damaged(rng, take.linear_light) for take in takes])
    made = [_scene(*parts) for parts in zip(takes, filmed, received, strict=True)]
    scenes = {name: torch.stack([scene[name] for scene in made]) for name in made[0]}
    return scenes | {"flows": flows_of(scenes["luma"].to(device))}


def flows_of(luma: Tensor) -> Tensor:
    """Of each scene's pairs, on the CPU."""
    return flow_both_ways(luma[:, :-1].flatten(0, 1), luma[:, 1:].flatten(0, 1)).unflatten(0, (len(luma), -1)).cpu()


def speed_of(flows: Tensor) -> Tensor:
    """Of each pair's faster parts, in pixels a frame."""
    return 2 * length(flows[:, :2].float()).flatten(1).quantile(0.8, 1)


def is_damaged(rng: Generator, linear_light: bool) -> bool:
    return rng.random() < (CAMERA_DAMAGE if linear_light else AVERAGED_DAMAGE)


def supplied_by(scenes: Scenes, first: int) -> Known:
    """The steps whose results a scene stores. Its frames begin at `first`."""
    luma = scenes["luma"]
    apart = is_valid_pair(luma[:, :-1].flatten(0, 1), luma[:, 1:].flatten(0, 1)).unflatten(0, (len(luma), -1))
    return {
        FRAME: by_frame(first, **{plane: scenes[plane] for plane in PICTURE if plane in scenes}),
        "flow": by_frame(first, flows=scenes["flows"], valid=apart),
    }


def _scene(take: Take, filmed: Planes, received: Planes) -> Scenes:
    clean, sharp = as_planes(take.frames), as_planes(take.sharp)
    steps = clean[0].diff(dim=0).abs()
    change = gaussian(torch.maximum(steps[SCORED.start - 1 : SCORED.stop - 1], steps[SCORED]), 2)
    stillness = torch.exp(-change / 0.005) if take.shutter else torch.ones_like(change)
    scene = {"shutter": torch.tensor(take.shutter), "time": torch.tensor(take.time), "halfway_luma": sharp[0][3:]}
    scene["damage"] = damage_level(received[0] - clean[0])
    for index, name in enumerate(("luma", "chroma")):
        noise, damage = ((planes[index] - clean[index])[SCORED] for planes in (filmed, received))
        truth = torch.cat([sharp[index][:2] + _spared(noise, damage, stillness), sharp[index][2:3]])
        scene |= {name: received[index], f"true_{name}": truth}
    return scene


def damage_level(damage: Tensor) -> Tensor:
    """In stops, where 0 is an error of one 8-bit code."""
    return torch.log2(damage.std() * 255 + 0.05)


def _spared(noise: Tensor, damage: Tensor, stillness: Tensor) -> Tensor:
    """What the truth keeps, so that the model leaves it alone: grain that survived, and all where nothing moves."""
    grain = noise * ((noise * damage).mean() / (noise.square().mean() + 1e-12)).clamp(0, 1)
    return torch.lerp(grain, damage, resize(stillness, size_of(damage)))


def as_planes(rgb: Tensor) -> Planes:
    ycc = torch.einsum("yc,nchw->nyhw", torch.from_numpy(ycc_from_rgb()), rgb)
    return ycc[:, :1], halve(ycc[:, 1:])
