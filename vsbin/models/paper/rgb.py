"""The steps that take a frame to the RGB that the paper's BIN works in, and back."""

import torch
from torch import Tensor

from vsbin.models.operators.sampling import resize, size_of
from vsbin.models.steps import Declared, Given, Outputs, step
from vsbin.stream.plan import FRAME, PICTURE, Tap, taps


@step(reads=taps(FRAME, "luma chroma matrix"), gives=("rgb",))
def level0(given: Given) -> Outputs:
    luma = given(FRAME, "luma")
    ycc = torch.cat([luma, resize(given(FRAME, "chroma"), size_of(luma))], 1)
    return {"rgb": _transform(ycc, given(FRAME, "matrix")[:, 1])}


def from_rgb_steps(sharp: Tap, middle: Tap) -> list[Declared]:
    @step(reads=(sharp, *taps(FRAME, "chroma matrix")), gives=PICTURE)
    def sharpen(given: Given) -> Outputs:
        return _picture(given(*sharp), given(FRAME, "matrix"), given(FRAME, "chroma"))

    @step(reads=(middle, *taps(FRAME, "matrix"), *taps(FRAME, "chroma", 0, 1)), gives=PICTURE)
    def between(given: Given) -> Outputs:
        chroma = (given(FRAME, "chroma") + given(FRAME, "chroma", 1)) / 2
        return _picture(given(*middle), given(FRAME, "matrix"), chroma)

    return [sharpen, between]


def _picture(rgb: Tensor, matrix: Tensor, chroma: Tensor) -> Outputs:
    ycc = _transform(rgb, matrix[:, 0])
    # Only the change is subsampled, so chroma that stays as it was is not softened.
    change = ycc[:, 1:] - resize(chroma, size_of(rgb))
    return {"luma": ycc[:, :1], "chroma": chroma + resize(change, size_of(chroma))}


def _transform(picture: Tensor, matrix: Tensor) -> Tensor:
    return (matrix @ picture.flatten(2)).reshape(picture.shape)
