"""Reads and writes checkpoints. Reading one never runs its code."""

import io
import json
import warnings
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from vsbin.errors import Refusal
from vsbin.files import written_whole
from vsbin.models.guided.network import GuidedBIN
from vsbin.models.network import Network
from vsbin.models.paper.network import PaperBIN
from vsbin.models.paper.released import translate

# Format 2 added options to the guided architecture. Their defaults are the network of format 1.
FORMAT_VERSION = 2
ARCHITECTURES: dict[str, type[Network]] = {"guided": GuidedBIN, "paper": PaperBIN}
# No count of layers is greater, so a damaged header cannot ask for a network that takes hours to lay out.
MOST_LAYERS = 64

Weights = dict[str, Tensor]


def save_checkpoint(network: Network, path: Path) -> None:
    architecture = next(name for name, kind in ARCHITECTURES.items() if type(network) is kind)
    metadata = {
        "vsbin_format": str(FORMAT_VERSION),
        "architecture": architecture,
        "options": json.dumps(network.options),
    }
    weights = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    with written_whole(path) as draft:
        draft.write_bytes(save(weights, metadata))


def load_checkpoint(path: Path) -> Network:
    return parse_checkpoint(path.read_bytes(), path)


def parse_checkpoint(stored: bytes, path: Path) -> Network:
    """`path` only names the file in a refusal."""
    # safetensors starts with the length of its header, and then the header's opening brace.
    is_safetensors = stored[8:9] == b"{"
    try:
        return _assemble(*(_read_ours(stored) if is_safetensors else _read_released(stored)))
    except Refusal as error:
        raise Refusal(f"the checkpoint {str(path)!r} {error}") from error


def _read_ours(stored: bytes) -> tuple[type[Network], dict[str, Any], Weights]:
    try:
        weights = load(stored)
    except SafetensorError as error:
        raise Refusal("is cut short or damaged") from error
    # The library gives the metadata only of a file that it opens itself.
    metadata = json.loads(stored[8 : 8 + int.from_bytes(stored[:8], "little")]).get("__metadata__") or {}
    if "vsbin_format" not in metadata:
        raise Refusal("is of another network: vsbin did not write it")
    try:
        if (version := int(metadata["vsbin_format"])) > FORMAT_VERSION:
            raise Refusal(f"has format {version}, which is newer than this release reads; upgrade vsbin")
        kind, options = ARCHITECTURES[metadata["architecture"]], dict(json.loads(metadata["options"]))
    except (KeyError, TypeError, ValueError) as error:
        raise Refusal("is of another network: its metadata names no architecture that this release has") from error
    _check_finite(weights)
    return kind, options, weights


def _read_released(stored: bytes) -> tuple[type[Network], dict[str, Any], Weights]:
    try:
        with warnings.catch_warnings(action="ignore"):
            released = torch.load(io.BytesIO(stored), map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged pickle can raise anything
        raise Refusal("is cut short, damaged, or holds more than plain weights") from error
    if not isinstance(released, dict) or not all(isinstance(value, Tensor) for value in released.values()):
        raise Refusal("is of another network: it is not a state dict")
    _check_finite(released)
    try:
        return PaperBIN, *translate(released)
    except (KeyError, TypeError) as error:
        raise Refusal("is of another network: it lacks BIN's backbone") from error
    except ValueError as error:
        raise Refusal(f"is of another network: {error}") from error


def _check_finite(weights: Weights) -> None:
    for name, tensor in weights.items():
        if not tensor.isfinite().all():
            raise Refusal(f"holds NaN or infinity in {name!r}")


def _assemble(kind: type[Network], options: dict[str, Any], weights: Weights) -> Network:
    try:
        if any(options.get(count, 0) > MOST_LAYERS for count in ("blocks", "depth", "refinements", "polishes")):
            raise ValueError("too many layers")
        with torch.device("meta"):
            network = kind(**options)
        network.load_state_dict({name: tensor.float() for name, tensor in weights.items()}, assign=True)
    except (IndexError, RuntimeError, TypeError, ValueError) as error:
        raise Refusal("is of another network: its weights do not fit its architecture") from error
    return network
