"""The opacities that layers are cut out with. Each is (1, size, size), at the size of a texture."""

import string

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from vsbin.training.scenes.textures import TEXTURE_SIZE, log_uniform, scribbled, smooth_noise


def outline(rng: Generator) -> Tensor:
    """Blobs, a polygon with limbs, balls and rings, or strokes and words."""
    style = rng.random()
    if style < 0.4:
        field = smooth_noise(rng, 1, int(rng.integers(5, 16)), TEXTURE_SIZE) - rng.uniform(0, 0.9)
        return (field * log_uniform(rng, 6, 40) + 0.5).clamp(0, 1)
    mask = np.zeros((TEXTURE_SIZE, TEXTURE_SIZE), np.uint8)
    if style < 0.78:
        centre = TEXTURE_SIZE / 2 + rng.uniform(-40, 40, 2)
        corners = centre + rng.normal(0, rng.uniform(12, 60), (int(rng.integers(3, 9)), 2))
        cv2.fillConvexPoly(mask, cv2.convexHull(corners.astype(np.int32)), (255,), cv2.LINE_AA)
        for _ in range(rng.integers(5)):
            tip = centre + rng.normal(0, 70, 2)
            width = int(log_uniform(rng, 1, 24))
            cv2.line(mask, centre.astype(int).tolist(), tip.astype(int).tolist(), (255,), width, cv2.LINE_AA)
    elif style < 0.9:
        return balls_and_rings(rng)
    else:
        scribbled(rng, mask, (255,))
    return torch.from_numpy(mask)[None] / 255


def balls_and_rings(rng: Generator) -> Tensor:
    mask = np.zeros((TEXTURE_SIZE, TEXTURE_SIZE), np.uint8)
    ball_share = rng.uniform(0.6, 1.2)
    for _ in range(rng.integers(4, 16)):
        is_ball = rng.random() < ball_share
        radius = int(rng.integers(2, 13) if is_ball else rng.integers(15, 70))
        width = cv2.FILLED if is_ball else int(rng.integers(1, 4))
        centre = rng.integers(70, 250, 2)
        cv2.circle(mask, centre.tolist(), radius, (255,), width, cv2.LINE_AA)
        for angle in rng.uniform(0, 2 * np.pi, 0 if is_ball else rng.choice([0, 0, 2, 6])):
            rim = centre + radius * np.array([np.cos(angle), np.sin(angle)])
            cv2.line(mask, centre.tolist(), rim.astype(int).tolist(), (255,), 1, cv2.LINE_AA)
    return torch.from_numpy(mask)[None] / 255


def segment(rng: Generator, start: Tensor, end: Tensor, width: float, *, has_fingers: bool) -> Tensor:
    """Part of a limb, between two points that are given from the centre."""
    mask = np.zeros((TEXTURE_SIZE, TEXTURE_SIZE), np.uint8)
    first, last = (point.numpy() + TEXTURE_SIZE / 2 for point in (start, end))
    fingers = [(last, last + (last - first) * 0.4 + rng.normal(0, width / 2, 2), width / 4) for _ in range(4)]
    for *ends, thickness in [(first, last, width), *fingers * has_fingers]:
        one, other = (point.astype(int).tolist() for point in ends)
        cv2.line(mask, one, other, (255,), max(round(thickness), 1), cv2.LINE_AA)
    return torch.from_numpy(mask)[None] / 255


def pages(rng: Generator, count: int, lines: int) -> Tensor:
    """As (count, size, size). All have up to this many lines of text, in the same places and the same type."""
    masks = np.zeros((count, TEXTURE_SIZE, TEXTURE_SIZE), np.uint8)
    scale, font = log_uniform(rng, 0.35, 1.4), int(rng.choice([0, 2, 3, 4]))
    thickness, spacing = max(round(scale * rng.uniform(0.5, 3.5)), 1), scale * rng.uniform(32, 90)
    lines, left, middle = int(rng.integers(1, lines + 1)), int(rng.integers(40, 150)), rng.uniform(125, 210)
    letters = list(string.ascii_lowercase * 2 + string.ascii_uppercase + string.digits + " " * 16)
    for mask in masks:
        for line in range(lines):
            origin = left, int(middle + (line - (lines - 1) / 2) * spacing)
            words = "".join(rng.choice(letters, int(rng.integers(4, 30))))
            cv2.putText(mask, words, origin, font, scale, (255,), thickness, cv2.LINE_AA)
    return torch.from_numpy(masks) / 255
