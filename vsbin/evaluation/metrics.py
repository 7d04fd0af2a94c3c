"""How near a frame is to the truth. Pictures are 8-bit RGB, channels last."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray
from skimage.metrics import mean_squared_error, structural_similarity

from vsbin.training.sources import Pixels

Flow = NDArray[np.float32]

HIGHEST_PSNR = 60
SMOOTHNESS_BINS = 10


def grey(picture: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), np.uint8)


def farneback(first: Pixels, second: Pixels) -> Flow:
    start = np.zeros((*first.shape[:2], 2), np.float32)
    return np.asarray(
        cv2.calcOpticalFlowFarneback(grey(first), grey(second), start, 0.5, 4, 15, 3, 5, 1.2, 0), np.float32
    )


def frame_figures(picture: Pixels, truth: Pixels) -> dict[str, float]:
    """Brightness and sharpness are relative to the truth's. Where they differ between kinds of frame, they pulse."""
    error = max(mean_squared_error(truth, picture), 255**2 / 10 ** (HIGHEST_PSNR / 10))
    return {
        "psnr": float(10 * np.log10(255**2 / error)),
        "ssim": float(structural_similarity(truth, picture, channel_axis=2)),
        "brightness": float(grey(picture).mean() - grey(truth).mean()),
        "sharpness": (_edge_strength(picture) + 1e-3) / (_edge_strength(truth) + 1e-3),
    }


def _edge_strength(picture: Pixels) -> float:
    return float(np.sqrt(np.mean(np.square(np.gradient(grey(picture).astype(np.float32))))))


def detail(picture: Pixels, truth: Pixels, previous_truth: Pixels) -> float:
    """Fine detail in the quarter of the picture that moves most, as a share of the truth's."""
    change = cv2.GaussianBlur(cv2.absdiff(grey(truth), grey(previous_truth)).astype(np.float32), (0, 0), 4)
    moving = change >= np.quantile(change, 0.75)
    ours, true = (
        cv2.Laplacian(cv2.GaussianBlur(grey(each).astype(np.float32), (0, 0), 0.7), -1)[moving].std()
        for each in (picture, truth)
    )
    return float((ours + 1e-3) / (true + 1e-3))


def flicker(pictures: Sequence[Pixels], truths: Sequence[Pixels]) -> float:
    """How much the error changes from one frame to the next, in 8-bit codes."""
    before, after = (
        grey(picture).astype(np.float32) - grey(truth) for picture, truth in zip(pictures, truths, strict=True)
    )
    return float(np.abs(after - before).mean())


def differential_flow(flows: Sequence[Flow], true_flows: Sequence[Flow]) -> NDArray[np.float32]:
    """The length of D in equation 15, from the two flows over three frames."""
    return np.hypot(*((flows[1] - flows[0]) - (true_flows[1] - true_flows[0])).transpose(2, 0, 1))


def length_shares(lengths: NDArray[np.float32]) -> list[float]:
    """The share of pixels whose error lies in [s, s + 1). Its logarithm is M(s) in equation 16."""
    return (
        np.bincount(lengths.astype(int).ravel(), minlength=SMOOTHNESS_BINS)[:SMOOTHNESS_BINS] / lengths.size
    ).tolist()
