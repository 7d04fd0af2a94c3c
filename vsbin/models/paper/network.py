"""BIN as published: a pyramid of backbones (section 4.1) joined in time by recurrent cells (section 4.2).

A pyramid is a list of levels. Level 0 is the blurry frames, and each level has one frame fewer than
the last, so item j of level l stands at time j + l/2.
"""

from collections.abc import Sequence

from torch import Tensor, nn

from vsbin.errors import Refusal
from vsbin.models.flow_only import FlowInterpolator
from vsbin.models.interface import Network
from vsbin.models.operators.convlstm import ConvLSTM
from vsbin.models.paper.backbone import Backbone
from vsbin.models.paper.rgb import from_rgb_steps, level0
from vsbin.models.steps import Declared, Given, Outputs, step
from vsbin.stream.plan import Job, Plan, Tap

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

    def declare(self) -> list[Declared]:
        # It finds no motion that alpha could take, so alpha moves by optical flow.
        steps = [level0, *map(self._cold_step, range(1, self.scale + 1)), *FlowInterpolator().declare()]
        if self.is_recurrent:
            return [*steps, self._warm_step(), *from_rgb_steps(Tap("warm", "sharp"), Tap("warm", "middle"))]
        even, odd = self.scale - self.scale % 2, self.scale - 1 + self.scale % 2
        return [*steps, *from_rgb_steps(*(Tap(f"level{level}", "rgb", -(level // 2)) for level in (even, odd)))]

    def with_alpha(self, plan: Plan) -> Plan:
        return FlowInterpolator().with_alpha(plan)

    def plan(self, job: Job) -> Plan:
        if not job.deblur or job.in_part or job.shutter_given or not job.halfway_only:
            raise Refusal(
                "the paper's BIN always deblurs, takes no shutter and only doubles the frame rate; "
                'leave out deblur, shutter, factor, fpsnum, dedup, times and output_shutter, or use model="default"'
            )
        return self.planned(at_source="sharpen", between="between", size_multiple=2)

    def _cold_step(self, level: int) -> Declared:
        """The top of a cold pyramid on the `level` + 1 frames from its own.

        A cold result is the same wherever it stands in a window, so neighbouring frames share it.
        """
        below = _window(0, level, level + 1)

        @step(reads=(tap for row in below for tap in row), gives=("rgb",), name=f"level{level}")
        def cold(given: Given) -> Outputs:
            return {"rgb": self._make(_read(given, below), level, 0, None)}

        return cold

    def _warm_step(self) -> Declared:
        first = -(self.scale // 2)
        base = _window(first, 2, self.scale + 1)
        # What each cell is fed, in the cold window one frame earlier.
        remembered = [[], *_window(first, self.scale, self.scale)[1:]]

        @step(reads=(tap for row in base + remembered for tap in row), gives=("sharp", "middle"))
        def warm(given: Given) -> Outputs:
            pyramid = self._grow(_read(given, base), _read(given, remembered))
            even, odd = (pyramid[-2], pyramid[-1]) if self.scale % 2 else (pyramid[-1], pyramid[-2])
            return {"sharp": even[0], "middle": odd[-1]}

        return warm


def _window(first: int, levels: int, size: int) -> list[list[Tap]]:
    """The lowest levels of a cold pyramid on `size` frames."""
    return [[Tap(f"level{level}", "rgb", first + item) for item in range(size - level)] for level in range(levels)]


def _read(given: Given, window: list[list[Tap]]) -> Pyramid:
    return [[given(*tap) for tap in row] for row in window]
