"""Other ways to make a new frame: as a background with a second layer before it, or with something still over it."""

import torch
from torch import Tensor

from vsbin.models.guided.level3.pair import Pair
from vsbin.models.guided.level3.second_layer import minmod
from vsbin.models.guided.level3.stillness import opacity
from vsbin.models.operators.sampling import halve, resize, size_of
from vsbin.models.steps import Given
from vsbin.stream.plan import SETTING, taps

# Two frames that differ by this much, once the second layer's flow has aligned them, half agree on it.
DISAGREEMENT = 0.03


class Layers:
    CANDIDATES = 16
    READS = (
        taps("second_layer", "flows")
        + taps("motion_residual", "luma", 0, 1)
        + taps("small_sharp", "chroma", 0, 1)
        + taps("stillness", "still means")
    )

    def __init__(self, given: Given, lumas: Pair) -> None:
        self._given, self._time = given, (time := given(SETTING, "time"))
        residuals = Pair.read(given, "motion_residual", "luma")
        with_background, with_layer = self._flows(resize(given("second_layer", "flows") * 2, size_of(lumas.early)))
        # Where the background's motion leaves the second layer, and where its own motion puts it.
        self._ghosts, self._layer = residuals.warped(with_background), residuals.warped(with_layer)
        self._lumas, self._opaque = lumas, lumas.warped(with_layer)
        self._agreed = minmod(*self._layer)
        self._background = lumas.warped(with_background)
        plain = self._background.mixed(time)
        bare = plain - self._ghosts.mixed(time)

        means = given("stillness", "means")
        carried = Pair(means, means).warped(with_background).mixed(time)
        # What moving with the background does to anything still, by the frames before and by those after.
        self._stills = Pair(*(means - carried).chunk(2, 1))
        still, usual = torch.lerp(*self._stills, 0.5), carried.mean(1, keepdim=True)
        # Most overlays are white, and add less to a brighter picture.
        self._translucent = still * ((usual - plain) / (1.05 - usual).clamp(min=0.15)).clamp(-1, 1)
        # With the second layer, with an overlay, and with a second layer that dissolves where it stands.
        self.pictures = bare + self._layer.mixed(time), plain + still + self._translucent, bare + residuals.mixed(time)

    def _flows(self, bundle: Tensor) -> list[Pair]:
        return [Pair.along(flow, self._time) for flow in bundle.chunk(2, 1)]

    def candidates(self, picture: Tensor) -> list[Tensor]:
        """Corrections to a picture that was made with one motion for each pixel."""
        opaque, (_, still_before, still_after) = (
            self._opaque.mixed(self._time),
            self._given("stillness", "still").chunk(3, 1),
        )
        return [
            self.pictures[0] - picture,
            self._background.gap - self._ghosts.gap,
            self._layer.gap,
            self._agreed,
            (opaque - picture) * opacity(self._agreed),
            *self._ghosts,
            self.pictures[1] - picture,
            self._stills.gap,
            minmod(*self._stills),
            self._translucent,
            self._opaque.gap,
            (opaque - picture) / (1 + (self._opaque.gap / DISAGREEMENT).square().square()),
            self.pictures[2] - picture,
            (self._lumas.early - picture) * still_before,
            (self._lumas.late - picture) * still_after,
        ]

    def chroma_candidate(self, flows: Pair, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The correction that gives an opaque second layer its colour, and the gap that the flows leave in the chroma.

        These and the arguments are at half size.
        """
        time, bundle = self._time, self._given("second_layer", "flows")
        chromas = Pair(*(resize(each, size_of(mask)) for each in Pair.read(self._given, "small_sharp", "chroma")))
        background, layer = (chromas.warped(each) for each in self._flows(bundle))
        hidden_early, hidden_late, opaque = opacity(halve(torch.cat([*self._ghosts, self._agreed], 1))).chunk(3, 1)
        seen = background.mixed(time + hidden_early * (1 - time) - hidden_late * time)
        warped = chromas.warped(flows)
        return seen.lerp(layer.mixed(time), opaque) - warped.mixed(mask), warped.gap
