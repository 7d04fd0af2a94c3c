"""Finds cuts, from thumbnails and with no weights. A change that motion or lighting explains is no cut."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]

THUMBNAIL = (36, 64)
# A pair of frames that scores more than this is parted by a cut.
DEFAULT_THRESHOLD = 0.48
# A cut is judged from its own pair, and this many on each side. That reaches past a picture that is shown three times.
CONTEXT = 3

# Each block has a motion of its own, of up to this many pixels down and across: over a quarter of the frame.
BLOCK, REACH = (6, 8), (10, 16)
# In luma from 0 to 1. A row or a frame with less contrast is blank, and a smaller change is noise.
BLANK, NOISE = 0.003, 0.002
# In units of the frame's contrast: a difference that counts half, and detail too faint to match.
PLAIN_DIFFERENCE, FAINT_DETAIL = 0.25, 0.07
# What a block's match costs for each pixel that it strays from both rest and the camera's pan.
STRAYING = 0.015
# A pair in which a smaller share of the picture changed shows one picture twice.
REPEATED = 0.002


class Unlikeness(NamedTuple):
    """Of two frames, once motion is taken out. The first two run from 0 to 1, and are about 0.75 for unrelated ones."""

    overall: float = 0  # of even the parts that match best; lower where the colours stay, as they do in wild motion
    shapes: float = 0  # of all the fine detail
    unexplained: float = 0  # the share of the picture that still differs
    changed: float = 0  # the share that differed before


def cut_score(pairs: Sequence[Unlikeness]) -> float:
    """Of the middle one of the pairs within CONTEXT. Fast action lasts, so what stands out from it is a cut."""
    pair, sides = pairs[CONTEXT], (pairs[CONTEXT - 1 :: -1], pairs[CONTEXT + 1 :])
    shapes = pair.shapes - max(side[0].shapes for side in sides) / 2
    usual = [next((other for other in side if other.changed > REPEATED), Unlikeness()) for side in sides]
    return max(pair.overall, shapes, _jump_score(pair, usual))


def _jump_score(pair: Unlikeness, usual: Sequence[Unlikeness]) -> float:
    """For a cut that leaves the set as it was.

    A lamp that comes on changes no shapes, and a caption that changes over a pan is little of all that changed.
    """
    # Even a plain pan leaves some of its change unexplained.
    area = max(pair.unexplained - max(0.2 * pair.changed, *(2 * other.unexplained for other in usual)), 0)
    sudden = area * max(pair.shapes - 2 * max(other.shapes for other in usual), 0)
    return 0.8 * sudden / (sudden + 0.0035 + 0.004 * pair.changed)


def unlikeness(first: Array, second: Array) -> Unlikeness:
    """For two thumbnails of luma and any chroma, as (planes, 36, 64)."""
    change = float(np.abs(first - second).sum(0).mean())
    if change < NOISE / 4:
        return Unlikeness()
    pictures = np.stack([first, second])
    inside = _inside_bars(pictures[:, 0])
    pictures -= pictures[..., *inside].mean((2, 3), keepdims=True)
    contrast = np.abs(pictures[:, :1, *inside]).mean((2, 3), keepdims=True)
    if contrast.min() < BLANK:
        # Nothing can be matched with a blank frame, so only the size of the step tells a cut from a fade.
        return Unlikeness(min(3 * change, 1))
    # This undoes a flash or a fade, and makes a dark picture like any other.
    pictures /= contrast
    noise, weights = NOISE / float(contrast.min()), np.zeros(THUMBNAIL, np.float32)
    weights[inside] = 1
    broad = _blurred(pictures, COARSE)
    detail = _blurred(pictures[:, 0], FINE) - broad[:, 0]
    # A lamp changes the broad shading, so most of that goes.
    pictures -= 0.8 * broad
    motion, pan = _coarse_motion(pictures[:, 0], inside)
    moved = _moved(np.concatenate([pictures[1], detail[1:]]), pictures[0, 0], motion)
    # What the pan has taken out of the frame does not count.
    stays = tuple(slice(max(-shift, 0), side - max(shift, 0)) for shift, side in zip(pan, THUMBNAIL, strict=True))
    seen = np.zeros_like(weights)
    seen[stays] = weights[stays]
    # Motion is known only to a pixel, so an edge may differ by what half a pixel makes.
    slack = noise + (np.abs(SLOPES[0].T @ pictures[0]) + np.abs(pictures[0] @ SLOPES[1])) / 2

    def share_differing(picture: Array, where: Array) -> float:
        squares = np.square(np.maximum(np.abs(picture - pictures[0]) - slack, 0)).sum(0)
        return float(np.vdot(squares / (squares + PLAIN_DIFFERENCE**2), where) / weights.sum())

    shapes, best_parts = _detail_mismatch(detail[0] * seen, moved[-1] * seen, noise)
    colours = _colour_change(first[:, *inside], second[:, *inside]) / float(contrast.sum())
    overall = min(1.8 * best_parts, 0.8) * min(colours / 0.15, 1) ** 0.3
    return Unlikeness(overall, shapes, share_differing(moved[:-1], seen), share_differing(pictures[1], weights))


def _inside_bars(lumas: Array) -> tuple[slice, slice]:
    """The edge of a letterbox would match across any cut, so it is left out with a margin."""
    return _rows_inside_bars(lumas), _rows_inside_bars(lumas.swapaxes(1, 2))


def _rows_inside_bars(lumas: Array) -> slice:
    count = lumas.shape[1]
    if np.ptp(lumas[0, 0]) > BLANK:
        return slice(count)
    rows = np.flatnonzero(np.ptp(lumas, axis=2).max(0) > BLANK).tolist() or [0]
    first, stop = rows[0], rows[-1] + 1
    # Bars are alike on both sides, and leave a fair part of the frame. A lone thing on black has none.
    has_bars = first > 0 and abs(first - (count - stop)) <= 1 and stop - first > count / 4
    return slice(first + 3, stop - 3) if has_bars else slice(count)


def _bells(side: int, step: int, width: float) -> Array:
    """A matrix whose columns average a line around every `step`th pixel."""
    distances = (np.arange(side) + 0.5)[:, None] - (np.arange(side // step) + 0.5) * step
    bells = np.exp(-0.5 * np.square(distances / width)).round(6)
    return np.asarray(bells / bells.sum(0), np.float32)


FINE, COARSE = ([_bells(side, 1, width) for side in THUMBNAIL] for width in (0.6, 2))
SLOPES = [np.asarray(np.gradient(np.eye(side), axis=1), np.float32) for side in THUMBNAIL]
HALVING = [np.repeat(np.eye(side // 2) / 2, 2, 0).astype(np.float32) for side in THUMBNAIL]
# Each block listens to its neighbours too. Alone, it would find a chance match in any picture.
AROUND_BLOCKS = [_bells(side // 2, size // 2, 0.55 * size) for side, size in zip(THUMBNAIL, BLOCK, strict=True)]
SHIFTS = np.mgrid[-REACH[0] : REACH[0] + 1 : 2, -REACH[1] : REACH[1] + 1 : 2].reshape(2, -1)
DISTANCES = np.abs(SHIFTS[:, None] - SHIFTS[:, :, None]).sum(0, np.float32)
CORNERS = np.mgrid[: THUMBNAIL[0] : BLOCK[0], : THUMBNAIL[1] : BLOCK[1]].reshape(2, -1)
NUDGES = np.mgrid[-1:2, -1:2].reshape(2, 1, -1)


def _blurred(planes: Array, matrices: Sequence[Array]) -> Array:
    """Plane by plane. One large product would wake BLAS's threads, which then spin on the model's cores."""
    return matrices[0].T @ (planes @ matrices[1])


def _windows(planes: Array, margins: Sequence[int], size: Sequence[int]) -> Array:
    """Every window of this size, in planes whose edges are repeated by the margins."""
    for axis, margin in zip((-2, -1), margins, strict=True):
        planes = planes.take(np.arange(-margin, planes.shape[axis] + margin), axis, mode="clip")
    *leading, height, width = planes.shape
    shape = *leading, height - size[0] + 1, width - size[1] + 1, *size
    return np.ndarray(shape, planes.dtype, planes.data, strides=planes.strides + planes.strides[-2:])


def _blocks(plane: Array) -> Array:
    """A row for each."""
    return (
        plane.reshape(-1, BLOCK[0], THUMBNAIL[1] // BLOCK[1], BLOCK[1]).swapaxes(1, 2).reshape(-1, BLOCK[0] * BLOCK[1])
    )


def _coarse_motion(lumas: Array, inside: tuple[slice, slice]) -> tuple[NDArray[np.int64], list[int]]:
    """The even shift that leads from the first luma to the second: for each block, and for the whole."""
    first, second = _blurred(lumas, HALVING)
    errors = _windows(second, [reach // 2 for reach in REACH], first.shape).reshape(-1, first.size)
    errors -= first.ravel()
    np.abs(errors, out=errors)
    pooling = [
        around * halving[lines].sum(0)[:, None]
        for around, halving, lines in zip(AROUND_BLOCKS, HALVING, inside, strict=True)
    ]
    costs = _blurred(errors.reshape(-1, *first.shape), pooling).reshape(len(DISTANCES), -1)
    pan = costs.sum(1).argmin()
    straying = np.minimum(DISTANCES[pan], DISTANCES[len(DISTANCES) // 2])
    return SHIFTS[:, (costs + STRAYING * straying[:, None]).argmin(0)], SHIFTS[:, pan].tolist()


def _moved(planes: Array, luma: Array, motion: NDArray[np.int64]) -> Array:
    """The planes as seen from `luma`, block by block. The first is a luma too, and settles each block's last pixel."""
    margins = np.add(REACH, 1)
    windows = _windows(planes, margins.tolist(), BLOCK)
    rows, columns = (CORNERS + motion + margins[:, None])[:, :, None] + NUDGES
    errors = windows[0, rows, columns].reshape(*rows.shape, -1) - _blocks(luma)[:, None]
    best = np.arange(len(rows)), np.vecdot(errors, errors).argmin(1)
    blocks = windows[:, rows[best], columns[best]].reshape(len(planes), THUMBNAIL[0] // BLOCK[0], -1, *BLOCK)
    return blocks.swapaxes(2, 3).reshape(planes.shape)


def _detail_mismatch(first: Array, second: Array, noise: float) -> tuple[float, float]:
    """One less the correlation, over all blocks and in their best quarter. A block counts by its detail."""
    early, late = _blocks(first), _blocks(second)
    early_energy, late_energy = np.vecdot(early, early), np.vecdot(late, late)
    mismatch = 1 - np.vecdot(early, late) / np.sqrt(early_energy * late_energy + 1e-12)
    energy = (early_energy + late_energy) / early.shape[1] + 1e-9
    weights = energy / (energy + FAINT_DETAIL**2 + noise**2)
    order = mismatch.argsort()
    counted = weights[order].cumsum()
    # With hardly any detail, nothing is sure.
    belief = counted[-1] / (counted[-1] + 0.5)
    quartile = mismatch[order[np.searchsorted(counted, counted[-1] / 4)]]
    return min(float(mismatch @ weights / counted[-1] * belief), 1), min(float(quartile * belief), 1)


def _colour_change(first: Array, second: Array) -> float:
    """How far the histograms lie apart."""
    early, late = (np.sort(thumbnail[:, ::3, ::3].reshape(len(thumbnail), -1)) for thumbnail in (first, second))
    luma, *chroma = np.abs(early - late).mean(1)
    return float(luma + 2 * sum(chroma))
