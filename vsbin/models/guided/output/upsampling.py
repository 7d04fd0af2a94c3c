"""Returns a deblurred frame from the working size to its own."""

from torch import Tensor

from vsbin.models.operators.sampling import enlarged, size_of
from vsbin.models.steps import Given, Outputs, step
from vsbin.stream.plan import FRAME, PICTURE, SMALL, taps


@step(reads=(tap for name in (FRAME, SMALL, "deblurred") for tap in taps(name, "luma chroma")), gives=PICTURE)
def upsampling(given: Given) -> Outputs:
    """Only the correction is enlarged, so the source keeps its own finest detail and grain."""

    def corrected(plane: str) -> Tensor:
        source = given(FRAME, plane)
        return source + enlarged(given("deblurred", plane) - given(SMALL, plane), size_of(source))

    return {plane: corrected(plane) for plane in PICTURE}
