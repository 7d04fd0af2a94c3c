"""The benchmark's clip: a pan over overlapping discs, filmed with a real shutter."""

import numpy as np
import vapoursynth as vs
from numpy.typing import NDArray

# Of the frame time. This is 270 degrees.
SHUTTER = 0.75
DISCS_A_FRAME = 2500


def pan(width: int) -> int:
    """Pixels a frame: about 1% of the width, and even, so that chroma can follow."""
    return max(width // 200, 4) * 2


def panorama(size: tuple[int, int], length: int, *, is_sharp: bool = False) -> NDArray[np.uint8]:
    """Y, U and V of all that the pan passes. A steady pan blurs every frame alike, so it is blurred once."""
    width, height = size
    blur = 1 if is_sharp else round(pan(width) * SHUTTER)
    breadth, rng = width + pan(width) * length + blur - 1, np.random.default_rng(0)
    canvas = np.full((3, height, breadth), 128, np.float32)
    radii = (rng.pareto(1.6, DISCS_A_FRAME * breadth // width).clip(max=14) + 0.8) * max(width / 200, 2)
    for radius in np.sort(radii)[::-1].tolist():
        x, y = rng.uniform(0, (breadth, height)).tolist()
        rows, columns = (slice(max(int(centre - radius), 0), int(centre + radius) + 2) for centre in (y, x))
        patch = canvas[:, rows, columns]
        down, across = np.ogrid[: patch.shape[1], : patch.shape[2]]
        cover = (radius - np.hypot(down + rows.start - y, across + columns.start - x)).clip(0, 1)
        patch += cover * (rng.uniform((50, 108, 108), (200, 148, 148))[:, None, None] - patch)
    exposed = sum(canvas[:, :, shift : breadth - blur + 1 + shift] for shift in range(blur))
    return np.round(exposed / blur).astype(np.uint8)


def panning_clip(picture: NDArray[np.uint8], size: tuple[int, int], length: int) -> vs.VideoNode:
    """8-bit 4:2:0, from a panorama."""
    blank = vs.core.std.BlankClip(width=size[0], height=size[1], format=vs.YUV420P8, length=length)
    planes = [(picture[0], 1), *((plane[::2, ::2].copy(), 2) for plane in picture[1:])]

    def film(n: int, f: vs.VideoFrame) -> vs.VideoFrame:
        frame, left = f.copy(), n * pan(size[0])
        for index, (plane, scale) in enumerate(planes):
            np.copyto(np.asarray(frame[index]), plane[:, left // scale : (left + size[0]) // scale])
        return frame

    return blank.std.ModifyFrame(blank, film).std.SetFrameProps(_Matrix=1)
