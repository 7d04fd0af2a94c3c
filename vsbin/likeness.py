"""How unlike two frames are, in a way that motion, flashes and fades do not raise."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Array = NDArray[np.float32]

THUMBNAIL = (36, 64)
# Frames more unlike than this are parted by a cut.
DEFAULT_THRESHOLD = 0.48
# A cut is judged from its own pair of frames, and this many pairs on each side.
CONTEXT = 1
PATCH, PATCH_STEP = 12, 4
# Shapes that match this well one way are not matched the other way too.
PLAIN_MATCH = 0.15
# Below these, in luma from 0 to 1, a change is no cut and a row or a frame is blank.
LEAST_CHANGE = 0.02
LEAST_CONTRAST = 0.02


class Unlikeness(NamedTuple):
    """Both run from 0 to 1, and unrelated pictures give about 0.75."""

    shapes: float
    overall: float  # lower where the colours are alike, as they stay in motion too wild to match


def cut_score(pairs: Sequence[Unlikeness]) -> float:
    """Of the middle pair. Wild motion lasts, so a lone break in the shapes is a cut even where colours are alike."""
    before, pair, after = pairs
    return max(pair.overall, pair.shapes - max(before.shapes, after.shapes) / 2)


def unlikeness(first: Array, second: Array) -> Unlikeness:
    """For two thumbnails of luma and chroma."""
    change = float(np.abs(first[0] - second[0]).mean())
    if change < LEAST_CHANGE:
        return Unlikeness(0, 0)
    lumas = _without_bars(np.stack([first[0], second[0]]))
    if np.ptp(lumas, axis=(1, 2)).min() < LEAST_CONTRAST:
        # Nothing can be matched with a blank frame, so only the size of the step tells a cut from a fade.
        return Unlikeness(0, min(3 * change, 1))
    early, late = map(_detail, lumas)
    shapes = _unmatched(early, late)
    shapes = shapes if shapes < PLAIN_MATCH else min(shapes, _unmatched(late, early), 1)
    return Unlikeness(shapes, shapes * min(_colour_change(first, second) / 0.6, 1) ** 0.3)


def _without_bars(lumas: Array) -> Array:
    """The edge of a letterbox would match across any cut."""
    rows = np.ptp(lumas, axis=2).max(0) > LEAST_CONTRAST
    columns = np.ptp(lumas, axis=1).max(0) > LEAST_CONTRAST
    return lumas[:, rows][:, :, columns] if min(rows.sum(), columns.sum()) >= PATCH else lumas


def _detail(luma: Array) -> Array:
    return luma - sliding_window_view(np.pad(luma, 2, "edge"), (5, 5)).mean((2, 3))


def _patches(detail: Array, step: int) -> tuple[Array, Array]:
    """The patch at every `step`th position, scaled to unit length, and its contrast."""
    windows = sliding_window_view(detail, (PATCH, PATCH))[::step, ::step]
    patches = windows.reshape(*windows.shape[:2], -1)
    patches = patches - patches.mean(2, keepdims=True)
    norms = np.linalg.norm(patches, axis=2)
    return patches / (norms[..., None] + 1e-6), norms / np.float32(PATCH)


def _unmatched(source: Array, target: Array) -> float:
    """How far the source's patches fall short of their best match in the target."""
    (patches, contrast), (others, _) = _patches(source, PATCH_STEP), _patches(target, 1)
    # Row by row. One large product would wake BLAS's threads, which then spin on the cores that the model needs.
    scores = (patches[:, None] @ others.swapaxes(1, 2)).swapaxes(1, 2).reshape(contrast.size, -1)
    homes = np.indices(contrast.shape, np.int16).reshape(2, -1) * PATCH_STEP
    places = np.indices(others.shape[:2], np.int16).reshape(2, -1)
    pan = np.median(places[:, scores.argmax(1)] - homes, 1).astype(np.int16)
    # Any straight edge finds a twin somewhere, so a match counts for less as it strays from the camera's pan.
    straying = np.abs(places[:, None] - (homes + pan[:, None])[:, :, None]).sum(0, dtype=np.float32)
    best = (scores - 0.012 * straying.clip(max=20)).max(1)
    weights = (contrast / (contrast + 0.01)).ravel()
    return float((weights * (1 - best)).sum() / (weights.sum() + 1e-6))


def _colour_change(first: Array, second: Array) -> float:
    early, late = (np.sort(thumbnail.reshape(len(thumbnail), -1)) for thumbnail in (first, second))
    luma, *chroma = np.abs(early - late).mean(1)
    return float((luma + 2 * sum(chroma)) / (first[0].std() + second[0].std() + 0.02))
