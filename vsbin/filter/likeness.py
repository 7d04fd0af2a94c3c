"""How unlike two frames are, in a way that motion, flashes and fades do not raise."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vsbin.backends.base import Array

THUMBNAIL = (36, 64)
PATCH = 12
# Below these, in luma from 0 to 1, a change is no cut and a row or a frame is blank.
LEAST_CHANGE = 0.02
LEAST_CONTRAST = 0.02


def unlikeness(first: Array, second: Array) -> float:
    """From 0 to 1, for two thumbnails of luma and chroma. Unrelated pictures give about 0.55."""
    change = float(np.abs(first[0] - second[0]).mean())
    if change < LEAST_CHANGE:
        return 0
    lumas = _without_bars(np.stack([first[0], second[0]]))
    if np.ptp(lumas, axis=(1, 2)).min() < LEAST_CONTRAST:
        # Nothing can be matched with a blank frame, so only the size of the step tells a cut from a fade.
        return min(2.5 * change, 1)
    early, late = (_patches(_detail(luma)) for luma in lumas)
    unmatched = min(_unmatched(early, late), _unmatched(late, early))
    # Motion too wild to match still keeps its colours.
    return min(unmatched * min(_colour_change(first, second) / 0.6, 1) ** 0.3, 1)


def _without_bars(lumas: Array) -> Array:
    """The edge of a letterbox would match across any cut."""
    rows = np.ptp(lumas, axis=2).max(0) > LEAST_CONTRAST
    columns = np.ptp(lumas, axis=1).max(0) > LEAST_CONTRAST
    return lumas[:, rows][:, :, columns] if min(rows.sum(), columns.sum()) >= PATCH else lumas


def _detail(luma: Array) -> Array:
    return luma - sliding_window_view(np.pad(luma, 2, "edge"), (5, 5)).mean((2, 3))


def _patches(detail: Array) -> tuple[Array, Array]:
    """The patch at every position, scaled to unit length, and its contrast."""
    windows = sliding_window_view(detail, (PATCH, PATCH))
    patches = windows.reshape(*windows.shape[:2], -1)
    patches = patches - patches.mean(2, keepdims=True)
    norms = np.linalg.norm(patches, axis=2)
    return patches / (norms[..., None] + 1e-6), norms / PATCH


def _unmatched(source: tuple[Array, Array], target: tuple[Array, Array]) -> float:
    """How far the source's patches fall short of their best match anywhere in the target."""
    patches, contrast = (part[::4, ::4] for part in source)
    best = np.einsum("ijp,klp->ijkl", patches, target[0]).max((2, 3))
    weights = contrast / (contrast + 0.01)
    return float((weights * (1 - best)).sum() / (weights.sum() + 1e-6))


def _colour_change(first: Array, second: Array) -> float:
    early, late = (np.sort(thumbnail.reshape(len(thumbnail), -1)) for thumbnail in (first, second))
    luma, *chroma = np.abs(early - late).mean(1)
    return float((luma + 2 * sum(chroma)) / (first[0].std() + second[0].std() + 0.02))
