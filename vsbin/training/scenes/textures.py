"""The pictures that synthetic layers are cut from."""

import string
from functools import lru_cache
from itertools import chain
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from vsbin.colour import ycc_from_rgb
from vsbin.errors import Refusal
from vsbin.training.sources import Footage, Pixels, Sources, read_photo, shrink

TEXTURE_SIZE = 320
# Short sides, in pixels.
LARGEST_PHOTO, LARGEST_STILL = 1280, 360
STILLS = 4
DEFOCUSED_SHARE = 0.14


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def normal(rng: Generator, *shape: int) -> Tensor:
    return torch.from_numpy(rng.standard_normal(shape, np.float32))


def smooth_noise(rng: Generator, channels: int, cells: int, size: int) -> Tensor:
    return F.interpolate(normal(rng, 1, channels, cells, cells), (size, size), mode="bicubic", align_corners=True)[0]


def texture(rng: Generator, sources: Sources) -> Tensor:
    """An RGB square, (3, size, size)."""
    # Sky and bokeh teach little, so the busier of two crops is kept.
    picture = max((_crop(rng, sources) for _ in range(2)), key=lambda crop: cv2.absdiff(crop[4:], crop[:-4]).mean())
    style = rng.random()
    if style < 0.10:
        picture = _tiled(rng, picture)
    elif style < 0.16:
        picture = _cartoon(rng, picture)
    elif style < 0.20:
        picture = _striped(rng, picture)
    elif style < 0.20 + DEFOCUSED_SHARE:
        # Defocus is soft in every direction, and is no motion blur.
        picture = np.asarray(cv2.GaussianBlur(picture, (0, 0), log_uniform(rng, 0.7, 3.5)), np.uint8)
    if rng.random() < 0.15:
        picture = scribbled(rng, picture.copy(), tuple(rng.uniform(0, 255, 3)))
    rgb = torch.from_numpy(np.ascontiguousarray(picture)).permute(2, 0, 1) / 255
    if rng.random() < 0.3:
        rgb = rgb[rng.permutation(3).tolist()]
    return (rgb ** log_uniform(rng, 0.7, 1.4) * rng.uniform(0.6, 1.15)).clamp(0, 1)


def painted(rng: Generator, sources: Sources, opacity: Tensor, translucent_share: float) -> Tensor:
    """RGB, then the opacity. It is white, black, of any one colour, or textured."""
    style = rng.random()
    colour = (
        [rng.uniform(0.8, 1)] * 3 if style < 0.45 else [0.05] * 3 if style < 0.58 else rng.uniform(0, 1, 3).tolist()
    )
    plain = torch.tensor(colour).view(3, 1, 1).expand(3, TEXTURE_SIZE, TEXTURE_SIZE)
    opacity = opacity * (rng.uniform(0.25, 0.8) if rng.random() < translucent_share else 1)
    return torch.cat([texture(rng, sources) if style > 0.87 else plain, opacity])


def outlined(paint: Tensor) -> Tensor:
    """With a black edge, as subtitles have."""
    wider = F.max_pool2d(paint[3:], 3, 1, 1)
    return torch.cat([paint[:3] * paint[3:] / (wider + 1e-6), wider])


def recoloured(rng: Generator, picture: Tensor, level: float, contrast: float) -> Tensor:
    """Of a new hue, with its luma about `level` and this share of its contrast."""
    matrix = torch.from_numpy(ycc_from_rgb())
    ycc = torch.einsum("yc,chw->yhw", matrix, picture[:3])
    ycc = (ycc - ycc.mean((1, 2), keepdim=True)) * torch.tensor([contrast, *[rng.uniform(0, 1)] * 2]).view(3, 1, 1)
    ycc += torch.tensor([level, *rng.uniform(-0.22, 0.22, 2).tolist()]).view(3, 1, 1)
    return torch.cat([torch.einsum("cy,yhw->chw", matrix.inverse(), ycc).clamp(0, 1), picture[3:]])


@lru_cache(maxsize=256)
def _photo(path: Path) -> Pixels:
    photo = read_photo(path)
    return shrink(photo, min(*photo.shape[:2], LARGEST_PHOTO))


@lru_cache(maxsize=256)
def _still(footage: Footage, number: int) -> Pixels:
    # A header may claim more frames than there are.
    for frame in chain(footage.frames(footage.length * number // STILLS), footage.frames()):
        return shrink(frame, min(*frame.shape[:2], LARGEST_STILL))
    raise Refusal(f"{footage.path} has no frame that can be read")


def _crop(rng: Generator, sources: Sources) -> Pixels:
    # Video that is not sharp would put blur into the truth, so it serves only where there is nothing else.
    clips = sources.footage or ([] if sources.photos else sources.videos)
    if clips and (not sources.photos or rng.random() < 0.08):
        picture = _still(clips[rng.integers(len(clips))], int(rng.integers(STILLS)))
    else:
        picture = _photo(sources.photos[rng.integers(len(sources.photos))])
    height, width = picture.shape[:2]
    longest = min(height, width)
    side = int(log_uniform(rng, min(0.8 * TEXTURE_SIZE, longest), longest))
    top, left = rng.integers(height - side + 1), rng.integers(width - side + 1)
    return np.rot90(shrink(picture[top : top + side, left : left + side], TEXTURE_SIZE), int(rng.integers(4)))


def _tiled(rng: Generator, picture: Pixels) -> Pixels:
    """Windows, fences and bricks repeat, and a repeat is easily taken for the echo that blur leaves."""
    height, width = (int(log_uniform(rng, 5, 90)) for _ in range(2))
    top, left = rng.integers(TEXTURE_SIZE - 90, size=2)
    tile = picture[top : top + height, left : left + width].copy()
    tile[: int(height * rng.uniform(0, 0.5))] = rng.integers(256)
    tile[:, : int(width * rng.uniform(0, 0.5))] = rng.integers(256)
    tiles = np.tile(tile, (TEXTURE_SIZE // height + 1, TEXTURE_SIZE // width + 1, 1))
    share = rng.uniform(0.4, 0.95)
    return np.asarray(tiles[:TEXTURE_SIZE, :TEXTURE_SIZE] * share + picture * (1 - share), np.uint8)


def _striped(rng: Generator, picture: Pixels) -> Pixels:
    """Blinds and fences, from soft waves to hard bars."""
    wave = np.sin(np.arange(TEXTURE_SIZE) * 2 * np.pi / log_uniform(rng, 5, 40)) * log_uniform(rng, 0.5, 3)
    share = min(rng.uniform(0.5, 1.3), 1)
    stripes = 128 + 100 * wave.clip(-1, 1).reshape((-1, 1, 1) if rng.random() < 0.3 else (1, -1, 1))
    return np.asarray(stripes * share + picture * (1 - share), np.uint8)


def _cartoon(rng: Generator, picture: Pixels) -> Pixels:
    step = int(rng.integers(30, 70))
    flat = np.asarray(cv2.GaussianBlur(picture, (0, 0), rng.uniform(2, 5)) // step * step, np.uint8)
    flat[cv2.Canny(flat[..., 1], 20, 60) > 0] = rng.integers(60)
    return np.asarray(cv2.GaussianBlur(flat, (0, 0), 0.6), np.uint8)


def scribbled(rng: Generator, canvas: Pixels, colour: tuple[float, ...]) -> Pixels:
    for _ in range(rng.integers(3, 10)):
        start, end = rng.integers(TEXTURE_SIZE, size=(2, 2)).tolist()
        width = int(rng.integers(1, 4))
        if rng.random() < 0.5:
            cv2.line(canvas, start, end, colour, width, cv2.LINE_AA)
        else:
            words = "".join(rng.choice(list(string.ascii_letters + " " * 9), 20))
            origin = (start[0] // 3, start[1])
            cv2.putText(canvas, words, origin, cv2.FONT_HERSHEY_SIMPLEX, rng.uniform(0.5, 1.3), colour, width)
    return canvas
