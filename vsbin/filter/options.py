"""Checks the clip and the arguments while the script is evaluated."""

from dataclasses import dataclass

import vapoursynth as vs

from vsbin.backends.choose import FASTEST_FIRST
from vsbin.errors import Refusal

LONGEST_SHUTTER = 540
MOST_PIXELS = 8192 * 4320
LONGEST_SIDE = 16384


@dataclass(frozen=True, kw_only=True)
class Options:
    shutter: float | None
    deblur: float
    scene_threshold: float
    backend: str
    device: int
    precision: str
    dedup: int = 0

    def __post_init__(self) -> None:
        if self.shutter is not None and not 0 <= self.shutter <= LONGEST_SHUTTER:
            raise Refusal(f"shutter is an angle from 0 to {LONGEST_SHUTTER} degrees, not {self.shutter}")
        if not 0 <= self.scene_threshold <= 1:
            raise Refusal(f"scene_threshold must be from 0 to 1, not {self.scene_threshold}")
        if self.device < 0:
            raise Refusal(f"device must be 0 or more, not {self.device}")
        if not 0 <= self.deblur <= 1:
            raise Refusal(f"deblur must be a share from 0 to 1, not {self.deblur}")
        _check_choice("dedup", self.dedup, (0, 1))
        _check_choice("backend", self.backend, ("auto", *FASTEST_FIRST))
        _check_choice("precision", self.precision, ("auto", "fp32"))


def _check_choice[T](name: str, value: T, choices: tuple[T, ...]) -> None:
    if value not in choices:
        raise Refusal(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_clip(clip: vs.VideoNode) -> None:
    if clip.format.color_family == vs.UNDEFINED:
        raise Refusal("the clip's format varies; convert it to one format with core.resize first")
    if clip.width == 0:
        raise Refusal("the clip's size varies; scale it to one size with core.resize first")
    if clip.format.sample_type == vs.INTEGER and clip.format.bits_per_sample > 16:
        raise Refusal(f"{clip.format.name} has integers of more than 16 bits; convert it to 16 bits or to float")
    if clip.width * clip.height > MOST_PIXELS or max(clip.width, clip.height) > LONGEST_SIDE:
        raise Refusal(
            f"{clip.width}x{clip.height} is past the limit of 8192x4320 pixels, or {LONGEST_SIDE} a side; "
            "scale the clip down"
        )
