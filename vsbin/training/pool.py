"""Scenes in shards on disk. Other processes render them while training runs, and each is learned from several times."""

import math
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from safetensors.torch import load_file, save_file
from torch import Tensor

from vsbin.files import written_whole

# Each tensor's first axis counts the scenes. Those with no other axis are single numbers about each.
type Scenes = dict[str, Tensor]
# Makes this many scenes. It is sent to other processes.
type Maker = Callable[[Generator, int], Scenes]

SHARD_SIZE = 32
# A run of set steps may draw on more and more shards, and on all of them from this share of the run on.
FILLED_AT = 0.3


def stacked(scenes: Sequence[Scenes]) -> Scenes:
    """From single scenes."""
    return {name: torch.stack([scene[name] for scene in scenes]) for name in scenes[0]}


@contextmanager
def renderers() -> Iterator[Executor]:
    """One process for each thread that torch would use."""
    executor = ProcessPoolExecutor(torch.get_num_threads(), multiprocessing.get_context("spawn"), _start_renderer)
    try:
        yield executor
    finally:
        executor.shutdown(cancel_futures=True)


def _start_renderer() -> None:
    # One thread each, so that a seed gives the same scenes on any number of cores.
    torch.set_num_threads(1)
    cv2.setNumThreads(0)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


@torch.no_grad()
def _render(path: Path, make: Maker, seed: list[int], count: int) -> None:
    scenes = make(np.random.default_rng(seed), count)
    with written_whole(path) as draft:
        save_file({name: tensor.half().contiguous() for name, tensor in scenes.items()}, draft)


class Pool:
    """Each shard depends only on its number and the seed. On a GPU they all stay in its memory."""

    def __init__(self, folder: Path, make: Maker, count: int, seed: tuple[int, ...], device: str, waits: bool) -> None:
        """With `waits`, which scenes may be drawn depends on the run's progress alone, and not on the clock."""
        self._make, self._seed, self._device, self._waits = make, seed, device, waits
        self._shard_size = min(SHARD_SIZE, count)
        self._paths = [folder / f"{number:05}.safetensors" for number in range(math.ceil(count / SHARD_SIZE))]
        self._rendering: dict[int, Future[None]] = {}
        self._shards: list[Scenes] = []
        # Each scene's shard and row.
        self._places: list[tuple[int, int]] = []
        # Of the scenes that may be drawn, on the host.
        self.numbers: dict[str, NDArray[np.float64]] = {}

    def __len__(self) -> int:
        return len(self._places)

    @property
    def shards(self) -> int:
        return len(self._paths)

    def order(self, executor: Executor, number: int) -> None:
        """Has that shard rendered, if it is missing."""
        if not (path := self._paths[number]).exists():
            self._rendering[number] = executor.submit(
                _render, path, self._make, [*self._seed, number], self._shard_size
            )

    def advance(self, progress: float) -> None:
        """Loads the shards that a run may draw on at this point. At 1 that is all of them."""
        is_exact = self._waits or progress >= 1
        wanted = max(math.ceil(self.shards * min(progress / FILLED_AT, 1)), 1) if is_exact else self.shards
        for number in range(len(self._shards), wanted):
            if rendering := self._rendering.get(number):
                if not (is_exact or number == 0 or rendering.done()):
                    break
                rendering.result()
            self._load(self._paths[number])

    def _load(self, path: Path) -> None:
        shard = load_file(path)
        for name, values in shard.items():
            if values.ndim == 1:
                self.numbers[name] = np.append(self.numbers.get(name, ()), values.double().numpy())
        self._places += [(len(self._shards), row) for row in range(len(next(iter(shard.values()))))]
        self._shards.append({name: values.to(self._device) for name, values in shard.items()})

    def choose(self, rng: Generator, count: int) -> NDArray[np.int64]:
        """By the scenes' `odds`, where they have them."""
        odds = self.numbers.get("odds")
        return rng.choice(len(self), count, p=None if odds is None else odds / odds.sum())

    def take(self, indices: Iterable[int]) -> Scenes:
        """In half precision, as they are stored."""
        places = [self._places[index] for index in indices]
        return stacked([{name: stack[row] for name, stack in self._shards[shard].items()} for shard, row in places])

    def batches(self, size: int) -> Iterator[Scenes]:
        """All the scenes, in fp32."""
        self.advance(1)
        for start in range(0, len(self), size):
            scenes = self.take(range(start, min(start + size, len(self))))
            yield {name: values.float() for name, values in scenes.items()}


class Pools(NamedTuple):
    training: Pool
    validation: Pool
