"""Brings frames of several sizes and shapes to one size, with borders where they would be stretched."""

from bisect import bisect
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

import vapoursynth as vs

UNSPECIFIED = 2


@dataclass(frozen=True, kw_only=True)
class Canvas:
    width: int
    height: int
    format_id: int
    matrix: int | None
    has_alpha: bool
    aspects: dict[int, Fraction]  # the pixel shape from each frame on, if it changes

    def fitted(self, clip: vs.VideoNode) -> vs.VideoNode:
        starts, aspects = [*self.aspects] or [0], [*self.aspects.values()] or [Fraction(1)]
        part = cache(lambda *kind: self._part(clip, *kind))

        def choose(n: int, f: vs.VideoFrame) -> vs.VideoNode:
            shape = Fraction(f.width, f.height) * aspects[bisect(starts, n) - 1] / aspects[0]
            alpha = f.props.get("_Alpha")
            alpha_kind = (alpha.width, alpha.height, alpha.format.id) if isinstance(alpha, vs.VideoFrame) else None
            matrix, is_full_range, has_fields = map(f.props.get, ("_Matrix", "_Range", "_FieldBased"))
            return part(shape, f.format.id, matrix, bool(is_full_range), bool(has_fields), alpha_kind)

        return clip.std.BlankClip(self.width, self.height, self.format_id).std.FrameEval(choose, clip, clip)

    def _part(
        self,
        clip: vs.VideoNode,
        shape: Fraction,
        format_id: int,
        matrix: int | None,
        is_full_range: bool,
        has_fields: bool,
        alpha_kind: tuple[int, int, int] | None,
    ) -> vs.VideoNode:
        """The whole clip, treated as frames of this kind need."""
        source, target = map(vs.core.get_video_format, (format_id, self.format_id))
        width, left, right = _placed(self.height * shape, self.width, 1 << target.subsampling_w)
        height, top, bottom = _placed(self.width / shape, self.height, 1 << target.subsampling_h + has_fields)
        colour = {}
        if source.color_family == vs.GRAY:
            clip = clip.std.SetFrameProps(_Matrix=UNSPECIFIED)
        if source.color_family != target.color_family:
            colour = {"matrix_in": 6} | ({"matrix": 6} if target.color_family == vs.YUV else {})
        elif UNSPECIFIED not in (matrix, self.matrix) and self.matrix:
            # Broadcasts change the matrix with the size.
            colour = {"matrix": self.matrix}
        picture = clip.resize.Spline36(width, height, self.format_id, **colour)
        picture = picture.std.AddBorders(left, right, top, bottom, _black(target, is_full_range))
        if not self.has_alpha:
            return picture
        grey = target.replace(color_family=vs.GRAY, subsampling_w=0, subsampling_h=0)
        opaque = 1 if grey.sample_type == vs.FLOAT else (1 << grey.bits_per_sample) - 1
        alpha = clip.std.BlankClip(width, height, grey, color=opaque)
        if alpha_kind:
            alpha = clip.std.BlankClip(*alpha_kind).std.ModifyFrame(clip, lambda n, f: f.props["_Alpha"])
            alpha = alpha.std.RemoveFrameProps().resize.Spline36(width, height, grey, range_in=1, range=1)
        return picture.std.ClipToProp(alpha.std.AddBorders(left, right, top, bottom, 0), "_Alpha")


def _placed(wanted: Fraction, room: int, step: int) -> tuple[int, int, int]:
    """The length of one side, and the borders before and after it."""
    length = min(max(round(wanted / step), 1) * step, room)
    before = (room - length) // 2 // step * step
    return length, before, room - length - before


def _black(target: vs.VideoFormat, is_full_range: bool) -> list[int]:
    if target.color_family == vs.RGB or target.sample_type == vs.FLOAT:
        return [0] * target.num_planes
    codes = (0 if is_full_range else 16, 128, 128)[: target.num_planes]
    return [code << target.bits_per_sample - 8 for code in codes]
