"""A planar pixel format, as VapourSynth and ffmpeg each name it."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import vapoursynth as vs

Family = Literal["yuv", "rgb", "gray"]

FAMILIES: dict[Family, vs.ColorFamily] = {"yuv": vs.YUV, "rgb": vs.RGB, "gray": vs.GRAY}
# By how many halvings of the width and of the height.
SUBSAMPLINGS = {(0, 0): "444", (1, 0): "422", (1, 1): "420", (0, 1): "440", (2, 0): "411", (2, 2): "410"}
FULL, HALF_WIDTH, QUARTER = (0, 0), (1, 0), (1, 1)


@dataclass(frozen=True)
class Pixels:
    family: Family
    bits: int
    subsampling: tuple[int, int] = FULL
    has_alpha: bool = False
    is_float: bool = False

    @classmethod
    def of(cls, clip: vs.VideoNode, has_alpha: bool = False) -> Self:
        family = next(name for name, value in FAMILIES.items() if value == clip.format.color_family)
        subsampling = clip.format.subsampling_w, clip.format.subsampling_h
        return cls(family, clip.format.bits_per_sample, subsampling, has_alpha, clip.format.sample_type == vs.FLOAT)

    @classmethod
    def described(cls, descriptor: dict[str, Any]) -> Self:
        """From ffprobe's list of pixel formats."""
        flags = descriptor["flags"]
        is_grey = descriptor["nb_components"] < 3
        family: Family = "rgb" if flags["rgb"] or flags["palette"] else "gray" if is_grey else "yuv"
        subsampling = descriptor.get("log2_chroma_w", 0), descriptor.get("log2_chroma_h", 0)
        return cls(family, descriptor["components"][0]["bit_depth"], subsampling, bool(flags["alpha"]))

    def pipeable(self) -> "Pixels":
        """The nearest format with no less in it that every ffmpeg takes raw."""
        subsampling = self.subsampling
        if subsampling not in (FULL, HALF_WIDTH, QUARTER):
            subsampling = min(subsampling[0], 1), min(*subsampling, 1)
        depths = (8, 10, 16) if self.has_alpha else (8, 10, 12, 16)
        bits = next((depth for depth in depths if depth >= self.bits), 16)
        family = "rgb" if self.family == "gray" and self.has_alpha else self.family
        return replace(self, family=family, bits=bits, subsampling=subsampling, is_float=False)

    @property
    def vapoursynth(self) -> vs.VideoFormat:
        kind = vs.FLOAT if self.is_float else vs.INTEGER
        return vs.core.query_video_format(FAMILIES[self.family], kind, self.bits, *self.subsampling)

    @property
    def yuv_name(self) -> str:
        depth = f"{self.bits}le" if self.bits > 8 else ""
        return f"yuv{'a' * self.has_alpha}{SUBSAMPLINGS[self.subsampling]}p{depth}"

    @property
    def float_name(self) -> str:
        return "grayf32le" if self.family == "gray" else f"gbr{'a' * self.has_alpha}pf32le"

    @property
    def fourcc(self) -> bytes:
        """ffmpeg's tag for raw video, if the format is pipeable."""
        if self.family == "gray":
            return bytes([*b"Y1", 0, self.bits]) if self.bits > 8 else b"Y800"
        if self.family == "yuv" and self.bits == 8 and not self.has_alpha:
            return {FULL: b"444P", HALF_WIDTH: b"Y42B", QUARTER: b"I420"}[self.subsampling]
        planes = (b"G" if self.family == "rgb" else b"Y") + (b"4" if self.has_alpha else b"3")
        return bytes([*planes, 10 * self.subsampling[0] + self.subsampling[1], self.bits])

    @property
    def sample_type(self) -> np.dtype[Any]:
        return np.dtype(f"<f{self.bits // 8}" if self.is_float else "<u2" if self.bits > 8 else "u1")

    def padded(self, size: tuple[int, int]) -> tuple[int, int]:
        """VapourSynth needs whole chroma samples."""
        width, height = (side + -side % (1 << halvings) for side, halvings in zip(size, self.subsampling, strict=True))
        return width, height

    def plane_shapes(self, size: tuple[int, int]) -> list[tuple[int, int]]:
        width, height = self.padded(size)
        chroma = [] if self.family == "gray" else [(height >> self.subsampling[1], width >> self.subsampling[0])] * 2
        return [size[::-1], *chroma, *[size[::-1]] * self.has_alpha]
