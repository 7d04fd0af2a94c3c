"""Finds a model by name or path. A built-in model imports torch only when its network is needed."""

import copy
import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from vsbin.errors import Refusal
from vsbin.models.plans import Planner, flow_plan, guided_plan

if TYPE_CHECKING:
    from vsbin.models.network import Network

WEIGHTS = Path(__file__).parent / "weights"
SHIPPED = ("default", "fast")


@dataclass(frozen=True)
class Model:
    digest: str  # of the weights
    plan: Planner = field(compare=False)
    build: Callable[[], "Network"] = field(compare=False)  # a new network at each call


def find_model(name: str) -> Model:
    if name == "flow":
        return Model("flow", flow_plan, _flow_network)
    if name in SHIPPED:
        path = WEIGHTS / f"{name}.safetensors"
        return Model(_digest(path), guided_plan, lambda: _load(path))
    path = Path(os.path.expanduser(name))  # noqa: PTH111  (pathlib's own raise on odd names)
    if not os.path.isfile(path):  # noqa: PTH113
        names = ", ".join(f'"{known}"' for known in (*SHIPPED, "flow"))
        raise Refusal(f"model {name!r} is neither a file nor one of {names}")
    network = _load(path)
    return Model(_digest(path), network.plan, lambda: copy.deepcopy(network))


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _load(path: Path) -> "Network":
    from vsbin.models.checkpoint import load_checkpoint

    return load_checkpoint(path)


def _flow_network() -> "Network":
    from vsbin.models.flow_only import FlowInterpolator

    return FlowInterpolator()
