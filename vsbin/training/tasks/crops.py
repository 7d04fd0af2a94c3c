"""Draws a batch from the pyramid's scenes: cropped, flipped, reversed, and some cut short as at the end of a shot."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator

from vsbin.stream.plan import FRAME, PICTURE
from vsbin.training import augment
from vsbin.training.pool import Pool, Scenes
from vsbin.training.scenes.pyramid import FRAME_TIMES, SCORED, SIZE
from vsbin.training.task import Batch
from vsbin.training.unrolled import Known, by_frame

CROP = 128
# The shares of scenes whose shot is cut to the middle two frames, and whose shot starts or ends near them.
TWO_FRAMES_SHARE, SHOT_END_SHARE = 0.08, 0.07


def draw_crops(rng: Generator, progress: float, counts: Sequence[tuple[Pool, int]]) -> Batch:
    """So many scenes of each pool, and the choices that `augmented` carries out."""
    parts = []
    for pool, count in counts:
        pool.advance(progress)
        parts.append(pool.take(pool.choose(rng, count)))
    scenes = {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
    count, last = len(scenes["time"]), len(FRAME_TIMES) - 1
    ends = rng.integers(1, SCORED.start + 1, (2, count)) * (rng.random((2, count)) < SHOT_END_SHARE)
    ends[:, rng.random(count) < TWO_FRAMES_SHARE] = SCORED.start
    order = augment.draw_order(rng, np.arange(last + 1).clip(ends[0, :, None], last - ends[1, :, None]), last + 1)
    return scenes | augment.draw_views(rng, count, SIZE - CROP, 2) | order


def augmented(batch: Batch) -> Scenes:
    view = augment.View(batch["axes"], batch["corner"], SIZE, CROP)
    scenes = {name: batch[name].float() for name in ("shutter", "noise", "valid")}
    is_reversed = batch["is_reversed"]
    scenes["time"] = (is_reversed - batch["time"]).abs()
    scenes["flows"] = augment.ordered_flows(view.of_flows(batch["flows"]), batch)
    for plane in PICTURE:
        first, second, others = view.of(batch[f"true_{plane}"]).split([1, 1, 2], 1)
        swap = is_reversed.view(-1, 1, 1, 1, 1)
        scenes[f"true_{plane}"] = torch.cat([first.lerp(second, swap), second.lerp(first, swap), others], 1)
        scenes[plane] = augment.picked(view.of(batch[plane]), batch["shown"])
    return scenes | {name: augment.transformed(batch["hue"], scenes[name]) for name in ("chroma", "true_chroma")}


def whole(scenes: Scenes) -> Scenes:
    """For validation: no shot is cut short."""
    return scenes | {"valid": torch.ones_like(scenes["flows"][:, :, 0, 0, 0])}


def as_source(scenes: Scenes) -> Known:
    first = FRAME_TIMES[0]
    return {
        FRAME: by_frame(first, luma=scenes["luma"], chroma=scenes["chroma"]),
        "flow": by_frame(first, flows=scenes["flows"], valid=scenes["valid"][..., None, None, None]),
    }
