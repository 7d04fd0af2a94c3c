"""Scenes rendered ahead of training, in shards on disk. Each is learned from several times."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from safetensors.torch import load_file, save_file
from torch import Tensor

from vsbin.files import written_whole
from vsbin.training.scenes import Scenes

SHARD_SIZE = 32


def shards_for(scenes: int) -> int:
    return -(-scenes // SHARD_SIZE)


def render_shards(
    folder: Path, make: Callable[[Generator, int], Scenes], numbers: Iterable[int], seed: tuple[int, ...]
) -> None:
    """Renders those of the shards that are missing. Each depends only on its number and the seed."""
    for number in numbers:
        path = folder / f"{number:05}.safetensors"
        if not path.exists():
            scenes = make(np.random.default_rng([*seed, number]), SHARD_SIZE)
            with written_whole(path) as draft:
                save_file({name: tensor.half() for name, tensor in scenes.items()}, draft)


def _shards_in(folder: Path) -> list[Path]:
    shards = sorted(folder.glob("*.safetensors"))
    if not shards:
        raise ValueError(f"{folder} holds no scenes")
    return shards


class Pool:
    def __init__(self, folder: Path, device: str = "cpu") -> None:
        """On a GPU all scenes stay in its memory, and are cropped and flipped there."""
        self._shards = [load_file(path, device) for path in _shards_in(folder)]

    def __len__(self) -> int:
        return len(self._shards) * SHARD_SIZE

    def each(self, measure: Callable[[Scenes], Tensor]) -> NDArray[np.float64]:
        """One number for each scene."""
        return torch.cat([measure(shard) for shard in self._shards]).double().cpu().numpy()

    def take(self, indices: Iterable[int]) -> Scenes:
        places = [divmod(index, SHARD_SIZE) for index in indices]
        return {
            name: torch.stack([self._shards[shard][name][row] for shard, row in places]).float()
            for name in self._shards[0]
        }
