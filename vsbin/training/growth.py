"""Starts a network from the weights of one with fewer candidates, so that it begins by doing about the same."""

import torch
from torch import Tensor

from vsbin.errors import Refusal
from vsbin.models.guided.network import GuidedBIN
from vsbin.models.network import Network

MAY_BE_NEW = ("shutter.", "middle.mender.", "glow.", "damage.", "deblur.polishers.", "deblur.colour_polisher.")


def inherit(network: GuidedBIN, parent: Network) -> None:
    layers = {name: getattr(module, "candidates", None) for name, module in network.named_modules()}
    inherited, own = parent.state_dict(), network.state_dict()
    if parent.options.get("state_width") != network.options["state_width"]:
        # The estimator learns in minutes, so one of another size starts afresh.
        inherited = {name: weight for name, weight in inherited.items() if not name.startswith("shutter.")}
    try:
        for name, weight in inherited.items():
            owner = name.partition(".net.")[0]
            if not name.endswith(("stem.weight", "carry.weight", "answer.head.weight", "answer.head.bias")):
                continue
            axis = int(".answer." not in name)
            if ".carry." not in name and (count := layers.get(owner)):
                # A pass lists its candidates first, so the new ones go before whatever follows them.
                had = parent.get_submodule(owner).candidates
                assert isinstance(had, int)
                weight = _with_gap(weight, axis, had, count - had)
            inherited[name] = _with_gap(weight, axis, weight.shape[axis], own[name].shape[axis] - weight.shape[axis])
        missing = own.keys() - inherited.keys()
        network.load_state_dict(inherited | {name: own[name] for name in missing if name.startswith(MAY_BE_NEW)})
    except (KeyError, RuntimeError) as error:
        raise Refusal("the checkpoint to start from is not of this preset") from error


def _with_gap(weight: Tensor, axis: int, place: int, count: int) -> Tensor:
    before, after = weight.tensor_split([place], axis)
    return torch.cat([before, weight.new_zeros(*weight.shape[:axis], count, *weight.shape[axis + 1 :]), after], axis)
