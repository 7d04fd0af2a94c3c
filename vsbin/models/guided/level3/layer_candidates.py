"""Other ways to make a new frame: as a background with a second layer before it, or with something still over it."""

import torch
from torch import Tensor

from vsbin.models.guided.level3.pair import Pair
from vsbin.models.guided.level3.second_layer import minmod
from vsbin.models.guided.level3.stillness import HALF_STILL, opacity
from vsbin.models.operators.gates import ramp
from vsbin.models.operators.sampling import broadly, gaussian, halve, resize, size_of, warp
from vsbin.models.steps import Given
from vsbin.stream.plan import SETTING, SMALL, taps

# Two frames that differ by this much, once the second layer's flow has aligned them, half agree on it.
DISAGREEMENT = 0.03
# The share of the motion residual that is constant where an opaque layer starts to be believed, and where it is.
CONSTANT_SHARE = (0.35, 0.55)


def _within(change: Tensor, tolerance: Tensor | float) -> Tensor:
    """From 1 to 0, and 1/2 at the tolerance."""
    return 1 / (1 + (change / tolerance).square().square())


class Layers:
    CANDIDATES = 16
    READS = (
        taps("second_layer", "flows")
        + taps("motion_residual", "luma", 0, 1)
        + taps("small_sharp", "chroma", 0, 1)
        + taps("stillness", "still means")
        + taps(SMALL, "luma", -1, 2)
        + taps("flow", "valid", -1, 1)
    )

    def __init__(self, given: Given, lumas: Pair, sampling: str) -> None:
        self._given, self._time = given, (time := given(SETTING, "time"))
        residuals = Pair.read(given, "motion_residual", "luma")
        bundle = resize(given("second_layer", "flows") * 2, size_of(lumas.early))
        with_background, with_layer = self._flows(bundle)
        # Where the background's motion leaves the second layer, and where its own motion puts it.
        self._ghosts, self._layer = residuals.warped(with_background), residuals.warped(with_layer)
        self._lumas, self._opaque = lumas, lumas.warped(with_layer, sampling)
        self.opaque, self._layer_flow = self._opaque.mixed(time), bundle[:, 2:]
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
        opaque, (_, still_before, still_after) = self.opaque, self._given("stillness", "still").chunk(3, 1)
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
            (opaque - picture) * _within(self._opaque.gap, DISAGREEMENT),
            self.pictures[2] - picture,
            (self._lumas.early - picture) * still_before,
            (self._lumas.late - picture) * still_after,
        ]

    def on_layer(self, picture: Tensor) -> Tensor:
        """From 0 to 1: a pixel lies on an opaque second layer if it stays the same for four frames along its motion."""
        given, changes = self._given, self._opaque.gap.abs()
        for offset, link, inner in zip((-1, 2), (-1, 1), self._opaque, strict=True):
            outer = warp(given(SMALL, "luma", offset), self._layer_flow * (offset - self._time))
            changes = changes.addcmul((outer - inner).abs(), given("flow", "valid", link) / 2)
        # The bolder a stroke, the more its soft edges may change.
        is_constant = _within(changes, HALF_STILL + (self.opaque - picture).abs())
        # A background can be constant too, but it leaves no motion residual nearby.
        left = self._layer.early.abs() + self._layer.late.abs()
        # And where the flow has merely failed, little of the residual round about is constant.
        energy = left.square()
        energies = torch.cat([energy * _within(changes, 0.01 + left / 4), energy], 1)
        constant, total = gaussian(halve(halve(halve(energies))), 1.0).chunk(2, 1)
        is_layer = resize(ramp(constant / (total + 2e-4), *CONSTANT_SHARE), size_of(left))
        return (is_constant * opacity(left / 2 + broadly(left)) * is_layer).detach()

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
