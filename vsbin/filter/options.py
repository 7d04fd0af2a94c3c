"""Checks the clip and the arguments while the script is evaluated."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple, Self

import vapoursynth as vs

from vsbin.backends.choose import FASTEST_FIRST
from vsbin.errors import Refusal

LONGEST_SHUTTER = 540
MOST_PIXELS = 8192 * 4320
LONGEST_SIDE = 16384
# No output frame reads more source frames than this to either side. docs/arguments.md says what adds to it.
REACH = 50
# Properties of a source frame, which stand there for `shutter` and `deblur`.
OVERRIDES = ("BinUseShutter", "BinUseDeblur")


class Deblurring(NamedTuple):
    """What is asked for a source frame."""

    shutter: float | None  # in degrees; None to estimate it
    share: float

    def check(self, shutter_name: str, share_name: str) -> None:
        if self.shutter is not None and not _is_within(self.shutter, LONGEST_SHUTTER):
            raise Refusal(f"{shutter_name} is an angle from 0 to {LONGEST_SHUTTER} degrees, not {self.shutter!r}")
        if not _is_within(self.share, 1):
            raise Refusal(f"{share_name} must be a share from 0 to 1, not {self.share!r}")

    def overridden(self, props: Mapping[str, Any]) -> Self:
        asked = type(self)(*(props.get(name, usual) for name, usual in zip(OVERRIDES, self, strict=True)))
        asked.check(*OVERRIDES)
        return asked


@dataclass(frozen=True, kw_only=True)
class Options:
    shutter: float | None
    deblur: float
    scene_threshold: float
    backend: str
    device: int
    precision: str
    dedup: int = 0
    output_shutter: float = 0

    def __post_init__(self) -> None:
        self.deblurring.check("shutter", "deblur")
        if not 0 <= self.scene_threshold <= 1:
            raise Refusal(f"scene_threshold must be from 0 to 1, not {self.scene_threshold}")
        if self.device < 0:
            raise Refusal(f"device must be 0 or more, not {self.device}")
        if not 0 <= self.output_shutter <= 360:
            raise Refusal(f"output_shutter is an angle from 0 to 360 degrees, not {self.output_shutter}")
        _check_choice("dedup", self.dedup, (0, 1))
        _check_choice("backend", self.backend, ("auto", *FASTEST_FIRST))
        _check_choice("precision", self.precision, ("auto", "fp32"))

    @property
    def deblurring(self) -> Deblurring:
        return Deblurring(self.shutter, self.deblur)


def _is_within(value: Any, most: float) -> bool:
    """A property may be of any type."""
    return isinstance(value, Real) and 0 <= float(value) <= most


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
