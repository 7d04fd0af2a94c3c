"""The steps of an exposure, and their place in a plan."""

from dataclasses import replace

from torch import Tensor

from vsbin.models.exposure.layers import Layers, motion_layers
from vsbin.models.exposure.light import LIGHT_PLANES, TRANSFERS, Transfer
from vsbin.models.exposure.smear import exposed
from vsbin.models.operators.gates import is_valid_pair
from vsbin.models.steps import Declared, Given, Outputs, step
from vsbin.stream.plan import PICTURE, SETTING, Branch, Plan, Tap, taps
from vsbin.stream.source import ALPHA, COLOUR, Channel, Coding

MOTION = Layers.reads() + taps(SETTING, "time span")


def exposing(plan: Plan, coding: Coding) -> Plan:
    """The model declares `velocities`, of a new frame, and `source_velocities`.

    The filter runs `piece` for each part of the exposure, and `together` to add it to the mean so far. It keeps that
    mean itself, and hands it in as `exposed`, to `together` and at last to `developed`. So the link from `exposed`
    only tells a back end its shapes.
    """
    links = {**plan.links, COLOUR.developed: f"develop_{coding.display}", ALPHA.developed: ALPHA.exposed}
    for channel, smear in [(COLOUR, f"smear_{coding.display}"), (ALPHA, "smear_alpha")][: 1 + bool(coding.alpha)]:
        links |= {channel.piece: smear, channel.exposed: channel.piece, channel.together: f"add_{channel.piece}"}
    velocities = Branch(Tap(SETTING, "time"), "velocities", "source_velocities")
    return replace(plan, links=links, branches={**plan.branches, "shown_velocities": velocities})


def exposure_steps() -> list[Declared]:
    colours = [each for display, transfer in TRANSFERS.items() for each in _colour_steps(display, transfer)]
    return [motion_layers, *colours, smear_alpha, _add_step(COLOUR, LIGHT_PLANES), _add_step(ALPHA, ("alpha",))]


def _motion(given: Given) -> tuple[Layers, Tensor, Tensor]:
    return Layers(*(given(*tap) for tap in Layers.reads())), given(SETTING, "time"), given(SETTING, "span")


def _colour_steps(display: str, transfer: Transfer) -> list[Declared]:
    pictures = [(COLOUR.shown, 0), (COLOUR.sharp, 0), (COLOUR.sharp, 1)]
    reads = tuple(tap for name, offset in pictures for tap in taps(name, "luma chroma", offset))

    @step(reads + MOTION, LIGHT_PLANES, f"smear_{display}")
    def smear(given: Given) -> Outputs:
        # Of the sources, only what the front layer hides is used.
        coded = (
            transfer.coded(given(name, "luma", offset), given(name, "chroma", offset), is_exact=name == COLOUR.shown)
            for name, offset in pictures
        )
        lights = zip(LIGHT_PLANES, zip(*coded, strict=True), strict=True)
        return {name: exposed(planes, *_motion(given), transfer.to_light) for name, planes in lights}

    @step(taps(COLOUR.exposed, " ".join(LIGHT_PLANES)), PICTURE, f"develop_{display}")
    def develop(given: Given) -> Outputs:
        return transfer.picture(*(given(COLOUR.exposed, name) for name in LIGHT_PLANES))

    return [smear, develop]


@step(reads=taps(ALPHA.shown, "alpha") + taps(ALPHA.sharp, "alpha", 0, 1) + MOTION, gives=("alpha",))
def smear_alpha(given: Given) -> Outputs:
    alphas = given(ALPHA.shown, "alpha"), given(ALPHA.sharp, "alpha"), given(ALPHA.sharp, "alpha", 1)
    # A matte that stands still has no blur, however the colour moves.
    return {"alpha": alphas[0].lerp(exposed(alphas, *_motion(given), lambda alpha: alpha), is_valid_pair(*alphas[1:]))}


def _add_step(channel: Channel, lights: tuple[str, ...]) -> Declared:
    reads = taps(channel.exposed, " ".join(lights)) + taps(channel.piece, " ".join(lights)) + taps(SETTING, "share")

    @step(reads, lights, f"add_{channel.piece}")
    def add(given: Given) -> Outputs:
        share = given(SETTING, "share")
        return {name: given(channel.exposed, name).lerp(given(channel.piece, name), share) for name in lights}

    return add
