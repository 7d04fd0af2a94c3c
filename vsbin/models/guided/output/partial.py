"""Leaves a share of the blur, for `deblur` below 1."""

from torch import Tensor

from vsbin.models.guided.level2.kernel import Kernel
from vsbin.models.operators.sampling import size_of
from vsbin.models.steps import Given, Outputs, step
from vsbin.stream.plan import PICTURE, SETTING, SMALL, taps


@step(
    reads=taps("restored", "luma chroma")
    + taps("fine_deblur", "path bend")
    + taps(SMALL, "luma chroma")
    + taps(SETTING, "deblur"),
    gives=PICTURE,
)
def partial_deblur(given: Given) -> Outputs:
    """The sharp frame, blurred again for the share of the exposure that is to stay."""
    kept = 1 - given(SETTING, "deblur")

    def reblurred(plane: str) -> Tensor:
        sharp = given("restored", plane)
        whole = Kernel(given("fine_deblur", "path"), given("fine_deblur", "bend")).resized(size_of(sharp))
        # What the whole blur fails to explain, such as grain, returns with it. So `deblur=0` gives the source.
        return whole.shortened(kept).blur(sharp) + kept * (given(SMALL, plane) - whole.blur(sharp))

    return {plane: reblurred(plane) for plane in PICTURE}
