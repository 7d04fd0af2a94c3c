"""Scenes for the fusion: whole shots, each frame with its truth and with what the rest of level 2 made of it.

blurry                    the luma of each frame, as it was delivered
luma, chroma              each frame, deconvolved
path, bend                its blur kernel
camera                    its odds of linear light, and its level of noise
flows                     of each pair
true_luma, true_chroma
shutter                   what level 2 was told, in frames
odds                      how often it is drawn
"""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator

from vsbin.models.guided.camera.conditioning import LONGEST_OF_CAMERAS
from vsbin.models.guided.camera.frame_shutter import LEAST_SHUTTER
from vsbin.models.operators.sampling import length
from vsbin.training.pool import Scenes, stacked
from vsbin.training.scenes.analysis import as_supplied, trained
from vsbin.training.scenes.camera import LONGEST_SHUTTER, SHUTTER_ERROR, Camera, Lens, Shot
from vsbin.training.scenes.delivery import Take, delivered_with_truth
from vsbin.training.scenes.overlays import Overlay
from vsbin.training.scenes.pyramid import TELLING_BLUR
from vsbin.training.scenes.shots import Shots
from vsbin.training.sources import Sources
from vsbin.training.unrolled import across, unroll

SIZE, FRAMES = 176, 9
TIMES = range(-(FRAMES // 2), FRAMES // 2 + 1)
SHOTS = Shots(
    size=SIZE, times=TIMES, fastest=20, footage_share=0.4, strides=(4, 6, 8), shaken_share=0.7, shake_speeds=(4, 22)
)
OVERLAY_SHARE, FLICKER_SHARE = 0.12, 0.15
# Of shaken shots whose shutter is too short to estimate, and of those whose estimate is far off.
SHORT_SHARE, MISJUDGED_SHARE = 0.12, 0.12
# Through a soft lens a short shutter cannot be measured, and is estimated as up to this much longer, in frames.
SOFT_SHARE, SOFT_EXCESS = 0.3, 0.45


def make_fusion_scenes(checkpoint: Path, sources: Sources, rng: Generator, count: int) -> Scenes:
    takes = [_take(rng, sources, shot) for shot in islice(SHOTS.endless(rng, sources), count)]
    scenes = zip(delivered_with_truth(rng, takes, slice(None)), takes, strict=True)
    return stacked([_deconvolved(checkpoint, scene, _estimate(rng, take.camera)) for scene, take in scenes])


def _take(rng: Generator, sources: Sources, shot: Shot) -> Take:
    lens, longest = Lens.drawn(rng, SOFT_SHARE), LONGEST_SHUTTER if rng.random() < 0.6 else LONGEST_OF_CAMERAS
    camera = Camera.blurring(rng, shot, lens, 0.5 if lens.defocus and rng.random() < 0.5 else longest)
    if rng.random() < SHORT_SHARE:
        instants, shutter = shot.instants(rng.uniform(0.04, 0.16))
        camera = replace(camera, instants=instants, shutter=shutter)
    pictures, times = torch.cat([camera.film(shot, TIMES), camera.truth(shot, TIMES)]), torch.tensor([*TIMES] * 2)
    if rng.random() < FLICKER_SHARE:
        # Lamps flicker, and a camera hunts for its exposure.
        gains = torch.tensor(np.exp(rng.normal(0, rng.uniform(0.005, 0.06), FRAMES)), dtype=torch.float32)
        pictures = (pictures * gains.repeat(2).view(-1, 1, 1, 1)).clamp(max=1)
    if rng.random() < OVERLAY_SHARE:
        pictures = Overlay.drawn(rng, sources, SIZE).over(pictures, times.float())
    return Take(camera, *pictures.chunk(2))


def _estimate(rng: Generator, camera: Camera) -> float:
    """A shutter with the errors that the estimator makes, so that the fusion learns to undo their harm."""
    error = rng.normal(0, SHUTTER_ERROR * (4 if rng.random() < MISJUDGED_SHARE else 1))
    excess = rng.uniform(0, SOFT_EXCESS) * min(camera.lens.defocus, 1) * (camera.shutter < 0.5)
    return float(np.clip(camera.shutter * np.exp(error) + excess, LEAST_SHUTTER, LONGEST_SHUTTER))


def _deconvolved(checkpoint: Path, scene: Scenes, estimate: float) -> Scenes:
    shutter = torch.full((1, 1, 1, 1), estimate)
    told = {frame: {"shutter": shutter} for frame in range(-FRAMES, 2 * FRAMES)}
    frames, network = range(FRAMES), trained(checkpoint)
    supplied = {**as_supplied((scene["luma"], scene["chroma"])), "shutter": told}
    known = unroll(network, supplied, {"fine_deblur": frames})
    made = {name: across(known, "fine_deblur", name, frames) for name in ("luma", "chroma", "path", "bend")}
    numbers = [("linear_light", "odds"), ("noise", "level")]
    camera = [across(known, *tap, frames) if known.get(tap[0]) else torch.zeros(FRAMES, 1, 1, 1) for tap in numbers]
    return made | {
        "blurry": scene["luma"],
        "camera": torch.cat(camera, 1),
        "flows": across(known, "flow", "flows", frames[:-1]),
        "true_luma": scene["true_luma"],
        "true_chroma": scene["true_chroma"],
        "shutter": shutter.flatten()[0],
        "odds": (2 * length(made["path"]).mean() / TELLING_BLUR).clamp(0.15, 1),
    }
