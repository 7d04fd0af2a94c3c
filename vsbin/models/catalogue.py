"""Finds a model by name or path. torch is imported only when its network is needed."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from vsbin.errors import Refusal

if TYPE_CHECKING:
    from vsbin.models.interface import Network

WEIGHTS = Path(__file__).parent / "weights"
SHIPPED = ("default", "fast")
# Far above any network that vsbin runs.
LARGEST_CHECKPOINT = 1 << 30


@dataclass(frozen=True)
class Model:
    digest: str  # of the weights
    build: Callable[[], "Network"] = field(compare=False)  # a new network at each call; it may refuse


def find_model(name: str) -> Model:
    if name == "flow":
        return Model("flow", _flow_network)
    # pathlib's own functions raise on odd names.
    path = WEIGHTS / f"{name}.safetensors" if name in SHIPPED else Path(os.path.expanduser(name))  # noqa: PTH111
    if not os.path.isfile(path):  # noqa: PTH113
        names = ", ".join(f'"{known}"' for known in (*SHIPPED, "flow"))
        raise Refusal(f"model {name!r} is neither a file nor one of {names}")
    # One read, so that the digest is of the weights that run even while training replaces the file.
    stored = _read(path)
    return Model(hashlib.sha256(stored).hexdigest(), lambda: _parse(stored, path))


def _read(path: Path) -> bytes:
    try:
        if path.stat().st_size > LARGEST_CHECKPOINT:
            raise Refusal(f"the checkpoint {str(path)!r} is past the limit of 1 GiB")
        return path.read_bytes()
    except OSError as error:
        raise Refusal(f"the checkpoint {str(path)!r} cannot be read: {error.strerror}") from error


def _parse(stored: bytes, path: Path) -> "Network":
    from vsbin.models.checkpoint import parse_checkpoint

    return parse_checkpoint(stored, path)


def _flow_network() -> "Network":
    from vsbin.models.flow_only import FlowInterpolator

    return FlowInterpolator()
