"""The steps after level 2, with no weights: leaving a share of the blur, and returning to the frame's own size."""

from torch import Tensor

from vsbin.models.guided.exposure import Blur
from vsbin.models.sampling import fine_detail, resize, size_of
from vsbin.models.steps import Given, Outputs, step
from vsbin.stream.plan import FRAME, PICTURE, SETTING, SMALL, taps


def enlarged(correction: Tensor, size: tuple[int, int]) -> Tensor:
    """Enlarging softens, so the correction is sharpened first."""
    return resize(correction + fine_detail(correction) * 0.8, size)


@step(
    reads=taps("sharpen", "luma chroma path bend") + taps(SMALL, "luma chroma") + taps(SETTING, "deblur"), gives=PICTURE
)
def soften(given: Given) -> Outputs:
    """The sharp frame, exposed again for the share of the time that is to stay."""
    left = 1 - given(SETTING, "deblur")

    def exposed(plane: str) -> Tensor:
        sharp = given("sharpen", plane)
        whole = Blur(given("sharpen", "path"), given("sharpen", "bend")).resized(size_of(sharp))
        shorter = Blur(whole.path * left, whole.bend * left * left)
        # What the whole blur fails to explain, such as grain, returns with it. So a share of 0 gives the source.
        return shorter.apply(sharp) + left * (given(SMALL, plane) - whole.apply(sharp))

    return {plane: exposed(plane) for plane in PICTURE}


@step(reads=(tap for name in (FRAME, SMALL, "deblurred") for tap in taps(name, "luma chroma")), gives=PICTURE)
def enlarge(given: Given) -> Outputs:
    """Only the correction is enlarged, so the source keeps its own finest detail and grain."""

    def corrected(plane: str) -> Tensor:
        source = given(FRAME, plane)
        return source + enlarged(given("deblurred", plane) - given(SMALL, plane), size_of(source))

    return {plane: corrected(plane) for plane in PICTURE}
