"""Whole clips, blurred by equation 14 and kept on disk, for the paper's recipe and for evaluation."""

from collections import deque
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from vsbin.errors import Refusal
from vsbin.files import written_whole
from vsbin.training.sources import Footage, Pixels

PAPER_SIZE = (640, 352)


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """The defaults are the paper's: K = 8 and τ = 5."""

    stride: int = 8
    exposure: int = 11
    largest: tuple[int, int] | None = PAPER_SIZE  # width and height, each shrunk on its own
    most_frames: int | None = None


@dataclass(frozen=True)
class Exposed:
    """RGB, channels last. Sharp frame 2k is at the time of blurry frame k."""

    blurry: Pixels
    sharp: Pixels


def expose_clip(footage: Footage, protocol: Protocol, stem: Path) -> Exposed:
    """Writes the frames beside `stem`, unless they are there already, and maps them."""
    blurry_path, sharp_path, size_path = (stem.with_suffix(suffix) for suffix in (".blurry", ".sharp", ".npy"))
    if not size_path.exists():
        stem.parent.mkdir(parents=True, exist_ok=True)
        shape = _write(footage, protocol, blurry_path, sharp_path)
        with written_whole(size_path) as draft:
            np.save(draft, shape)
    frame_shape = np.load(size_path)
    return Exposed(*(np.memmap(path, np.uint8, "r").reshape(-1, *frame_shape) for path in (blurry_path, sharp_path)))


def _write(footage: Footage, protocol: Protocol, blurry_path: Path, sharp_path: Path) -> tuple[int, ...]:
    wanted = protocol.most_frames and protocol.exposure + (protocol.most_frames - 1) * protocol.stride
    latent: deque[Pixels] = deque(maxlen=protocol.exposure)
    with blurry_path.open("wb") as blurry, sharp_path.open("wb") as sharp:
        for index, large in enumerate(islice(footage.frames(), wanted)):
            frame = _fitted(large, protocol.largest)
            if latent and frame.shape != latent[-1].shape:
                raise Refusal(f"{footage.path} changes size at frame {index}")
            latent.append(frame)
            elapsed = index + 1 - protocol.exposure
            if elapsed >= 0 and elapsed % (protocol.stride // 2) == 0:
                sharp.write(latent[protocol.exposure // 2].tobytes())
            if elapsed >= 0 and elapsed % protocol.stride == 0:
                blurry.write(np.mean(latent, 0, np.float32).round().astype(np.uint8).tobytes())
    if len(latent) < protocol.exposure:
        raise Refusal(f"{footage.path} has {len(latent)} frames, fewer than one exposure of {protocol.exposure}")
    return latent[0].shape


def _fitted(frame: Pixels, largest: tuple[int, int] | None) -> Pixels:
    size = np.minimum(frame.shape[1::-1], largest or frame.shape[1::-1])
    return np.asarray(cv2.resize(frame, size.tolist(), interpolation=cv2.INTER_AREA), np.uint8)
