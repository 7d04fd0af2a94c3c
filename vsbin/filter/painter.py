"""Queues the work for one picture, by asking the stream for it."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import vapoursynth as vs

from vsbin.backends.base import Array, Backend, Fetch
from vsbin.colour import ycc_from_rgb
from vsbin.errors import Refusal
from vsbin.filter.planes import luma_weights, samples_of, scales_of
from vsbin.stream.plan import FRAME, SETTING, Plan, Property
from vsbin.stream.results import Results
from vsbin.stream.source import PLANES, Channel
from vsbin.stream.stream import Request, Stream

OUT_OF_MEMORY = 'the device is out of memory; close other programs that use it, scale down, or use model="fast"'

# Results that stay with the back end.
type Pictures = Mapping[Channel, Mapping[str, Any]]


@dataclass(frozen=True, kw_only=True)
class Order:
    """A picture to make, at `time` after the one at `place` in the shot."""

    plan: Plan
    shot: Sequence[int]
    place: int
    time: Fraction
    settings: Mapping[str, float]  # but for the time. With a `span`, it is a piece of an exposure
    frame_settings: Mapping[int, Mapping[str, float]]
    properties: Mapping[str, Property]
    backward: bool
    others: Callable[[], Sequence[int]]
    # The type of each plane to fetch, by its name. None for a piece that more will be added to.
    kinds: Mapping[str, np.dtype[Any]] | None = None
    exposed: Pictures = field(default_factory=dict)  # the pieces before it


class Started(NamedTuple):
    """A picture whose work is queued. With no fetch and no exposure, it is the source's own."""

    numbers: dict[str, float]  # by the order's properties
    exposed: Pictures
    fetch: Fetch | None = None  # of the colour's planes, then any alpha


class Lacking(NamedTuple):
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
        def read_frame(_: str, number: int) -> dict[str, Any]:
            if (frame := held(number)) is None:
                raise _NotHeld(number)
            return self._uploaded(frame)

        stream = self._stream(order.plan)
        request = Request(
            shot=order.shot,
            place=order.place,
            read_frame=read_frame,
            settings={"time": float(order.time), **order.settings},
            frame_settings=order.frame_settings,
            backward=order.backward,
            others=order.others(),
        )
        try:
            started = self._started(stream, request, order)
        except _NotHeld as lack:
            return Lacking(*lack.args)
        except Refusal as refusal:
            return Refusal(*refusal.args)
        except Exception as error:
            if not self._backend.is_out_of_memory(error):
                raise
            self._results.trim(0, lambda _: False)
            return Refusal(OUT_OF_MEMORY)
        stream.trim(request)
        return started

    def _started(self, stream: Stream, request: Request, order: Order) -> Started:
        plan, is_alone = order.plan, len(order.shot) == 1
        numbers = {
            name: stream.number(tap, order.place, request) * scale
            for name, (tap, scale) in order.properties.items()
            # A frame alone may be broken, and then no step must see it.
            if not is_alone or plan.linked(tap.step) == SETTING
        }
        is_piece = "span" in order.settings
        if is_alone or not (is_piece or order.time or _is_deblurred(stream, request)):
            return Started(numbers, {})
        exposed = {each: _exposed(stream, request, each, order.exposed) for each in plan.channels if is_piece}
        if not order.kinds:
            return Started(numbers, exposed)
        planes: dict[str, Any] = {}
        for channel in plan.channels:
            developed = is_piece and stream.run(channel.developed, request, {channel.exposed: exposed[channel]})
            planes |= stream.run(channel.output, request, {channel.shown: developed} if developed else {})
        narrowed = [self._backend.narrowed(planes[name], kind) for name, kind in order.kinds.items()]
        return Started(numbers, {}, self._backend.download(narrowed))

    def _stream(self, plan: Plan) -> Stream:
        if id(plan) not in self._streams:
            backend = self._backend
            self._streams[id(plan)] = Stream(plan, backend, results=self._results, start_number=backend.start_number)
        return self._streams[id(plan)]

    def _uploaded(self, frame: vs.VideoFrame) -> dict[str, Any]:
        """As SOURCE."""
        scales = scales_of(frame)
        facts = tuple(scales.get(name, (0, 1)) for name in PLANES), luma_weights(frame)
        if facts not in self._facts:
            self._facts[facts] = {name: self._backend.upload(array) for name, array in _as_arrays(*facts).items()}
        planes = {name: self._backend.upload(plane[None, None]) for name, plane in samples_of(frame).items()}
        return planes | self._facts[facts]


def _is_deblurred(stream: Stream, request: Request) -> bool:
    return stream.chosen(stream.plan.at_source, request.place, request) != stream.plan.linked(FRAME)


def _exposed(stream: Stream, request: Request, channel: Channel, before: Pictures) -> Mapping[str, Any]:
    if not before:
        return stream.result(channel.piece, request.place, request)
    return stream.run(channel.together, request, {channel.exposed: before[channel]})


def _as_arrays(scales: Sequence[tuple[int, int]], weights: tuple[float, float]) -> dict[str, Array]:
    matrix = ycc_from_rgb(*weights)
    facts = {"scales": np.reshape(scales, (1, -1, 1, 1)), "matrix": np.stack([matrix, np.linalg.inv(matrix)])[None]}
    return {name: array.astype(np.float32) for name, array in facts.items()}
