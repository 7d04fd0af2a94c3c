"""Starts a network from the weights of another, so that it begins by doing about the same."""

from itertools import groupby

from vsbin.errors import Refusal
from vsbin.models.guided.level2.coarse_block import CoarseBlock
from vsbin.models.guided.level2.fine_block import FineBlock
from vsbin.models.guided.level2.neighbours import DATA_TERM_CANDIDATES
from vsbin.models.guided.network import GuidedBIN
from vsbin.models.interface import Network
from vsbin.models.migration import Weights, widened, with_candidates

# The sizes that tell one preset from another. Every other part may be new, or of another size.
OF_A_PRESET = ("coarse_motion", "flow_widths", "deblur_widths", "mask_widths")


def inherit(network: GuidedBIN, parent: Network) -> None:
    """A part that the parent lacks, or has at another size, keeps its first weights."""
    if any(parent.options.get(name) != network.options[name] for name in OF_A_PRESET):
        raise Refusal("the checkpoint to start from is not of this preset")
    own, theirs = network.state_dict(), parent.state_dict()
    if network.config.neighbour_term and not parent.options["neighbour_term"]:
        theirs = _with_neighbour_term(network, theirs)
    theirs = widened(theirs, {name: weight.shape for name, weight in own.items()})
    for _, names in groupby(own, _part):
        part = list(names)
        if all(name in theirs and theirs[name].shape == own[name].shape for name in part):
            network.load_state_dict({name: theirs[name] for name in part}, strict=False)


def _part(name: str) -> str:
    return name.partition(".net.")[0] if ".net." in name else name.partition(".")[0]


def _with_neighbour_term(network: GuidedBIN, weights: Weights) -> Weights:
    """Its candidates stand last in a coarse block, and before the last in a fine one."""
    for name, block in network.fine_deblur.named_modules(prefix="fine_deblur"):
        if isinstance(block, CoarseBlock | FineBlock) and ".chroma." not in name:
            after = block.candidates - DATA_TERM_CANDIDATES - isinstance(block, FineBlock)
            weights = with_candidates(weights, f"{name}.", after=after, count=DATA_TERM_CANDIDATES)
    return weights
