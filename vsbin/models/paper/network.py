"""BIN as published: a pyramid of backbones (section 4.1) joined in time by recurrent cells (section 4.2).

A pyramid is a list of levels. Level 0 is the blurry frames, and each level has one frame fewer than
the last, so item j of level l stands at time j + l/2.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice

import torch
from torch import Tensor, nn

from vsbin.models.convlstm import ConvLSTM
from vsbin.models.network import Network, Outputs
from vsbin.models.paper.backbone import Backbone
from vsbin.models.plans import Job, paper_plan
from vsbin.models.sampling import resize, size_of
from vsbin.stream.plan import Plan

Pyramid = list[list[Tensor]]

# "lstm" has no spatial context, "none" hands the earlier frame on as it is, and "off" hands nothing on.
RECURRENCES = ("convlstm", "lstm", "none", "off")


class PaperBIN(Network):
    def __init__(
        self,
        scale: int = 2,
        recurrence: str = "convlstm",
        features: int = 64,
        blocks: int = 6,
        growth: int = 32,
        depth: int = 4,
    ) -> None:
        super().__init__(
            scale=scale, recurrence=recurrence, features=features, blocks=blocks, growth=growth, depth=depth
        )
        if scale not in (2, 3, 4) or recurrence not in RECURRENCES:
            raise ValueError(f"there is no BIN of scale {scale} with recurrence {recurrence!r}")
        self.scale, self.is_recurrent = scale, recurrence != "off"
        frames = [2, 2 + self.is_recurrent, 4 + self.is_recurrent, 4 + self.is_recurrent]
        self.backbones = nn.ModuleList(Backbone(count, features, blocks, growth, depth) for count in frames[:scale])
        self.cells = nn.ModuleDict()
        if kernel := {"convlstm": 3, "lstm": 1}.get(recurrence):
            for level in range(2, scale + 1):
                self.cells.update({f"{level}_{item}": ConvLSTM(3, 3, kernel) for item in range(scale + 1 - level)})

    def forward(self, frames: Sequence[Tensor]) -> tuple[Pyramid, Pyramid]:
        """The two time steps that the paper trains on, from `scale` + 2 frames."""
        cold = self._grow([list(frames[:-1])], None)
        pairs = [*cold[1][1:], self.backbones[0](list(frames[-2:]))]
        return cold, self._grow([list(frames[1:]), pairs], [level[1:] for level in cold])

    def _grow(self, base: Pyramid, remembered: Pyramid | None) -> Pyramid:
        """Adds the missing levels. `remembered` is the earlier window, less each level's first item."""
        pyramid = list(base)
        while len(pyramid[-1]) > 1:
            level = len(pyramid)
            pyramid.append([self._make(pyramid, level, item, remembered) for item in range(len(pyramid[-1]) - 1)])
        return pyramid

    def _make(self, pyramid: Pyramid, level: int, item: int, remembered: Pyramid | None) -> Tensor:
        """Equations 7 to 9."""
        frames = pyramid[level - 1][item : item + 2]
        if level >= 3:
            # The temporal skip connections.
            frames = [pyramid[level - 3][item + 1], *frames, pyramid[level - 3][item + 2]]
        if level == 1 or not self.is_recurrent:
            return self.backbones[level - 1](frames)
        if remembered is None:
            # With no past, the authors' network repeats one of its other inputs.
            hidden = frames[1] if level == 3 else frames[0]
        else:
            hidden = self._recall(remembered[level - 1][item], f"{level}_{item}")
        return self.backbones[level - 1]([hidden, *frames])

    def _recall(self, earlier: Tensor, place: str) -> Tensor:
        if place not in self.cells:
            return earlier
        return self.cells[place](earlier, None).hidden

    def plan(self, job: Job) -> Plan:
        return paper_plan(self.scale, self.is_recurrent, job)

    def step(self, name: str) -> Callable[..., Outputs]:
        level = name.removeprefix("level")
        return partial(self._step_cold, int(level)) if level.isdigit() and level != "0" else super().step(name)

    def step_level0(self, luma: Tensor, chroma: Tensor, matrix: Tensor) -> Outputs:
        return (_transform(torch.cat([luma, resize(chroma, size_of(luma))], 1), matrix[:, 1]),)

    def _step_cold(self, level: int, *below: Tensor) -> Outputs:
        return (self._make(_unflatten(below, range(level + 1, 1, -1)), level, 0, None),)

    def step_warm(self, *inputs: Tensor) -> Outputs:
        frames, pairs, *remembered = _unflatten(
            inputs, range(self.scale + 1, self.scale - 1, -1), range(self.scale - 1, 0, -1)
        )
        pyramid = self._grow([frames, pairs], [[], *remembered])
        even, odd = (pyramid[-2], pyramid[-1]) if self.scale % 2 else (pyramid[-1], pyramid[-2])
        return even[0], odd[-1]

    def step_sharpen(self, rgb: Tensor, matrix: Tensor, chroma: Tensor) -> Outputs:
        ycc = _transform(rgb, matrix[:, 0])
        # Only the change is subsampled, so chroma that stays as it was is not softened.
        change = ycc[:, 1:] - resize(chroma, size_of(rgb))
        return ycc[:, :1], chroma + resize(change, size_of(chroma))

    def step_between(self, rgb: Tensor, matrix: Tensor, first_chroma: Tensor, second_chroma: Tensor) -> Outputs:
        return self.step_sharpen(rgb, matrix, (first_chroma + second_chroma) / 2)


def _unflatten(tensors: Sequence[Tensor], *lengths: range) -> Pyramid:
    rest = iter(tensors)
    return [list(islice(rest, length)) for run in lengths for length in run]


def _transform(picture: Tensor, matrix: Tensor) -> Tensor:
    return (matrix @ picture.flatten(2)).reshape(picture.shape)
