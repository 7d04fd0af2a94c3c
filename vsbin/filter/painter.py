"""Queues the work for one picture, by asking the stream for it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import vapoursynth as vs

from vsbin.backends.base import Backend, Fetch
from vsbin.errors import Refusal
from vsbin.filter.planes import alpha_of, read_picture, write_picture
from vsbin.stream.plan import FRAME, SETTING, Plan, Property
from vsbin.stream.results import Results
from vsbin.stream.stream import Request, Stream

OUT_OF_MEMORY = 'the device is out of memory; close other programs that use it, scale down, or use model="fast"'


@dataclass(frozen=True, kw_only=True)
class Order:
    """A picture to make: at `time` after the one at `place` in the shot."""

    plan: Plan
    shot: Sequence[int]
    place: int
    time: Fraction
    frame_settings: Mapping[int, Mapping[str, float]]
    properties: Mapping[str, Property]
    backward: bool
    slack: Callable[[], tuple[int, int]]


@dataclass(frozen=True)
class Started:
    """A picture whose work is queued. None stands for the source's own."""

    source: vs.VideoFrame
    colour: Fetch | None
    alpha: Fetch | None
    numbers: dict[str, float]  # by the order's properties


@dataclass(frozen=True)
class Lacking:
    """The work stopped for want of this source frame. What was done is kept."""

    number: int


class _NotHeld(Exception):
    pass


class Painter:
    """For the worker's thread."""

    def __init__(self, backend: Backend[Any]) -> None:
        self._backend, self._results = backend, Results[Any]()
        self._streams: dict[int, Stream] = {}

    def start(self, order: Order, held: Callable[[int], vs.VideoFrame | None]) -> Started | Lacking | Refusal:
        def source(number: int) -> vs.VideoFrame:
            if (frame := held(number)) is None:
                raise _NotHeld(number)
            return frame

        try:
            return self._start(order, source)
        except _NotHeld as lack:
            return Lacking(*lack.args)
        except Refusal as refusal:
            return Refusal(*refusal.args)
        except Exception as error:
            if not self._backend.is_out_of_memory(error):
                raise
            self._results.trim(0, lambda _: False)
            return Refusal(OUT_OF_MEMORY)

    def _start(self, order: Order, source: Callable[[int], vs.VideoFrame]) -> Started:
        stream, request = self._stream(order.plan), self._request(order, "colour", source)
        numbers = {
            name: stream.number(tap, order.place, request) * scale
            for name, (tap, scale) in order.properties.items()
            # A frame alone may be broken, and then no step must see it.
            if len(order.shot) > 1 or order.plan.linked(tap.step) == SETTING
        }
        frame = source(order.shot[order.place])
        colour, alpha = self._picture(stream, request, source), None
        if alpha_of(frame):

            def alpha_source(number: int) -> vs.VideoFrame:
                return alpha_of(source(number))

            alpha = self._picture(stream, self._request(order, "alpha", alpha_source), alpha_source)
        stream.trim(request)
        return Started(frame, colour, alpha, numbers)

    def _stream(self, plan: Plan) -> Stream:
        if id(plan) not in self._streams:
            backend = self._backend
            self._streams[id(plan)] = Stream(plan, backend, results=self._results, start_number=backend.start_number)
        return self._streams[id(plan)]

    def _request(self, order: Order, layer: str, source: Callable[[int], vs.VideoFrame]) -> Request:
        return Request(
            shot=order.shot,
            place=order.place,
            read_frame=lambda step, number: read_picture(self._backend, source(number), order.plan, step),
            settings={"time": float(order.time)},
            frame_settings=order.frame_settings,
            layer=layer,
            backward=order.backward,
            slack=order.slack(),
        )

    def _picture(self, stream: Stream, request: Request, source: Callable[[int], vs.VideoFrame]) -> Fetch | None:
        # A frame alone has no motion.
        if len(request.shot) == 1:
            return None
        place, is_between = request.place, request.settings["time"] > 0
        step = stream.chosen(stream.plan.between if is_between else stream.plan.at_source, place, request)
        if step == FRAME:
            return None
        result = stream.result(step, place, request)
        sources = [source(request.frame_at(place + side)) for side in (0, is_between)]
        return self._backend.download(write_picture(self._backend, result["luma"], result["chroma"], sources))
