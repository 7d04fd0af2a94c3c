"""Alpha takes its colour's blur kernel, warps and masks. models/alpha.py has the guide that those are found on.

colour_middle      level 1's middle frame is the guide's, and level 2 needs the colour's: (1, H/2, W/2)
alpha_deblur       alpha and the kernel -> sharp alpha (1, H, W)
alpha_upsampling   the same at the frame's own size
sharp_guide        sharp luma and alpha -> the luma that level 3 reads (1, H, W)
residual_shares    level 3's residual is the guide's; this gives the colour's and the alpha's (1, H, W)
alpha_synthesis    two sharp alphas and level 3's blend -> the new one, at the frame's own size
"""

from dataclasses import replace

import torch
from torch import Tensor

from vsbin.colour import guide_of
from vsbin.models.alpha import ALPHA_FRAME, GUIDE, SMALL_ALPHA, unless_still
from vsbin.models.guided.level2.kernel import Kernel
from vsbin.models.guided.level3.blend import Blend
from vsbin.models.guided.level3.pair import Pair
from vsbin.models.guided.output.fallback import fallback_mask
from vsbin.models.guided.output.synthesis import BLEND
from vsbin.models.operators.gates import ramp, residual_gate
from vsbin.models.operators.sampling import broadly, enlarged, halve, resize, sample_along, size_of
from vsbin.models.steps import Given, Outputs, step
from vsbin.stream.plan import SETTING, SMALL, Plan, taps
from vsbin.stream.source import ALPHA

# Of the deconvolution: its steps, and the share of each that the next repeats.
STEPS, MOMENTUM = 5, 0.4
# Alpha is held this far from 0 and 1 meanwhile, so that it has a logit.
NEARLY = 1e-3
# A smaller residual only touches up the colour, and would be noise in a flat alpha.
SLIGHT_RESIDUAL = 0.04


def with_alpha(plan: Plan) -> Plan:
    """Level 2 reads the colour, as do the noise and linear-light estimators that serve it.

    The guide is read by the flow, the shutter's steps, level 1, and level 3 with its stillness and overlay steps.
    """
    level_2 = plan.upstream(plan.at_source) - plan.upstream("intermediate_flow") - plan.upstream("shutter")
    guided = (plan.upstream("flow_and_mask") | plan.upstream(plan.at_source)) - level_2
    plan = plan.rerouted(guided, "luma", {SMALL: GUIDE, "small_sharp": "sharp_guide"})
    plan = plan.rerouted(level_2, "middle", {"intermediate_flow": "colour_middle"})
    plan = plan.rerouted({"synthesis"}, "luma_residual", {"flow_and_mask": "residual_shares"})
    links, branches = {**plan.links, ALPHA.new: "alpha_synthesis"}, dict(plan.branches)
    # Alpha is deblurred wherever the colour is.
    for colour, alpha, deblurred, source in [
        ("small_sharp", "small_sharp_alpha", "alpha_deblur", SMALL_ALPHA),
        ("sharp", ALPHA.sharp, "alpha_upsampling" if plan.halvings else "alpha_deblur", ALPHA_FRAME),
    ]:
        branches[alpha] = branches[colour]._replace(then=deblurred, otherwise=source)
        links |= {alpha: source} if colour in links else {}
    return replace(plan, links=links, branches=branches)


@step(reads=taps(SMALL, "luma", 0, 1) + taps("intermediate_flow", "flow"), gives=("middle",))
def colour_middle(given: Given) -> Outputs:
    """An even mix, since level 1 does not hand its mask on."""
    flow, (early, late) = given("intermediate_flow", "flow"), map(halve, Pair.read(given, SMALL, "luma"))
    return {"middle": sample_along(early, flow, [-0.5]).lerp(sample_along(late, flow, [0.5]), 0.5)}


@step(
    reads=taps(SMALL_ALPHA, "alpha", -1, 0, 1) + taps("fine_deblur", "path bend") + taps(SETTING, "deblur"),
    gives=("alpha",),
)
def alpha_deblur(given: Given) -> Outputs:
    """Richardson-Lucy deconvolution, on logits. Alpha then stays from 0 to 1, and a hard edge does not ring."""
    previous, source, following = (given(SMALL_ALPHA, "alpha", offset) for offset in (-1, 0, 1))
    kernel = Kernel(given("fine_deblur", "path"), given("fine_deblur", "bend")).resized(size_of(source))
    sharp = blurry = source.clamp(NEARLY, 1 - NEARLY)
    logit = wanted = _logit(blurry)
    change = torch.zeros_like(logit)
    for _ in range(STEPS):
        change = MOMENTUM * change + kernel.blur(wanted - _logit(kernel.blur(sharp)))
        logit = (logit + change).clamp(-8, 8)
        sharp = torch.sigmoid(logit)
    shorter = kernel.shortened(1 - given(SETTING, "deblur"))
    # A matte that stands still has no blur, however the colour moves.
    is_moving = residual_gate(broadly(torch.maximum((previous - source).abs(), (following - source).abs())), 1e-3)
    # What was opaque or clear for the whole exposure is so at its middle too.
    is_mixed = ramp(torch.minimum(source, 1 - source), 0, 0.02)
    return {"alpha": source + is_moving * is_mixed * (shorter.blur(sharp) - blurry)}


def _logit(share: Tensor) -> Tensor:
    return torch.log(share / (1 - share))


@step(reads=(taps(name, "alpha")[0] for name in (ALPHA_FRAME, SMALL_ALPHA, "alpha_deblur")), gives=("alpha",))
def alpha_upsampling(given: Given) -> Outputs:
    source, correction = given(ALPHA_FRAME, "alpha"), given("alpha_deblur", "alpha") - given(SMALL_ALPHA, "alpha")
    return {"alpha": source + enlarged(correction, size_of(source))}


@step(reads=taps("small_sharp", "luma") + taps("small_sharp_alpha", "alpha"), gives=("luma",))
def sharp_guide(given: Given) -> Outputs:
    return {"luma": guide_of(given("small_sharp", "luma"), given("small_sharp_alpha", "alpha").clamp(0, 1))}


PICTURES = {"sharp_guide": "luma", "small_sharp": "luma", "small_sharp_alpha": "alpha"}


@step(
    reads=[tap for name, output in PICTURES.items() for tap in taps(name, output, 0, 1)]
    + list(taps("flow_and_mask", "luma_residual")),
    gives=("luma_residual", "alpha_residual"),
)
def residual_shares(given: Given) -> Outputs:
    """Each takes as much of it as it has of the guide's change nearby, so that a flat colour stays flat."""
    guide, luma, alpha = (Pair.read(given, name, output).gap for name, output in PICTURES.items())
    residual = given("flow_and_mask", "luma_residual")
    moments = broadly(halve(halve(torch.cat([guide, luma, alpha], 1) * guide)))
    energy, of_luma, of_alpha = resize(moments, size_of(residual)).chunk(3, 1)
    bold = residual - residual.clamp(-SLIGHT_RESIDUAL, SLIGHT_RESIDUAL)
    return {
        "luma_residual": residual * ((of_luma + 1e-7) / (energy + 1e-7)).clamp(0, 1),
        "alpha_residual": bold * (of_alpha / (energy + 1e-5)).clamp(0, 4),
    }


@step(
    reads=taps(ALPHA.sharp, "alpha", 0, 1)
    + BLEND
    + taps("residual_shares", "alpha_residual")
    + taps("small_sharp", "luma", 0, 1)
    + taps("flow", "flows")
    + taps(SETTING, "time"),
    gives=("alpha",),
)
def alpha_synthesis(given: Given) -> Outputs:
    blend = Blend(*(given(*tap) for tap in BLEND))._replace(luma_residual=given("residual_shares", "alpha_residual"))
    alphas, time = Pair.read(given, ALPHA.sharp, "alpha"), given(SETTING, "time")
    moved, warped = blend.apply(alphas)
    alpha = unless_still(moved, alphas, warped, time)
    return {"alpha": alpha.lerp(alphas.nearer(time), resize(_lost(given, blend), size_of(alpha)))}


def _lost(given: Given, blend: Blend) -> Tensor:
    """Where the colour gives way to the nearer frame. The mask is broad, so the working size gives nearly the same."""
    lumas = Pair.read(given, "small_sharp", "luma")
    warped = lumas.warped(blend.flows.resized_flows(size_of(lumas.early)))
    return fallback_mask(lumas.gap, warped.gap, given("flow", "flows"), blend.layered)


STEPS_FOR_ALPHA = [colour_middle, alpha_deblur, alpha_upsampling, sharp_guide, residual_shares, alpha_synthesis]
