"""Text and logos that are laid over the film afterwards, and so are never blurred."""

from dataclasses import dataclass
from typing import Self

import torch
from numpy.random import Generator
from torch import Tensor

from vsbin.training.scenes import outlines, textures
from vsbin.training.scenes.layers import Layer
from vsbin.training.scenes.textures import TEXTURE_SIZE, log_uniform
from vsbin.training.sources import Sources

SCROLLING_SHARE, CHANGING_SHARE = 0.35, 0.3


@dataclass(frozen=True)
class Overlay:
    """A subtitle, a score, a logo or credits. One line gives way to the next between frame `change` and the next."""

    lines: list[Layer]
    change: int

    @classmethod
    def drawn(cls, rng: Generator, sources: Sources, size: int) -> Self:
        style, paths = rng.random(), torch.zeros(3, size, size, 2)
        is_scrolling, is_changing = style < SCROLLING_SHARE, style > 1 - CHANGING_SHARE
        if is_scrolling:
            speed = log_uniform(rng, 1, 14)
            paths[0, ..., int(rng.random() < 0.75)] = -(round(speed) if rng.random() < 0.6 else speed)
        if is_scrolling or is_changing or rng.random() < 0.8:
            opacities = outlines.pages(rng, 1 + is_changing, lines=int(rng.integers(3, 9) if is_scrolling else 2))
        else:
            opacities = outlines.outline(rng)
        # A line may give way to none.
        opacities[1:] *= rng.random() < 0.75
        paint = textures.painted(rng, sources, opacities, 0.15 if is_scrolling or is_changing else 0.5)
        has_shadow = rng.random() < 0.25
        pictures = [torch.cat([paint[:3], opacity[None]]) for opacity in paint[3:]]
        pictures = [textures.outlined(picture) if has_shadow else picture for picture in pictures]
        lines = [Layer(picture, torch.eye(2) * (2 / TEXTURE_SIZE), paths) for picture in pictures]
        return cls(lines, int(rng.choice([-1, 0, 0, 0, 1])))

    def over(self, pictures: Tensor, times: Tensor) -> Tensor:
        """Between the two frames, the lines dissolve."""
        laid = [pictures.lerp(*line.at(times).split([3, 1], 1)) for line in self.lines]
        return laid[0].lerp(laid[-1], (times - self.change).clamp(0, 1).view(-1, 1, 1, 1))
