"""Crops and flips a whole batch at once, each scene in its own way.

The host draws the choices as a few small tensors, and the device applies them with the same operations every time.
"""

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from vsbin.models.operators.constants import constant
from vsbin.training.task import Batch

HUE_TURNED_SHARE = 0.4


def draw_views(rng: Generator, count: int, slack: int, unit: int) -> Batch:
    """`slack` is how much smaller the crop is than the scene. Corners fall on multiples of `unit`."""
    axes = np.where(rng.random((count, 1, 1)) < 0.5, np.eye(2), np.eye(2)[::-1]) * rng.choice([-1, 1], (count, 2, 1))
    angle = rng.uniform(0, 2 * np.pi, count) * (rng.random(count) < HUE_TURNED_SHARE)
    hue = np.stack([np.cos(angle), np.sin(angle), -np.sin(angle), np.cos(angle)], 1).reshape(-1, 2, 2)
    corner = rng.integers(slack // unit + 1, size=(count, 2)) * unit
    # The rows of `axes` are the crop's x and y, as directions in the scene.
    return as_tensors(axes=axes, corner=corner, hue=hue)


def as_tensors(**arrays: NDArray[np.generic]) -> Batch:
    kinds = {"i": torch.int64, "f": torch.float32, "b": torch.float32}
    return {name: torch.tensor(np.array(values), dtype=kinds[values.dtype.kind]) for name, values in arrays.items()}


@constant
def _from_centre(side: int) -> Tensor:
    """Each pixel's x and y."""
    steps = torch.arange(side) - (side - 1) / 2
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), 2).flatten(0, 1)


class View:
    """Of square scenes. Planes that are smaller than the scene get a smaller crop of the same place."""

    def __init__(self, axes: Tensor, corner: Tensor, scene_side: int, crop_side: int) -> None:
        self._axes, self._corner, self._scene_side, self._crop_side = axes, corner, scene_side, crop_side
        self._pixels: dict[int, Tensor] = {}

    def of(self, planes: Tensor) -> Tensor:
        """From (scenes, ..., side, side), in fp32."""
        side = planes.shape[-1]
        crop = self._crop_side * side // self._scene_side
        if side not in self._pixels:
            centre = self._corner[:, None] * (side / self._scene_side) + (crop - 1) / 2
            x, y = (_from_centre(self._axes, crop) @ self._axes + centre).round().long().unbind(2)
            self._pixels[side] = (y * side + x)[:, None]
        rows = planes.reshape(len(planes), -1, side * side)
        picked = rows.gather(2, self._pixels[side].expand(-1, rows.shape[1], -1))
        return picked.view(*planes.shape[:-2], crop, crop).float()

    def of_flows(self, bundles: Tensor) -> Tensor:
        return transformed(self._axes, self.of(bundles))


def transformed(matrices: Tensor, planes: Tensor) -> Tensor:
    """Each scene's 2×2 matrix, times each pair of its planes."""
    pairs = planes.reshape(len(planes), -1, 2, planes.shape[-2] * planes.shape[-1])
    return (matrices[:, None] @ pairs).view(planes.shape)


def picked(stacks: Tensor, indices: Tensor) -> Tensor:
    """From (scenes, items, ...), the items that each scene's row of `indices` names."""
    return stacks.take_along_dim(indices.view(*indices.shape, *[1] * (stacks.ndim - 2)), 1)


def draw_order(rng: Generator, shown: NDArray[np.int64], frames: int) -> Batch:
    """Plays each scene backwards or not. `shown` names the frame at each place of each scene, of this many frames.

    It repeats a frame where the shot ends, as the filter does.
    """
    count = len(shown)
    is_reversed = rng.random((count, 1)) < 0.5
    shown = np.where(is_reversed, frames - 1 - shown, shown)
    # Flows are stored for each pair of frames, forward and then backward.
    pairs = np.minimum(shown[:, :-1], shown[:, 1:]).clip(max=frames - 2)
    ways = (2 * pairs[..., None] + np.where(is_reversed, [1, 0], [0, 1])[:, None]).reshape(count, -1)
    return as_tensors(shown=shown, ways=ways, valid=np.diff(shown) != 0, is_reversed=is_reversed[:, 0])


def ordered_flows(flows: Tensor, batch: Batch) -> Tensor:
    """From (scenes, pairs, 4, side, side), in the order of `draw_order`."""
    ways = picked(flows.unflatten(2, (2, 2)).flatten(1, 2), batch["ways"])
    return ways.view(len(flows), -1, *flows.shape[2:]) * batch["valid"][..., None, None, None]
