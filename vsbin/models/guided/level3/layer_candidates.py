"""Other ways to make a new frame: as a background with a second layer before it, or with something still over it."""

import torch
from torch import Tensor

from vsbin.models.guided.level3.blend import Blend
from vsbin.models.guided.level3.opaque_layer import OPAQUE_READS, opaque_masks
from vsbin.models.guided.level3.pair import Pair
from vsbin.models.guided.level3.second_layer import minmod
from vsbin.models.guided.level3.stillness import opacity
from vsbin.models.operators.gates import within
from vsbin.models.operators.sampling import halve, resize, size_of
from vsbin.models.steps import Given
from vsbin.stream.plan import SETTING, taps

# Two frames that differ by this much, once the second layer's flow has aligned them, half agree on it.
DISAGREEMENT = 0.03


class LayerCandidates:
    CANDIDATES = 16
    READS = (
        taps("second_layer", "flows")
        + taps("motion_residual", "luma", 0, 1)
        + taps("small_sharp", "chroma", 0, 1)
        + taps("stillness", "still means")
        + OPAQUE_READS
    )

    def __init__(self, given: Given, lumas: Pair, sampling: str) -> None:
        self._given, self._time = given, (time := given(SETTING, "time"))
        residuals = Pair.read(given, "motion_residual", "luma")
        bundle = resize(given("second_layer", "flows") * 2, size_of(lumas.early))
        with_background, with_layer = self._flows(bundle)
        # Where the background's motion leaves the second layer, and where its own motion puts it.
        self._ghosts, self._layer = residuals.warped(with_background), residuals.warped(with_layer)
        self._lumas, self._along_layer = lumas, lumas.warped(with_layer, sampling)
        self._opaque, self._layer_flow = self._along_layer.mixed(time), bundle[:, 2:]
        self._agreed = minmod(*self._layer)
        self._background = lumas.warped(with_background)
        plain = self._background.mixed(time)
        bare = plain - self._ghosts.mixed(time)

        means = given("stillness", "means")
        carried = Pair(means, means).warped(with_background).mixed(time)
        # What moving with the background does to anything still, by the frames before and by those after.
        self._stills = Pair(*(means - carried).chunk(2, 1))
        still, usual = torch.lerp(*self._stills, 0.5), carried.mean(1, keepdim=True)
        # Most overlays are white. What white adds to a picture is in proportion to 1 less that picture, so `still`,
        # which was measured over the `usual` brightness, needs this much more over this frame's.
        self._translucent = still * ((usual - plain) / (1.05 - usual).clamp(min=0.15)).clamp(-1, 1)
        # With the second layer, with an overlay, and with a second layer that dissolves where it stands.
        self.pictures = bare + self._layer.mixed(time), plain + still + self._translucent, bare + residuals.mixed(time)

    def _flows(self, bundle: Tensor) -> list[Pair]:
        return [Pair.along(flow, self._time) for flow in bundle.chunk(2, 1)]

    def candidates(self, picture: Tensor) -> list[Tensor]:
        """Corrections to a picture that was made with one motion for each pixel."""
        _, still_before, still_after = self._given("stillness", "still").chunk(3, 1)
        return [
            # A second layer that adds to the background, and how the two frames disagree on each of those.
            self.pictures[0] - picture,
            self._background.gap - self._ghosts.gap,
            self._layer.gap,
            # Only what both frames show of it; the same taken as opaque; and each frame's ghost of it, to remove.
            self._agreed,
            (self._opaque - picture) * opacity(self._agreed),
            *self._ghosts,
            # A still overlay; how the frames before and after disagree and agree on it; and its translucence.
            self.pictures[1] - picture,
            self._stills.gap,
            minmod(*self._stills),
            self._translucent,
            # Everything moved with the second layer: how the frames then disagree, and the picture where they do not.
            self._along_layer.gap,
            (self._opaque - picture) * within(self._along_layer.gap, DISAGREEMENT),
            # A caption that changes: as a dissolve, as the old line, and as the new one.
            self.pictures[2] - picture,
            (self._lumas.early - picture) * still_before,
            (self._lumas.late - picture) * still_after,
        ]

    def with_opaque_layer(self, blend: Blend, picture: Tensor, translucent: Tensor) -> Blend:
        """Changes the residual so that the blend gives the layer's own pixels, but where it is known to be translucent.

        `picture` is the first U-Net's frame.
        """
        mask, areas = opaque_masks(
            self._given, self._layer_flow, self._along_layer, self._layer, self._opaque - picture
        )
        missing = (self._opaque - blend.apply(self._lumas)[0]) * (1 - translucent)
        return blend._replace(luma_residual=blend.luma_residual.addcmul(mask, missing), layered=areas)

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
