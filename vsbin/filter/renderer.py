"""Makes one output frame: reads the notes around it, finds its shot, has its picture painted, and labels it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

import vapoursynth as vs

from vsbin.backends.base import Backend
from vsbin.errors import Refusal
from vsbin.filter.coroutines import Coroutine, clip_made_by
from vsbin.filter.exposure import MARGIN, exposure_time, pieces_of
from vsbin.filter.held import HeldFrames
from vsbin.filter.labels import Label
from vsbin.filter.notes import Note, Notes
from vsbin.filter.options import OVERRIDES, Options
from vsbin.filter.painter import Lacking, Order, Painter, Started
from vsbin.filter.planes import filled, frame_bytes, samples_of, widest
from vsbin.filter.plans import Plans, settings_of
from vsbin.filter.playhead import Playhead, Visit
from vsbin.filter.shots import Scan, position_among
from vsbin.filter.timing import Timing
from vsbin.filter.worker import Worker
from vsbin.stream.plan import SHUTTER_ANGLE, Plan
from vsbin.stream.source import GAIN, MARGINS

# For stepping back. A finished frame takes far less room than the results that it was made from.
FRAMES_KEPT = 16
# The most source frames that are asked for again at once.
BATCH = 16


def cached(clip: vs.VideoNode, frames: int) -> vs.VideoNode:
    """On a node of our own, so that the user's keeps its settings."""
    clip = clip.std.SetFrameProps()
    clip.std.SetVideoCache(mode=int(frames > 0), fixedsize=1, maxsize=frames)
    return clip


class Renderer:
    def __init__(
        self,
        source: vs.VideoNode,
        timing: Timing,
        options: Options,
        plans: Plans,
        backend: Backend[Any],
        worker: Worker,
    ) -> None:
        self._source = cached(source, 0)
        self._timing, self._options, self._plans = timing, options, plans
        self._playhead = Playhead(vs.core.num_threads)
        self._held = HeldFrames(self._playhead, frame_bytes(source), vs.core.num_threads)
        self._notes = Notes(self._source, options, self._held)
        self._painter, self._worker = Painter(backend), worker

    def clip(self, frames_kept: int = FRAMES_KEPT) -> vs.VideoNode:
        made = clip_made_by(self._frame, self._timing.blank_output(self._source))
        made.std.SetVideoCache(mode=1, fixedsize=1, maxsize=frames_kept)
        # The script may set the cache of the node that it gets.
        return cached(made, 0)

    def _frame(self, n: int) -> Coroutine[vs.VideoFrame]:
        label, window = Label(self._timing, n, self._source), self._plans.usual.window
        time = exposure_time(self._timing, n, angle) if (angle := self._options.output_shutter) else Fraction(0)
        with self._playhead.visit(n, label.moment) as visit:
            scan = Scan(self._notes, self._options, visit)
            # All at once, so that a decoder gets them in order.
            first, last = math.floor(label.moment - time / 2) + window[0], label.index + window[-1]
            visit.claim(first, last)
            yield from scan.read(min(first, label.first), max(last, label.last))
            moment = label.shown_moment(scan)
            note = scan.notes[math.floor(moment)]
            if note.refusal:
                raise Refusal(note.refusal)
            order = yield from self._order(moment, scan, visit)
            picture = order.shot[order.place]
            source = self._held.get(picture) or (yield [(self._source, picture)])[0]
            order = replace(order, kinds={name: plane.dtype for name, plane in samples_of(source).items()})
            if time and len(order.shot) > 1:
                started = yield from self._exposed(order, moment, time, scan, visit)
            else:
                started = yield from self._painted(order)
        self._held.keep_only(visit)

        frame = filled(source, started.fetch()) if started.fetch else source.copy()
        if note.repeat_props is not None:
            _take_props(frame, note.repeat_props)
        frame.props.update({SHUTTER_ANGLE: 0.0} | started.numbers)
        label.write(frame, scan)
        return frame

    def _order(self, moment: Fraction, scan: Scan, visit: Visit) -> Coroutine[Order]:
        index, window = math.floor(moment), self._plans.usual.window
        while True:
            shot = yield from scan.shot_around(index, window)
            plan = self._plan_for(shot, scan)
            if plan.window.start >= window.start and plan.window.stop <= window.stop:
                break
            window = range(min(plan.window.start, window.start), max(plan.window.stop, window.stop))
        place, time = position_among(shot, moment)
        return Order(
            plan=plan,
            shot=shot,
            place=place,
            time=time,
            settings=_range_settings([scan.notes[number] for number in shot[place : place + 1 + (time > 0)]]),
            frame_settings={number: settings_of(scan.notes[number].deblurring) for number in shot},
            properties=self._plan_for([shot[place]], scan).properties,
            backward=visit.backward,
            others=partial(self._playhead.others, visit),
        )

    def _plan_for(self, numbers: list[int], scan: Scan) -> Plan:
        try:
            return self._plans.serving({scan.notes[n].deblurring for n in numbers}, scan.notes[numbers[0]].coding)
        except Refusal as refusal:
            frames = f"frames {numbers[0]} to {numbers[-1]}"
            raise Refusal(f"{' or '.join(OVERRIDES)} in {frames} cannot apply: {refusal}") from None

    def _exposed(self, own: Order, moment: Fraction, time: Fraction, scan: Scan, visit: Visit) -> Coroutine[Started]:
        """`own` is the order for the same frame with no blur."""
        index, reach = math.floor(moment), math.ceil(time / 2) + 1
        yield from scan.read(index - reach, index + reach)
        first, last = scan.shot_within(index, index - reach, index + reach)
        pieces = pieces_of(moment, time, first, last)
        numbers: dict[str, float] = {}
        settings = _range_settings([scan.notes[number] for number in range(first, last + 1)])
        started = Started({}, {})
        for count, piece in enumerate(pieces, 1):
            visit.move_to(math.floor(piece.moment))
            order = yield from self._order(piece.moment, scan, visit)
            if order.place == len(order.shot) - 1:
                # The shot ends in repeats.
                order = yield from self._order(order.shot[-1] - MARGIN, scan, visit)
            gap = order.shot[order.place + 1] - order.shot[order.place]
            order = replace(
                order,
                settings=settings | {"span": float(piece.length / gap), "share": 1 / count},
                properties=own.properties if count == len(pieces) // 2 + 1 else {},
                kinds=own.kinds if count == len(pieces) else None,
                exposed=started.exposed,
            )
            started = yield from self._painted(order)
            numbers |= started.numbers
            self._held.keep_only(visit)
        return started._replace(numbers=numbers)

    def _painted(self, order: Order) -> Coroutine[Started]:
        """Asks again for frames that are no longer held, in batches that grow as the work goes through them."""
        lent: dict[int, vs.VideoFrame] = {}
        asked: set[int] = set()
        batch: list[int] = []
        while True:
            paint = partial(self._painter.start, order, lambda number: lent.get(number) or self._held.get(number))
            outcome = yield from self._worker.run(paint)
            if isinstance(outcome, Refusal):
                raise Refusal(*outcome.args)
            if not isinstance(outcome, Lacking):
                return outcome
            # A batch is let go once it is passed. If the work comes back to it, all stay, so that it must end.
            if outcome.number not in asked:
                lent.clear()
            lacking = [n for n in order.shot if n == outcome.number or (n > outcome.number and not self._held.get(n))]
            batch = lacking[: min(2 * len(batch), BATCH) if batch and outcome.number > batch[0] else 1]
            frames = yield [(self._source, number) for number in batch]
            asked.update(batch)
            for number, frame in zip(batch, frames, strict=True):
                lent[number] = frame
                self._held.add(number, frame)


def _range_settings(notes: Sequence[Note]) -> dict[str, float]:
    """For a picture that is made of these frames."""
    margins = widest([note.margins for note in notes])
    limits = {
        setting: margin for name, both in margins.items() for setting, margin in zip(MARGINS[name], both, strict=True)
    }
    return limits | {GAIN: max(note.gain for note in notes)}


def _take_props(frame: vs.VideoFrame, plain: Mapping[str, Any]) -> None:
    """A repeat's own properties. Those that are frames stay as its picture has them."""
    frames = {name: value for name, value in frame.props.items() if isinstance(value, vs.RawFrame)}
    frame.props = frames | dict(plain)
