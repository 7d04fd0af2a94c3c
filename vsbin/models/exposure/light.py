"""A picture as amounts of light, which can be averaged.

Colours mix in RGB, at the chroma's size. Where luma is larger, it is mixed by itself too, and gives the fine detail.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from vsbin.colour import ycc_from_rgb
from vsbin.models.operators.sampling import resize, size_of
from vsbin.models.operators.transfer import from_hdr, from_light, to_hdr, to_light, transformed
from vsbin.models.steps import Outputs

type Curve = Callable[[Tensor], Tensor]

# With luma and chroma of one size, green and then red and blue. Else luma, and then RGB at the chroma's size.
LIGHT_PLANES = ("fine", "colour")


class Transfer(NamedTuple):
    """What a model's luma and chroma stand for."""

    to_light: Curve
    from_light: Curve

    def coded(self, luma: Tensor, chroma: Tensor, *, is_exact: bool) -> tuple[Tensor, Tensor]:
        """LIGHT_PLANES, still coded. If `is_exact`, `picture` gives the same picture back from their light."""
        is_larger = size_of(luma) != size_of(chroma)
        small = self._shrunk(self.to_light(luma), chroma) if is_exact and is_larger else resize(luma, size_of(chroma))
        red, green, blue = transformed(np.linalg.inv(ycc_from_rgb()), [small, *chroma.split(1, 1)])
        return (luma, torch.cat([red, green, blue], 1)) if is_larger else (green, torch.cat([red, blue], 1))

    def picture(self, fine: Tensor, colour: Tensor) -> Outputs:
        """From LIGHT_PLANES."""
        red, *others = self.from_light(colour).split(1, 1)
        if size_of(fine) == size_of(colour):
            luma, *chroma = transformed(ycc_from_rgb(), [red, self.from_light(fine), *others])
        else:
            luma, *chroma = transformed(ycc_from_rgb(), [red, *others])
            # Strong colours mix to another luma than greys do.
            luma = self.from_light(fine) + resize(luma - self._shrunk(fine, colour), size_of(fine))
        return {"luma": luma, "chroma": torch.cat(chroma, 1)}

    def _shrunk(self, light: Tensor, like: Tensor) -> Tensor:
        return self.from_light(resize(light, size_of(like)))


# By a coding's display.
TRANSFERS = {
    "sdr": Transfer(to_light, from_light),
    "pq": Transfer(partial(from_hdr, 4.4), partial(to_hdr, 4.4)),
    "hlg": Transfer(partial(from_hdr, 1.8), partial(to_hdr, 1.8)),
}
