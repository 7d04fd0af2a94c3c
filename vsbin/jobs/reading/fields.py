"""Makes whole pictures of interlaced and telecined video."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Literal

import vapoursynth as vs

Kind = Literal["progressive", "paired", "telecined", "interlaced"]

TOP_FIRST, BOTTOM_FIRST = 2, 1
EXPLANATIONS: dict[Kind, str] = {
    "paired": "the video is flagged as interlaced, but its fields pair into whole pictures; matching them with vivtc",
    "telecined": "the video is telecined; recovering the film with vivtc",
    "interlaced": "the video is interlaced; deinterlacing it with bwdif",
}


@dataclass(frozen=True)
class Scan:
    kind: Kind
    order: int = TOP_FIRST
    overrides_flags: bool = False
    uses_each_field: bool = False

    @property
    def pictures_per_frame(self) -> Fraction:
        return Fraction(4, 5) if self.kind == "telecined" else Fraction(1 + self.uses_each_field)

    def whole_pictures(self, clip: vs.VideoNode) -> vs.VideoNode:
        if self.overrides_flags:
            clip = clip.std.SetFieldBased(0 if self.kind == "progressive" else self.order)
        if self.kind == "progressive":
            whole = self._deinterlaced_where("_FieldBased", clip, clip)
        elif self.kind == "interlaced":
            whole = self._deinterlaced(clip)
        else:
            whole = self._deinterlaced_where("_Combed", self.matched(clip), clip)
        if self.kind == "telecined":
            whole = eight_bit(whole).vivtc.VDecimate(clip2=whole)
        # vivtc's cut marks come from a cruder test than the filter's own.
        marks = [] if self.kind == "progressive" else ["_SceneChangePrev", "_SceneChangeNext"]
        return whole.std.RemoveFrameProps(["_FieldBased", *marks])

    def matched(self, clip: vs.VideoNode) -> vs.VideoNode:
        return eight_bit(clip).vivtc.VFM(int(self.order == TOP_FIRST), chroma=False, clip2=clip)

    def _deinterlaced(self, clip: vs.VideoNode) -> vs.VideoNode:
        return clip.bwdif.Bwdif(int(self.order == TOP_FIRST) + 2 * self.uses_each_field)

    def _deinterlaced_where(self, mark: str, clip: vs.VideoNode, woven: vs.VideoNode) -> vs.VideoNode:
        """For a stray frame of video among film."""
        # Made on first need, since bwdif refuses some formats that progressive clips have.
        deinterlaced = cache(lambda: self._deinterlaced(woven))
        return clip.std.FrameEval(lambda n, f: deinterlaced() if f.props.get(mark) else clip, clip, [clip, woven])


def eight_bit(clip: vs.VideoNode) -> vs.VideoNode:
    """What vivtc and ffmpeg's detector can judge."""
    if clip.format.id in (vs.YUV420P8, vs.YUV422P8, vs.YUV444P8):
        return clip
    plane = clip.std.ShufflePlanes(int(clip.format.color_family == vs.RGB), vs.GRAY)
    return plane.std.RemoveFrameProps("_Matrix").resize.Point(format=vs.GRAY8)
