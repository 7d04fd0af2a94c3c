"""Turns stored scenes into fresh training samples."""

from collections.abc import Callable, Sequence

import torch
from numpy.random import Generator
from torch import Tensor

from vsbin.stream.plan import PICTURE
from vsbin.training.scenes import Scenes
from vsbin.training.takes import SIZE

PICTURES = ("luma", "chroma", "true_luma", "true_chroma", "halfway_luma", "flows")
SHOT_END_SHARE = 0.07


def _changed(scenes: Scenes, change: Callable[[Tensor], Tensor], names: Sequence[str] = PICTURES) -> Scenes:
    return {name: change(tensor) if name in names else tensor for name, tensor in scenes.items()}


def cropped(rng: Generator, scenes: Scenes, side: int) -> Scenes:
    top, left = 2 * rng.integers((SIZE - side) // 2 + 1, size=2)

    def crop(picture: Tensor) -> Tensor:
        step = SIZE // picture.shape[-1]
        return picture[..., top // step : (top + side) // step, left // step : (left + side) // step]

    return _changed(scenes, crop)


def varied(rng: Generator, scenes: Scenes) -> Scenes:
    """Flips the scenes in space and in time, and sometimes ends the shot near the middle pair."""
    if rng.random() < 0.5:
        scenes = _mirrored(scenes)
    if rng.random() < 0.5:
        scenes = _transposed(_mirrored(_transposed(scenes)))
    if rng.random() < 0.5:
        scenes = _transposed(scenes)
    if rng.random() < 2 * SHOT_END_SHARE:
        scenes = _starting_late(scenes, int(rng.integers(1, 3)))
    if rng.random() < 0.5:
        scenes = _reversed(scenes)
    return scenes


def _mirrored(scenes: Scenes) -> Scenes:
    result = _changed(scenes, lambda picture: picture.flip(-1))
    result["flows"][:, :, ::2] *= -1
    return result


def _transposed(scenes: Scenes) -> Scenes:
    result = _changed(scenes, lambda picture: picture.mT)
    return result | {"flows": result["flows"][:, :, [1, 0, 3, 2]]}


def _reversed(scenes: Scenes) -> Scenes:
    scenes = _changed(scenes, lambda frames: frames.flip(1), (*PICTURE, "halfway_luma"))
    scenes = _changed(scenes, lambda truths: truths[:, [1, 0, 2]], ("true_luma", "true_chroma"))
    return _changed(scenes, lambda time: 1 - time, ("time",)) | {"flows": scenes["flows"].flip(1)[:, :, [2, 3, 0, 1]]}


def _starting_late(scenes: Scenes, missing: int) -> Scenes:
    """Before a shot's first frame the filter shows the model that frame again."""
    shown = torch.arange(scenes["luma"].shape[1]).clamp(min=missing)
    flows = torch.cat([torch.zeros_like(scenes["flows"][:, :missing]), scenes["flows"][:, missing:]], 1)
    return _changed(scenes, lambda frames: frames[:, shown], PICTURE) | {"flows": flows}
