"""Scenes for the pyramid: six frames as they were delivered, and the truth behind the middle two.

    luma, chroma              the frames, at FRAME_TIMES, with chroma at half size
    flows                     of the five pairs
    true_luma, true_chroma    sharp: at times 0, 1, `time` and 1/2
    shutter, time             in frames
    noise                     the level of noise and compression, in stops
    is_real                   1 where the truth is a frame that was left out of real video
    odds                      how often it is drawn

Blurred scenes teach all three levels. Sharp ones, and real video with whatever blur it has, teach levels 1 and 3.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from vsbin.training.pool import Scenes, stacked
from vsbin.training.scenes.analysis import flows_of, speed_of
from vsbin.training.scenes.camera import Camera, Lens, Shot
from vsbin.training.scenes.codec import as_planes
from vsbin.training.scenes.delivery import Take, delivered_with_truth
from vsbin.training.scenes.excerpts import as_rgb, excerpt, lively_corner
from vsbin.training.scenes.overlays import Overlay
from vsbin.training.scenes.shots import Shots
from vsbin.training.sources import Pixels, Sources

SIZE = 160
FRAME_TIMES = range(-2, 4)
# The two frames that have a truth.
SCORED = slice(FRAME_TIMES.index(0), FRAME_TIMES.index(1) + 1)
HALFWAY_SHARE = 0.65
FLASH_SHARE = 0.03

BLURRED = Shots(
    size=SIZE,
    times=FRAME_TIMES,
    fastest=30,
    footage_share=0.3,
    strides=(4, 6, 8),
    shaken_share=0.4,
    shake_speeds=(1, 20),
)
SHARP = Shots(
    size=SIZE,
    times=FRAME_TIMES,
    fastest=50,
    footage_share=0,
    strides=(4, 8),
    shaken_share=0.15,
    shake_speeds=(1, 12),
    thin_share=0.3,
)
BLURRED_OVERLAY_SHARE, SHARP_OVERLAY_SHARE = 0.2, 0.55
# In pixels. A shorter blur has less to teach, and is drawn less often.
TELLING_BLUR = 4

REAL_SHARE = 0.45
# The gaps between the frames that are kept of real video.
REAL_STRIDES = (2, 2, 2, 2, 2, 4, 4, 4, 6, 8)
# Flow is found on a window of this size, since fast motion leaves a crop.
WINDOW = (256, 352)
LARGEST_VIDEO = 540
CROPS_PER_WINDOW = 2
MOST_EXCERPTS = 100


class Filmed(NamedTuple):
    take: Take
    time: float


def make_blurred_scenes(checkpoint: Path, sources: Sources, rng: Generator, count: int) -> Scenes:
    shots = islice(BLURRED.endless(rng, sources), count)
    scenes = _scenes(
        rng, checkpoint, [_filmed(rng, sources, shot, Camera.blurring, BLURRED_OVERLAY_SHARE) for shot in shots]
    )
    for scene in scenes:
        scene["odds"] = (speed_of(scene["flows"][SCORED])[0] * scene["shutter"] / TELLING_BLUR).clamp(0.15, 1)
    return stacked(scenes)


def make_sharp_scenes(checkpoint: Path, sources: Sources, rng: Generator, count: int) -> Scenes:
    real = list(islice(_left_out(rng, checkpoint, sources), round(count * REAL_SHARE))) if sources.moving else []
    shots = islice(SHARP.endless(rng, sources), count - len(real))
    scenes = _scenes(
        rng, checkpoint, [_filmed(rng, sources, shot, Camera.sharp, SHARP_OVERLAY_SHARE) for shot in shots]
    )
    return stacked(scenes + real)


def _filmed(
    rng: Generator, sources: Sources, shot: Shot, draw_camera: Callable[..., Camera], overlay_share: float
) -> Filmed:
    camera = draw_camera(rng, shot, Lens.drawn(rng))
    time = 0.5 if rng.random() < HALFWAY_SHARE else shot.nearest_time(rng.uniform(0.1, 0.9))
    moments = torch.tensor([*FRAME_TIMES, 0, 1, time, 0.5])
    pictures = torch.cat([camera.film(shot, FRAME_TIMES), camera.truth(shot, (0, 1, time, 0.5))])
    if rng.random() < FLASH_SHARE:
        flash = (1 - (moments - int(rng.integers(-1, 3))).abs()).relu() * rng.uniform(0.2, 0.7)
        pictures += (1 - pictures) * flash.view(-1, 1, 1, 1)
    if rng.random() < overlay_share:
        pictures = Overlay.drawn(rng, sources, SIZE).over(pictures, moments)
    return Filmed(Take(camera, *pictures.split([len(FRAME_TIMES), 4])), time)


def _scenes(rng: Generator, checkpoint: Path, filmed: list[Filmed]) -> list[Scenes]:
    scenes = delivered_with_truth(rng, [take for take, _ in filmed], SCORED)
    for scene, (_, time) in zip(scenes, filmed, strict=True):
        scene["flows"] = flows_of(checkpoint, (scene["luma"], scene["chroma"]))
        scene |= _numbers(time=time, is_real=0, odds=1)
    return scenes


def _left_out(rng: Generator, checkpoint: Path, sources: Sources) -> Iterator[Scenes]:
    """It ends after MOST_EXCERPTS, since all the video may be too short or too still."""
    for frames, stride in filter(None, (_real_excerpt(rng, sources) for _ in range(MOST_EXCERPTS))):
        height, width = (min(side // 16 * 16, most) for side, most in zip(frames.shape[1:3], WINDOW, strict=True))
        top, left = lively_corner(rng, frames, height, width)
        window = frames[:, top : top + height, left : left + width]
        kept = as_planes(as_rgb(window[::stride]))
        # Without level 2, nothing reads the outer two flows.
        flows = F.pad(flows_of(checkpoint, (kept[0][1:-1], kept[1][1:-1])), (0, 0, 0, 0, 0, 0, 1, 1))
        for _ in range(CROPS_PER_WINDOW):
            zero, later = SCORED.start * stride, stride // 2 if rng.random() < 0.5 else int(rng.integers(1, stride))
            truth = as_planes(as_rgb(window[[zero, zero + stride, zero + later, zero + stride // 2]]))
            planes = dict(zip(("luma", "chroma", "true_luma", "true_chroma"), (*kept, *truth), strict=True))
            corner = lively_corner(rng, window[zero : zero + stride + 1], SIZE, SIZE, tries=3)
            scene = {name: _cropped(each, corner, height) for name, each in (planes | {"flows": flows}).items()}
            yield scene | _numbers(time=later / stride, is_real=1, odds=1, shutter=0, noise=0)


def _real_excerpt(rng: Generator, sources: Sources) -> tuple[Pixels, int] | None:
    stride, side = int(rng.choice(REAL_STRIDES)), int(rng.integers(SIZE + 48, LARGEST_VIDEO))
    frames = excerpt(rng, sources.any_clip(rng), (len(FRAME_TIMES) - 1) * stride + 1, side, stride)
    return None if frames is None else (frames, stride)


def _cropped(planes: Tensor, corner: tuple[int, int], height: int) -> Tensor:
    scale = height // planes.shape[-2]
    top, left = (side // scale for side in corner)
    return planes[..., top : top + SIZE // scale, left : left + SIZE // scale]


def _numbers(**numbers: float) -> Scenes:
    return {name: torch.tensor(float(number)) for name, number in numbers.items()}
