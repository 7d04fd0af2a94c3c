"""Reads and writes checkpoints. Reading one never runs its code."""

import inspect
import io
import json
import warnings
from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from vsbin.errors import Refusal
from vsbin.files import written_whole
from vsbin.models.guided.config import DEFAULT, Config
from vsbin.models.guided.network import GuidedBIN
from vsbin.models.interface import Network
from vsbin.models.migration import OLD_OPTIONS, Weights, migrated
from vsbin.models.paper.network import PaperBIN
from vsbin.models.paper.released import translate

FORMAT_VERSION = 3
ARCHITECTURES: dict[str, type[Network]] = {"guided": GuidedBIN, "paper": PaperBIN}
PAPER_OPTIONS = {name: parameter.default for name, parameter in inspect.signature(PaperBIN).parameters.items()}
# No count of layers is greater, so a damaged header cannot ask for a network that takes hours to lay out.
MOST_LAYERS = 64
COUNTS = (
    "blocks",
    "depth",
    "refinements",
    "polishes",
    "coarse_blocks",
    "fine_blocks",
    "chroma_blocks",
    "fusion_blocks",
    "fusion_radius",
)
WIDEST = 4096

UNFIT = "is of another network: its weights do not fit its architecture"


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
        return _read_ours(stored) if is_safetensors else _read_released(stored)
    except Refusal as error:
        raise Refusal(f"the checkpoint {str(path)!r} {error}") from error


def _read_ours(stored: bytes) -> Network:
    try:
        weights = _in_fp32(load(stored))
    except (SafetensorError, KeyError) as error:
        raise Refusal("is cut short or damaged") from error
    # The library gives the metadata only of a file that it opens itself.
    metadata = json.loads(stored[8 : 8 + int.from_bytes(stored[:8], "little")]).get("__metadata__") or {}
    if "vsbin_format" not in metadata:
        raise Refusal("is of another network: vsbin did not write it")
    try:
        if (version := int(metadata["vsbin_format"])) > FORMAT_VERSION:
            raise Refusal(f"has format {version}, which is newer than this release reads; upgrade vsbin")
        kind, options = ARCHITECTURES[metadata["architecture"]], dict(json.loads(metadata["options"]))
    except (KeyError, RecursionError, TypeError, ValueError) as error:
        raise Refusal("is of another network: its metadata names no architecture that this release has") from error

    if kind is PaperBIN:
        return _assemble(partial(PaperBIN, **_checked(options, PAPER_OPTIONS)), weights)
    try:
        if version < 3:
            config, weights = migrated({**OLD_OPTIONS, **_checked(options, OLD_OPTIONS)}, weights)
        else:
            config = Config(**_checked(options, asdict(DEFAULT)))
    except (IndexError, RuntimeError, TypeError, ValueError) as error:
        raise Refusal(UNFIT) from error
    return _assemble(partial(GuidedBIN, config), weights)


def _read_released(stored: bytes) -> Network:
    try:
        with warnings.catch_warnings(action="ignore"):
            released = torch.load(io.BytesIO(stored), map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged pickle can raise anything
        raise Refusal("is cut short, damaged, or holds more than plain weights") from error
    if not isinstance(released, dict) or not all(isinstance(value, Tensor) for value in released.values()):
        raise Refusal("is of another network: it is not a state dict")
    try:
        options, weights = translate(_in_fp32(released))
    except (KeyError, TypeError) as error:
        raise Refusal("is of another network: it lacks BIN's backbone") from error
    except ValueError as error:
        raise Refusal(f"is of another network: {error}") from error
    return _assemble(partial(PaperBIN, **_checked(options, PAPER_OPTIONS)), weights)


def _in_fp32(stored: Weights) -> Weights:
    weights = {}
    for name, tensor in stored.items():
        if not tensor.is_floating_point():
            raise Refusal(f"is of another network: {name!r} holds no floats")
        weights[name] = tensor.float()
        if not weights[name].isfinite().all():
            raise Refusal(f"holds NaN, infinity or a number too large for fp32 in {name!r}")
    return weights


def _checked(options: Mapping[str, Any], example: Mapping[str, Any]) -> dict[str, Any]:
    """Each option must be of the same type as the example's."""

    def fits(value: object, like: object, most: int) -> bool:
        if isinstance(like, tuple):
            return isinstance(value, list) and len(value) <= MOST_LAYERS and all(fits(v, 0, most) for v in value)
        return type(value) is type(like) and (not isinstance(value, int) or 0 <= value <= most)

    for name, value in options.items():
        if name not in example or not fits(value, example[name], MOST_LAYERS if name in COUNTS else WIDEST):
            raise Refusal(f"is of another network: its option {name!r:.40} is unknown, or of the wrong type or size")
    return {name: tuple(value) if isinstance(value, list) else value for name, value in options.items()}


def _assemble(build: Callable[[], Network], weights: Weights) -> Network:
    try:
        with torch.device("meta"), warnings.catch_warnings(action="ignore"):
            network = build()
        network.load_state_dict(weights, assign=True)
    except (IndexError, RuntimeError, TypeError, ValueError) as error:
        raise Refusal(UNFIT) from error
    return network
