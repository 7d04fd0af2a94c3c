"""The models' sampling and filters on arrays of planes. Each gives the values of the function that it replaces."""

import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np
from torch import Tensor

from vsbin.backends.export.symbol import Symbol
from vsbin.backends.fused.planes import Plane, Size
from vsbin.backends.fused.program import NUMBERS, Op
from vsbin.backends.fused.tensors import each, planes_of, tensor_like
from vsbin.models.operators.sampling import bell


def sample_along(
    image: Symbol, flow: Symbol, taps: Sequence[float], mode: str = "bilinear", bend: Symbol | None = None
) -> Symbol:
    op, batch = {"bilinear": Op.LINEAR_SAMPLE, "bicubic": Op.CUBIC_SAMPLE}[mode], image.shape[0]
    down, across = (side / own for side, own in zip(image.shape[2:], flow.shape[2:], strict=True))
    multiples = np.array(taps).reshape(-1, 1)
    moves = planes_of(flow).reshape(batch, 1, -1, 1, 2) * multiples
    if bend is not None:
        moves = moves + planes_of(bend).reshape(batch, 1, -1, 1, 2) * multiples**2

    def sampled(plane: Plane, x: Plane, y: Plane) -> Plane:
        x, y = (x + 0.5) * across - 0.5, (y + 0.5) * down - 0.5
        numbers = x.scale, x.offset, y.scale, y.offset, across, down
        return plane.filtered(op, x.size, numbers=numbers, operands=(x.node, y.node))

    samples = each(sampled, planes_of(image)[..., None, None], moves[..., 0], moves[..., 1])
    return tensor_like(image, samples.reshape(batch, -1))


def _mapped(image: Symbol, op: Op, size: Sequence[int], **parameters: Any) -> Symbol:
    return tensor_like(image, each(lambda plane: plane.filtered(op, size, **parameters), planes_of(image)))


def resize(image: Symbol, size: Size) -> Symbol:
    if image.shape[2:] == size:
        return image
    down, across = (side / new for side, new in zip(image.shape[2:], size, strict=True))
    return _mapped(image, Op.RESIZE, size, numbers=(across, (across - 1) / 2, down, (down - 1) / 2))


def gaussian(image: Symbol, sigma: float) -> Symbol | None:
    taps = bell(sigma)[math.ceil(2 * sigma) :]
    if len(taps) > NUMBERS:
        return None
    return _mapped(image, Op.BLUR, image.shape[2:], counts=(len(taps) - 1,), numbers=tuple(taps))


def shifted(image: Symbol, offsets: Sequence[tuple[int, int]]) -> Symbol:
    seen = [planes_of(_mapped(image, Op.SHIFT, image.shape[2:], counts=offset)) for offset in offsets]
    return tensor_like(image, np.concatenate(seen, 1))


def avg_pool2d(image: Symbol, cell: Any, *others: Any, **named: Any) -> Symbol | None:
    if others or named or not isinstance(cell, int):
        return None
    size = image.shape[2] // cell, image.shape[3] // cell

    def mean(plane: Plane) -> Plane:
        total = plane.nodes.make(Op.SUM_POOL, size, source=plane.node, counts=(cell, cell))
        return total * (plane.scale / cell**2) + plane.offset

    return tensor_like(image, each(mean, planes_of(image)))


def combined(image: Symbol, rows: Tensor) -> Symbol:
    return tensor_like(image, planes_of(image) @ rows.double().numpy().T)


def stencilled(image: Symbol, stencils: Tensor, stride: int) -> Symbol:
    size, reach = tuple(-(-side // stride) for side in image.shape[2:]), stencils.shape[-1] // 2
    offsets = product(range(-reach, reach + 1), repeat=2)
    seen = [planes_of(_mapped(image, Op.RESIZE, size, numbers=(stride, x, stride, y))) for y, x in offsets]
    return combined(tensor_like(image, np.concatenate(seen, 1)), stencils.flatten(1))


def pixel_shuffle(image: Symbol, factor: int) -> Symbol | None:
    if factor != 2:
        return None
    size = 2 * image.shape[2], 2 * image.shape[3]

    def spread(plane: Plane, phase: int) -> Plane:
        y, x = divmod(phase, 2)
        enlarged = plane.filtered(Op.RESIZE, size, numbers=(0.5, -x / 2, 0.5, -y / 2))
        return enlarged * plane.nodes.make(Op.LATTICE, size, counts=(x, y))

    return tensor_like(image, each(spread, planes_of(image).reshape(image.shape[0], -1, 4), range(4)).sum(2))


RULES: dict[str, Callable[..., Symbol | None]] = {
    rule.__name__: rule
    for rule in (sample_along, resize, gaussian, shifted, avg_pool2d, combined, stencilled, pixel_shuffle)
}
