"""Other ways to make a new frame: as a background with a second layer before it, or with something still over it."""

from functools import reduce

import torch
from torch import Tensor

from vsbin.models.guided.level3.pair import Pair
from vsbin.models.guided.level3.second_layer import minmod
from vsbin.models.operators.gates import residual_gate
from vsbin.models.operators.sampling import halve, resize, size_of
from vsbin.models.steps import Given
from vsbin.stream.plan import SETTING, SMALL, taps

# A motion residual this strong counts as half opaque.
FAINT = 0.04
# The weights of the frames on one side in a mean over time, nearest first.
TAPER = (0.3, 0.28, 0.22, 0.14, 0.06)


def opacity(residual: Tensor) -> Tensor:
    return residual_gate(residual.square(), FAINT**2)


class Layers:
    CANDIDATES = 11
    READS = (
        taps("second_layer", "flows")
        + taps("motion_residual", "luma", 0, 1)
        + taps("small_sharp", "chroma", 0, 1)
        + taps(SMALL, "luma", *range(1 - len(TAPER), 1 + len(TAPER)))
    )

    def __init__(self, given: Given, lumas: Pair) -> None:
        self._given, self._time = given, (time := given(SETTING, "time"))
        residuals = Pair.read(given, "motion_residual", "luma")
        with_background, with_layer = self._flows(resize(given("second_layer", "flows") * 2, size_of(lumas.early)))
        # Where the background's motion leaves the second layer, and where its own motion puts it.
        self._ghosts, self._layer = residuals.warped(with_background), residuals.warped(with_layer)
        self._opaque = lumas.warped(with_layer).mixed(time)
        self._agreed = minmod(*self._layer)
        self._background = lumas.warped(with_background)
        plain = self._background.mixed(time)

        # A mean of frames keeps what is still, even a translucent logo, and smears what moves.
        sides = [[given(SMALL, "luma", start + way * n) for n in range(len(TAPER))] for start, way in ((0, -1), (1, 1))]
        means = torch.cat([reduce(torch.add, map(torch.mul, side, TAPER)) for side in sides], 1)
        carried = Pair(means, means).warped(with_background).mixed(time)
        # What moving with the background does to anything still, by the frames before and by those after.
        self._stills = Pair(*(means - carried).chunk(2, 1))
        still, usual = torch.lerp(*self._stills, 0.5), carried.mean(1, keepdim=True)
        # Most overlays are white, and add less to a brighter picture.
        self._translucent = still * ((usual - plain) / (1.05 - usual).clamp(min=0.15)).clamp(-1, 1)
        # With a second layer, and with an overlay.
        self.pictures = plain - self._ghosts.mixed(time) + self._layer.mixed(time), plain + still + self._translucent

    def _flows(self, bundle: Tensor) -> list[Pair]:
        return [Pair.along(flow, self._time) for flow in bundle.chunk(2, 1)]

    def candidates(self, picture: Tensor) -> list[Tensor]:
        """Corrections to a picture that was made with one motion for each pixel."""
        return [
            self.pictures[0] - picture,
            self._background.gap - self._ghosts.gap,
            self._layer.gap,
            self._agreed,
            (self._opaque - picture) * opacity(self._agreed),
            *self._ghosts,
            self.pictures[1] - picture,
            self._stills.gap,
            minmod(*self._stills),
            self._translucent,
        ]

    def chroma_candidate(self, flows: Pair, mask: Tensor) -> Tensor:
        """The correction that gives an opaque second layer its colour. It and the arguments are at half size."""
        time, bundle = self._time, self._given("second_layer", "flows")
        chromas = Pair(*(resize(each, size_of(mask)) for each in Pair.read(self._given, "small_sharp", "chroma")))
        background, layer = (chromas.warped(each) for each in self._flows(bundle))
        hidden_early, hidden_late, opaque = opacity(halve(torch.cat([*self._ghosts, self._agreed], 1))).chunk(3, 1)
        seen = background.mixed(time + hidden_early * (1 - time) - hidden_late * time)
        return seen.lerp(layer.mixed(time), opaque) - chromas.warped(flows).mixed(mask)
