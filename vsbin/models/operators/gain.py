"""Gain normalisation: evens out a flash between two frames, and scales light above white to what the networks know."""

from collections.abc import Callable

from torch import Tensor

from vsbin.models.steps import Given, Outputs

# The outputs of any step that scale with the picture's brightness.
LIGHT = ("luma", "chroma", "middle", "means", "luma_residual", "chroma_residual")


def excess_gain(first: Tensor, second: Tensor) -> Tensor:
    """1 for most pictures, and more for float light far above white."""
    return (_mean(first) + _mean(second) - 1).clamp(min=1)


def normalised(compute: Callable[[Given], Outputs], given: Given, gain: Tensor) -> Outputs:
    """Runs a step with the light that goes in divided by `gain`, and that which comes out multiplied."""
    inputs = {name: value / gain if name.split(".")[1] in LIGHT else value for name, value in given.by_name.items()}
    return {name: value * gain if name in LIGHT else value for name, value in compute(Given(inputs)).items()}


def evenly_lit(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Both at the brightness and contrast halfway between theirs, so that a flash or a fade is not taken for motion."""
    # Light changes most of the picture one way. A bright thing that enters changes only a part.
    change = (second - first).detach()
    is_relit = ((_mean(change / (change.abs() + 0.01)).abs() - 0.45) * 5).clamp(0, 1)
    means = _mean(first), _mean(second)
    early, late = first - means[0], second - means[1]
    contrast = ((_mean(late.abs()) + 0.01) / (_mean(early.abs()) + 0.01)).sqrt().detach()
    level, gain = (means[0] + means[1]) / 2, excess_gain(first, second)
    return first.lerp(early * contrast + level, is_relit) / gain, second.lerp(late / contrast + level, is_relit) / gain


def _mean(image: Tensor) -> Tensor:
    return image.mean((2, 3), keepdim=True)
