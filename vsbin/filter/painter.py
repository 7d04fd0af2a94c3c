"""Queues the work for one output frame: finds its shot, and asks the stream for its picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from vsbin.backends.base import Backend, Fetch
from vsbin.filter.cuts import Frames
from vsbin.filter.options import Options
from vsbin.filter.planes import alpha_of, read_picture, write_picture
from vsbin.filter.repeats import position_among
from vsbin.filter.shots import ShotFinder
from vsbin.stream.plan import FRAME, SETTING, Plan
from vsbin.stream.stream import Request, Stream


@dataclass(frozen=True)
class Started:
    """A frame whose work is queued. None stands for the source's own picture."""

    shot: range
    colour: Fetch | None
    alpha: Fetch | None
    numbers: dict[str, float]  # by the plan's properties


class Painter:
    """For one thread at a time."""

    def __init__(self, plan: Plan, backend: Backend[Any], options: Options) -> None:
        self._plan, self._backend, self._options = plan, backend, options
        self._stream = Stream(plan, backend)
        self.shots = ShotFinder(plan.window, options.scene_threshold, bool(options.dedup))

    def start(self, frames: Frames, index: int, time: Fraction) -> Started:
        """`frames` are those at the shot finder's offsets from frame `index`, as far as the clip goes."""
        shot, pictures = self.shots.around(index, frames)
        place, time = position_among(pictures, index + time)
        request = self._request("colour", frames, pictures, place, time)
        try:
            numbers = {
                name: self._stream.number(tap, place, request) * scale
                for name, (tap, scale) in self._plan.properties.items()
                # A frame alone may be broken, and then no step must see it.
                if len(pictures) > 1 or self._plan.linked(tap.step) == SETTING
            }
            colour, alpha = self._picture(request, frames, time), None
            if alphas := _alphas(frames, pictures):
                alpha = self._picture(self._request("alpha", alphas, pictures, place, time), alphas, time)
            return Started(shot, colour, alpha, numbers)
        finally:
            self._stream.trim(request)

    def _request(self, layer: str, frames: Frames, pictures: Sequence[int], place: int, time: Fraction) -> Request:
        def read_frame(step: str, number: int) -> dict[str, Any]:
            return read_picture(self._backend, frames[number], self._plan, step)

        shutter = (self._options.shutter or 0) / 360
        settings = {"time": float(time), "shutter": shutter, "deblur": self._options.deblur}
        return Request(shot=pictures, place=place, read_frame=read_frame, settings=settings, layer=layer)

    def _picture(self, request: Request, frames: Frames, time: Fraction) -> Fetch | None:
        place = request.place
        step = self._stream.chosen(self._plan.between if time else self._plan.at_source, place, request)
        # A frame alone has no motion.
        if step == FRAME or len(request.shot) == 1:
            return None
        result = self._stream.result(step, place, request)
        sources = [frames[request.frame_at(place + side)] for side in (0, time > 0)]
        return self._backend.download(write_picture(self._backend, result["luma"], result["chroma"], sources))


def _alphas(frames: Frames, pictures: Sequence[int]) -> Frames | None:
    """Unless a picture has none."""
    alphas = {}
    for number in pictures:
        if not (alpha := alpha_of(frames[number])):
            return None
        alphas[number] = alpha
    return alphas
