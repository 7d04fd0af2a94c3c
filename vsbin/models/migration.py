"""Brings the guided network of checkpoint formats 1 and 2 to today's. Every stored weight is kept.

Parts were renamed, and U-Nets have since gained inputs and outputs. Those get weights of zero, and so change nothing.
"""

import re
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from vsbin.models.guided.config import WORKING_SIDE, Config
from vsbin.models.guided.level3.refinement import Refinement
from vsbin.models.guided.network import GuidedBIN

type Weights = dict[str, Tensor]

# The options of those formats, and what a file means by leaving one out.
OLD_OPTIONS: Mapping[str, Any] = {
    "motion_widths": (32, 48, 64),
    "deblur_widths": (48, 64, 96),
    "middle_widths": (32, 64, 96),
    "refinements": 2,
    "polishes": 2,
    "coarse_motion": False,
    "state_width": 16,
    "witnesses": False,  # the neighbours' data term
    "mend_widths": (),  # of level 3's refinement, if it has one
    "strays": False,  # the second layer's candidates
    "shortest_trusted": 3,  # in eighths of a frame
    "camera": False,
    "colour_polish": False,
    "pace": False,  # acceleration from the kernels. It only added channels, which `widened` sees from the shapes
}
# The refinement's candidates without the second layer, and with it.
OLD_CANDIDATES = (3, 14)
RENAMED = {
    "shutter.voter": "shutter.decoder",
    "shutter.judge": "shutter.classifier",
    "glow": "linear_light",
    "damage": "noise",
    "motion": "intermediate_flow",
    "deblur.velocity": "coarse_deblur.kernel",
    "deblur.opener": "coarse_deblur.block",
    "deblur.summariser": "coarse_deblur.summary",
    "deblur.refiner.memory": "fine_deblur.recurrence.memory",
    "deblur.refiner.passes": "fine_deblur.recurrence.blocks",
    "deblur.polishers": "fine_deblur.blocks",
    "deblur.colourist": "fine_deblur.chroma",
    "deblur.colour_polisher.polisher": "fine_deblur.chroma.blocks.0",
    "middle.mender": "flow_and_mask.refinement",
    "middle": "flow_and_mask",
}
REFINEMENT = "flow_and_mask.refinement."
# The weights of a U-Net that have a channel for each input or output, and their axis of channels.
EDGES = {"stem.weight": 1, "carry.weight": 1, "answer.head.weight": 0, "answer.head.bias": 0}


def migrated(options: Mapping[str, Any], stored: Weights) -> tuple[Config, Weights]:
    """`options` has all of OLD_OPTIONS."""
    config = Config(
        halved_above=WORKING_SIDE,
        matcher_width=0,
        shutter_width=options["state_width"],
        conditioning=options["camera"],
        coarse_motion=options["coarse_motion"],
        flow_widths=options["motion_widths"],
        deblur_widths=options["deblur_widths"],
        coarse_blocks=options["refinements"],
        fine_blocks=options["polishes"],
        chroma_blocks=int(options["colour_polish"] and options["witnesses"]),
        neighbour_term=options["witnesses"],
        bicubic_neighbours=options["witnesses"],
        fusion_radius=0,
        fusion_width=0,
        fusion_blocks=0,
        mask_widths=options["middle_widths"],
        refinement_widths=options["mend_widths"] or (8,),
    )
    with torch.device("meta"):
        shapes = {name: weight.shape for name, weight in GuidedBIN(config).state_dict().items()}
    weights = {_renamed(name): weight for name, weight in stored.items()}
    if not options["witnesses"]:
        # The later neighbour's estimate and the excess of linear light came to stand after 18 candidates.
        weights = with_candidates(weights, "fine_deblur.recurrence.blocks.", after=18, count=2)
    had = OLD_CANDIDATES[options["strays"]]
    weights = with_candidates(weights, REFINEMENT, after=had, count=Refinement.CANDIDATES - had)
    if not options["mend_widths"]:
        weights |= _idle_refinement(shapes)
    # Classes below this one counted as sharp.
    at_least = torch.ones(shapes["shutter.at_least"]).triu(1)
    at_least[:, : options["shortest_trusted"]] = 0
    return config, widened(weights | {"shutter.at_least": at_least}, shapes)


def widened(weights: Weights, shapes: Mapping[str, torch.Size]) -> Weights:
    """With zeros for the inputs and outputs that a U-Net has after those that these weights know."""

    def wide(name: str, weight: Tensor) -> Tensor:
        if (axis := _channel_axis(name)) is None or name not in shapes:
            return weight
        return _with_zeros(weight, axis, weight.shape[axis], max(shapes[name][axis] - weight.shape[axis], 0))

    return {name: wide(name, weight) for name, weight in weights.items()}


def _renamed(name: str) -> str:
    return re.sub(rf"^({'|'.join(map(re.escape, RENAMED))})(?=\.)", lambda old: RENAMED[old[0]], name)


def _channel_axis(name: str) -> int | None:
    return EDGES.get(name.partition(".net.")[2])


def with_candidates(weights: Weights, part: str, *, after: int, count: int) -> Weights:
    """A U-Net lists its candidates first among its inputs, and their weights first among its outputs."""
    axes = {name: _channel_axis(name) for name in weights if name.startswith(part) and ".carry." not in name}
    return weights | {
        name: _with_zeros(weights[name], axis, after, count) for name, axis in axes.items() if axis is not None
    }


def _with_zeros(weight: Tensor, axis: int, place: int, count: int) -> Tensor:
    before, after = weight.tensor_split([place], axis)
    return torch.cat([before, weight.new_zeros(*weight.shape[:axis], count, *weight.shape[axis + 1 :]), after], axis)


def _idle_refinement(shapes: Mapping[str, torch.Size]) -> Weights:
    """Weights with which its U-Net corrects nothing. The parts that have no weights still act."""
    weights = {name: torch.zeros(shape) for name, shape in shapes.items() if name.startswith(REFINEMENT)}
    *_, stillness, _ = weights[f"{REFINEMENT}net.answer.head.bias"].split(Refinement.OUTPUTS)
    # No pixel is held still, and no frame is avoided.
    stillness.copy_(torch.tensor([-4, -1 / 8]))
    return weights
