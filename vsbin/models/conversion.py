"""The steps between a frame's own planes and the luma and chroma that models take. They have no weights.

    unpack   planes (1, h, w) each -> luma (1, H', W') and chroma (2, H' / s, W' / s), padded right and below
    shrink   the same -> luma and chroma at the working size
    pack     a model's luma and chroma -> planes, still padded, as the numbers that the frame will hold

YUV is only scaled, and its chroma keeps its own size, so a sample that a model leaves alone comes back as it was.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from vsbin.colour import ycc_from_rgb
from vsbin.models.operators.sampling import halve, size_of
from vsbin.models.operators.transfer import compressed, expanded, from_light, to_light, transformed
from vsbin.models.steps import Declared, Given, Outputs, step
from vsbin.stream.plan import FRAME, PICTURE, SETTING, SMALL, Branch, Plan, Tap, taps
from vsbin.stream.source import FAMILIES, GAIN, LIGHTS, MARGINS, SOURCE, Coding

# The picture that an output frame shows.
SHOWN = "shown"


def converting(plan: Plan, coding: Coding, steps: Mapping[str, Declared]) -> Plan:
    """The same plan, from a frame's own planes and back to them."""
    links = {FRAME: _name("unpack", coding), SMALL: _name("shrink", coding)}
    return replace(
        plan,
        steps={name: declared.wiring for name, declared in steps.items()},
        links=links | dict(plan.links),
        branches={**plan.branches, SHOWN: Branch(Tap(SETTING, "time"), plan.between, plan.at_source)},
        output=_name("pack", coding),
    ).pruned()


def conversion_steps(plan_for_side: Callable[[int], Plan]) -> list[Declared]:
    """`plan_for_side` tells how a frame with this shorter side is padded and halved."""
    return [each for coding in product(FAMILIES, LIGHTS) for each in _steps(Coding(*coding), plan_for_side)]


def _name(kind: str, coding: Coding) -> str:
    return f"{kind}_{coding.family}_{coding.light}"


def _steps(coding: Coding, plan_for_side: Callable[[int], Plan]) -> list[Declared]:
    scaling = taps(SOURCE, "scales") if coding.is_integer else taps(SETTING, GAIN)
    samples = taps(SOURCE, " ".join(coding.planes)) + scaling

    def picture(given: Given, is_small: bool) -> Outputs:
        planes = [given(SOURCE, name) for name in coding.planes]
        plan = plan_for_side(min(size_of(planes[0])))
        planes = _padded(planes, plan.size_multiple << plan.halvings)
        planes = [_coded(coding, index, plane, given) for index, plane in enumerate(planes)]
        for _ in range(plan.halvings if is_small else 0):
            planes = list(map(halve, planes))
        luma, *chroma = transformed(ycc_from_rgb(), planes) if coding.family == "rgb" else planes
        return {"luma": luma, "chroma": torch.cat(chroma or [torch.zeros_like(halve(luma))] * 2, 1)}

    @step(samples + taps(SOURCE, "matrix"), (*PICTURE, "matrix"), _name("unpack", coding))
    def unpack(given: Given) -> Outputs:
        return {**picture(given, False), "matrix": given(SOURCE, "matrix")}

    @step(samples, PICTURE, _name("shrink", coding))
    def shrink(given: Given) -> Outputs:
        return picture(given, True)

    margins = [name for pair in MARGINS[: len(coding.planes)] for name in pair]

    @step(taps(SHOWN, "luma chroma") + scaling + taps(SETTING, " ".join(margins)), coding.planes, _name("pack", coding))
    def pack(given: Given) -> Outputs:
        planes = [given(SHOWN, "luma"), *given(SHOWN, "chroma").chunk(2, 1)]
        planes = transformed(np.linalg.inv(ycc_from_rgb()), planes) if coding.family == "rgb" else planes
        return {name: _stored(coding, index, planes[index], given) for index, name in enumerate(coding.planes)}

    return [unpack, shrink, pack]


def _coded(coding: Coding, index: int, plane: Tensor, given: Given) -> Tensor:
    """From one plane's samples to the coding that the networks learned."""
    if coding.is_integer:
        zero, span = _scale(index, given)
        return (plane - zero) / span
    return (from_light if coding.is_linear(index) else compressed)(plane / given(SETTING, GAIN))


def _stored(coding: Coding, index: int, plane: Tensor, given: Given) -> Tensor:
    """The way back, which stops at the margins."""
    least, (below, above) = -0.5 if coding.is_chroma(index) else 0, (given(SETTING, name) for name in MARGINS[index])
    if not coding.is_integer:
        samples = (to_light if coding.is_linear(index) else expanded)(plane) * given(SETTING, GAIN)
        return samples.clamp(least - below, least + 1 + above)
    zero, span = _scale(index, given)
    return (plane.clamp(least - below, least + 1 + above) * span + zero).round()


def _scale(index: int, given: Given) -> tuple[Tensor, ...]:
    return given(SOURCE, "scales").chunk(6, 1)[2 * index : 2 * index + 2]


def _padded(planes: list[Tensor], multiple: int) -> list[Tensor]:
    """Each plane by its own share, so that subsampled ones stay in step."""
    height, width = size_of(planes[0])
    below, right = -height % multiple, -width % multiple
    if not (below or right):
        return planes
    shares = (size_of(plane) for plane in planes)
    margins = [(0, right * columns // width, 0, below * rows // height) for rows, columns in shares]
    return [F.pad(plane, margin, mode="replicate") for plane, margin in zip(planes, margins, strict=True)]
