"""Reads the state dict that the BIN authors publish, which is a wider and deeper BIN4."""

import re
from collections.abc import Mapping

import torch
from torch import Tensor

CELLS = {
    "clstm_4_prime": "2_0",
    "clstm_6_prime": "2_1",
    "clstm_8_prime": "2_2",
    "clstm_5_prime_prime": "3_0",
    "clstm_7_prime_prime": "3_1",
    "clstm_6_prime_prime_prime": "4_0",
}
LAYERS = {
    r"SFENet1": "stem",
    r"SFENet2": "entry",
    r"RDBs\.(\d+)\.convs\.(\d+)\.conv\.0": r"blocks.\1.layers.\2",
    r"RDBs\.(\d+)\.LFF": r"blocks.\1.fuse",
    r"GFF\.0": "gather",
    r"GFF\.1": "fuse",
    r"UPNet\.0": "widen",
    r"UPNet\.2": "head",
}


def translate(released: Mapping[str, Tensor]) -> tuple[dict[str, int], dict[str, Tensor]]:
    """The options and weights of the same network as a `PaperBIN`."""
    weights: dict[str, Tensor] = {}
    for key, tensor in released.items():
        # All backbones of a level are one, listed again under each alias.
        kept = weights.setdefault(_our_name(key), tensor)
        if kept.shape != tensor.shape or not torch.equal(kept, tensor):
            raise ValueError(f"{key!r} differs from the other backbones of its level")

    def count(pattern: str) -> int:
        return sum(re.fullmatch(pattern, name) is not None for name in weights)

    growth, features = weights["backbones.0.blocks.0.layers.0.weight"].shape[:2]
    options = {
        "scale": count(r"backbones\.\d\.stem\.weight"),
        "features": features,
        "blocks": count(r"backbones\.0\.blocks\.\d+\.fuse\.weight"),
        "growth": growth,
        "depth": count(r"backbones\.0\.blocks\.0\.layers\.\d+\.weight"),
    }
    return options, weights


def _our_name(key: str) -> str:
    path, _, kind = re.sub(r"^(module\.|InterpNet\.)+", "", key).rpartition(".")
    if cell := CELLS.get(path.removesuffix(".Gates")):
        return f"cells.{cell}.gates.{kind}"
    if backbone := re.fullmatch(r"model\.model(\d)_\d\.(.+)", path):
        for pattern, name in LAYERS.items():
            if layer := re.fullmatch(pattern, backbone[2]):
                return f"backbones.{int(backbone[1]) - 1}.{layer.expand(name)}.{kind}"
    raise ValueError(f"BIN has no {key!r}")
