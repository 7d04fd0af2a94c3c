"""Float light may lie far above white, where no network has been. So a step works on it dimmed."""

from collections.abc import Callable

from torch import Tensor

from vsbin.models.steps import Given, Outputs

# The outputs of any step that are amounts of light.
LIGHT = ("luma", "chroma", "middle", "touch", "tint")


def dimmed(compute: Callable[[Given], Outputs], given: Given, exposure: Tensor) -> Outputs:
    """The light that goes in is divided by `exposure`, and that which comes out is multiplied."""
    inputs = {name: value / exposure if name.split(".")[1] in LIGHT else value for name, value in given.by_name.items()}
    return {name: value * exposure if name in LIGHT else value for name, value in compute(Given(inputs)).items()}
