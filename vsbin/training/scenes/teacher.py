"""RAFT-small (Teed and Deng, 2020), which labels real video with flow. It only teaches: no weight of it is shipped."""

from functools import cache
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from vsbin.errors import Refusal

UPDATES = 10


def taught_flows(weights: Path | None, frames: Tensor) -> Tensor:
    """Between two RGB frames: forward, then backward."""
    both = frames * 2 - 1
    return teacher(weights)(both, both.flip(0), UPDATES)[-1]


@cache
def teacher(weights: Path | None) -> nn.Module:
    """With no file, torchvision downloads its own weights."""
    from torchvision.models.optical_flow import raft_small

    network = raft_small(weights=None if weights else "DEFAULT", progress=False)
    if weights:
        try:
            network.load_state_dict(load_file(weights))
        except (RuntimeError, SafetensorError) as error:
            raise Refusal(f"{weights} is not a safetensors file of torchvision's raft_small") from error
    return network.eval()
