"""The luma and chroma that models work in. Luma runs from 0 to 1, chroma from -0.5 to 0.5."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def ycc_from_rgb(red: float = 0.299, blue: float = 0.114) -> NDArray[np.float32]:
    """The Y'CbCr matrix with these luma weights. BT.601's are the most even, so RGB clips use them."""
    luma = np.array([red, 1 - red - blue, blue])
    rows = [luma, ((0, 0, 1) - luma) / (2 - 2 * blue), ((1, 0, 0) - luma) / (2 - 2 * red)]
    return np.array(rows, np.float32)


def guide_of(luma: Any, alpha: Any) -> Any:
    """One plane that shows the motion of both, from arrays or tensors.

    It is the luma itself where that is opaque. Elsewhere it is darker, whatever its level, and keeps half its contrast.
    """
    return luma - (1 - alpha) * (0.5 * luma + 0.25)
