"""The steps between a frame's own planes and the luma and chroma that models take. They have no weights.

    unpack   planes (1, h, w) each -> luma (1, H', W') and chroma (2, H' / s, W' / s), padded right and below
    shrink   the same -> luma and chroma at the working size
    pack     a model's luma and chroma -> planes, still padded, as the numbers that the frame will hold

Integer YUV is only scaled, and chroma keeps its own size, so a sample that a model leaves alone comes back as it was.
Alpha has the same three steps, and runs from 0 to 1.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from vsbin.colour import ycc_from_rgb
from vsbin.models.alpha import ALPHA_FRAME, SMALL_ALPHA
from vsbin.models.operators.sampling import halve, size_of
from vsbin.models.operators.transfer import compressed, expanded, from_light, to_light, transformed
from vsbin.models.steps import Declared, Given, Outputs, step
from vsbin.stream.plan import FRAME, PICTURE, SETTING, SMALL, Branch, Plan, Tap, taps
from vsbin.stream.source import ALPHA, COLOUR, FAMILIES, GAIN, LIGHTS, MARGINS, PLANES, SOURCE, Coding

# Tells how a frame with this shorter side is padded and halved.
type PlanForSide = Callable[[int], Plan]


def converting(plan: Plan, coding: Coding) -> Plan:
    """The same plan, from a frame's own planes and back to them."""
    kind, is_new = f"{coding.family}_{coding.light}", Tap(SETTING, "time")
    links = {FRAME: f"unpack_{kind}", SMALL: f"shrink_{kind}", COLOUR.output: f"pack_{kind}"}
    links |= {COLOUR.sharp: plan.at_source, COLOUR.new: plan.between}
    if coding.alpha:
        kind = f"alpha_{coding.alpha}"
        links |= {ALPHA_FRAME: f"unpack_{kind}", ALPHA.output: f"pack_{kind}"}
        links |= {SMALL_ALPHA: f"shrink_{kind}" if plan.halvings else ALPHA_FRAME}
    shown = {channel.shown: Branch(is_new, channel.new, channel.sharp) for channel in (COLOUR, ALPHA)}
    return replace(plan, links=links | dict(plan.links), branches=shown | dict(plan.branches))


def conversion_steps(plan_for_side: PlanForSide) -> list[Declared]:
    colours = [_colour_steps(Coding(*coding), plan_for_side) for coding in product(FAMILIES, LIGHTS)]
    alphas = [_alpha_steps(kind, plan_for_side) for kind in ("integer", "float")]
    return [declared for steps in colours + alphas for declared in steps]


def _colour_steps(coding: Coding, plan_for_side: PlanForSide) -> list[Declared]:
    kind = f"{coding.family}_{coding.light}"
    scaling = taps(SOURCE, "scales") if coding.is_integer else taps(SETTING, GAIN)
    samples = taps(SOURCE, " ".join(coding.planes)) + scaling
    margins = taps(SETTING, " ".join(margin for plane in coding.planes for margin in MARGINS[plane]))

    def coded(given: Given, name: str, plane: Tensor) -> Tensor:
        if coding.is_integer:
            return _scaled(given, name, plane)
        return (from_light if coding.is_linear(name) else compressed)(plane / given(SETTING, GAIN))

    def picture(given: Given, is_small: bool) -> Outputs:
        planes = _sized(given, coding.planes, coded, plan_for_side, is_small)
        luma, *chroma = transformed(ycc_from_rgb(), planes) if coding.family == "rgb" else planes
        return {"luma": luma, "chroma": torch.cat(chroma or [torch.zeros_like(halve(luma))] * 2, 1)}

    @step(samples + taps(SOURCE, "matrix"), (*PICTURE, "matrix"), f"unpack_{kind}")
    def unpack(given: Given) -> Outputs:
        return {**picture(given, False), "matrix": given(SOURCE, "matrix")}

    @step(samples, PICTURE, f"shrink_{kind}")
    def shrink(given: Given) -> Outputs:
        return picture(given, True)

    @step(taps(COLOUR.shown, "luma chroma") + scaling + margins, coding.planes, f"pack_{kind}")
    def pack(given: Given) -> Outputs:
        planes = [given(COLOUR.shown, "luma"), *given(COLOUR.shown, "chroma").chunk(2, 1)]
        planes = transformed(np.linalg.inv(ycc_from_rgb()), planes) if coding.family == "rgb" else planes
        packed = {}
        for name, plane in zip(coding.planes, planes, strict=False):
            if not coding.is_integer:
                plane = (to_light if coding.is_linear(name) else expanded)(plane) * given(SETTING, GAIN)
            plane = _within_margins(given, name, plane, -0.5 if coding.is_chroma(name) else 0)
            packed[name] = _quantised(given, name, plane) if coding.is_integer else plane
        return packed

    return [unpack, shrink, pack]


def _alpha_steps(kind: str, plan_for_side: PlanForSide) -> list[Declared]:
    def sized(is_small: bool) -> Callable[[Given], Outputs]:
        return lambda given: {"alpha": _sized(given, ("alpha",), _scaled, plan_for_side, is_small)[0]}

    reads = taps(ALPHA.shown, "alpha") + taps(SOURCE, "scales") + taps(SETTING, " ".join(MARGINS["alpha"]))

    @step(reads, ("alpha",), f"pack_alpha_{kind}")
    def pack(given: Given) -> Outputs:
        alpha = _within_margins(given, "alpha", given(ALPHA.shown, "alpha"), 0)
        return {"alpha": _quantised(given, "alpha", alpha) if kind == "integer" else alpha}

    samples = taps(SOURCE, "alpha scales")
    unpack, shrink = (step(samples, ("alpha",), f"{name}_alpha_{kind}") for name in ("unpack", "shrink"))
    return [unpack(sized(False)), shrink(sized(True)), pack]


def _sized(
    given: Given,
    names: tuple[str, ...],
    coded: Callable[[Given, str, Tensor], Tensor],
    plan_for_side: PlanForSide,
    is_small: bool,
) -> list[Tensor]:
    """Coded and padded, each plane by its own share so that subsampled ones stay in step. Then perhaps halved."""
    height, width = size_of(given(SOURCE, names[0]))
    plan, planes = plan_for_side(min(height, width)), []
    below, right = (-side % (plan.size_multiple << plan.halvings) for side in (height, width))
    for name in names:
        rows, columns = size_of(plane := given(SOURCE, name))
        if below or right:
            plane = F.pad(plane, (0, right * columns // width, 0, below * rows // height), mode="replicate")
        plane = coded(given, name, plane)
        for _ in range(plan.halvings if is_small else 0):
            plane = halve(plane)
        planes.append(plane)
    return planes


def _zero_and_span(given: Given, name: str) -> tuple[Tensor, ...]:
    return given(SOURCE, "scales").split(2, 1)[PLANES.index(name)].chunk(2, 1)


def _scaled(given: Given, name: str, samples: Tensor) -> Tensor:
    zero, span = _zero_and_span(given, name)
    return (samples - zero) / span


def _quantised(given: Given, name: str, plane: Tensor) -> Tensor:
    zero, span = _zero_and_span(given, name)
    return (plane * span + zero).round()


def _within_margins(given: Given, name: str, plane: Tensor, least: float) -> Tensor:
    below, above = (given(SETTING, margin) for margin in MARGINS[name])
    return plane.clamp(least - below, least + 1 + above)
