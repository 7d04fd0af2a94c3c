"""Queues the work for one picture, by asking the stream for it."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import vapoursynth as vs

from vsbin.backends.base import Array, Backend, Fetch
from vsbin.colour import ycc_from_rgb
from vsbin.errors import Refusal
from vsbin.filter.planes import Margins, alpha_of, luma_weights, planes_of, scales_of
from vsbin.stream.plan import FRAME, SETTING, Plan, Property
from vsbin.stream.results import Results
from vsbin.stream.source import FACTS, GAIN, MARGINS, PLANES
from vsbin.stream.stream import Request, Stream

OUT_OF_MEMORY = 'the device is out of memory; close other programs that use it, scale down, or use model="fast"'


class Layer(NamedTuple):
    plan: Plan
    margins: Margins
    gain: float


@dataclass(frozen=True, kw_only=True)
class Order:
    """A picture to make: at `time` after the one at `place` in the shot."""

    colour: Layer
    alpha: Layer | None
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
        self._facts: dict[Hashable, dict[str, Any]] = {}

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
        stream, request = self._stream(order.colour.plan), self._request(order, order.colour, source)
        numbers = {
            name: stream.number(tap, order.place, request) * scale
            for name, (tap, scale) in order.properties.items()
            # A frame alone may be broken, and then no step must see it.
            if len(order.shot) > 1 or stream.plan.linked(tap.step) == SETTING
        }
        frame = source(order.shot[order.place])
        colour, alpha = self._picture(stream, request, frame), None
        if order.alpha:
            for_alpha = replace(self._request(order, order.alpha, lambda n: alpha_of(source(n))), layer="alpha")
            alpha = self._picture(self._stream(order.alpha.plan), for_alpha, alpha_of(frame))
        stream.trim(request)
        return Started(frame, colour, alpha, numbers)

    def _stream(self, plan: Plan) -> Stream:
        if id(plan) not in self._streams:
            backend = self._backend
            self._streams[id(plan)] = Stream(plan, backend, results=self._results, start_number=backend.start_number)
        return self._streams[id(plan)]

    def _request(self, order: Order, layer: Layer, source: Callable[[int], vs.VideoFrame]) -> Request:
        margins = dict(zip(chain(*MARGINS), chain(*layer.margins), strict=False))
        return Request(
            shot=order.shot,
            place=order.place,
            read_frame=lambda _, number: self._uploaded(source(number)),
            settings={"time": float(order.time), GAIN: layer.gain, **margins},
            frame_settings=order.frame_settings,
            backward=order.backward,
            slack=order.slack(),
        )

    def _uploaded(self, frame: vs.VideoFrame) -> dict[str, Any]:
        """As SOURCE."""
        planes = (self._backend.upload(plane[None, None]) for plane in planes_of(frame))
        facts = tuple(scales_of(frame)), luma_weights(frame)
        if facts not in self._facts:
            self._facts[facts] = {name: self._backend.upload(array) for name, array in _as_arrays(*facts).items()}
        return dict(zip(PLANES, planes, strict=False)) | self._facts[facts]

    def _picture(self, stream: Stream, request: Request, like: vs.VideoFrame) -> Fetch | None:
        plan, backend = stream.plan, self._backend
        # A frame alone has no motion.
        if len(request.shot) == 1:
            return None
        if not request.settings["time"] and stream.chosen(plan.at_source, request.place, request) == plan.linked(FRAME):
            return None
        kind = np.asarray(like[0]).dtype
        planes = stream.result(plan.output, request.place, request).values()
        return backend.download([backend.narrowed(plane, kind) for plane in planes])


def _as_arrays(scales: Sequence[tuple[int, int]], weights: tuple[float, float]) -> dict[str, Array]:
    matrix = ycc_from_rgb(*weights)
    facts = {"scales": np.resize(scales, FACTS["scales"]), "matrix": np.stack([matrix, np.linalg.inv(matrix)])[None]}
    return {name: array.astype(np.float32) for name, array in facts.items()}
