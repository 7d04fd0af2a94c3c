"""Makes one output frame: reads the notes around it, finds its shot, has its picture painted, and labels it."""

import math
from collections.abc import Mapping
from fractions import Fraction
from functools import partial
from typing import Any

import vapoursynth as vs

from vsbin.backends.base import Backend
from vsbin.errors import Refusal
from vsbin.filter.coroutines import Coroutine, clip_made_by
from vsbin.filter.held import HeldFrames
from vsbin.filter.labels import Label
from vsbin.filter.notes import Notes
from vsbin.filter.options import OVERRIDES, Options
from vsbin.filter.painter import Lacking, Layer, Order, Painter, Started
from vsbin.filter.planes import alpha_of, filled, frame_bytes, widest
from vsbin.filter.plans import Plans, settings_of
from vsbin.filter.playhead import Playhead, Visit
from vsbin.filter.shots import Scan, position_among
from vsbin.filter.timing import Timing
from vsbin.filter.worker import Worker
from vsbin.stream.plan import SHUTTER_ANGLE, Plan
from vsbin.stream.source import Coding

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
        self._playhead = Playhead()
        self._held = HeldFrames(self._playhead, frame_bytes(source))
        self._notes = Notes(self._source, options, self._held)
        self._painter, self._worker = Painter(backend), worker

    def clip(self, frames_kept: int = FRAMES_KEPT) -> vs.VideoNode:
        made = clip_made_by(self._frame, self._timing.blank_output(self._source))
        made.std.SetVideoCache(mode=1, fixedsize=1, maxsize=frames_kept)
        # The script may set the cache of the node that it gets.
        return cached(made, 0)

    def _frame(self, n: int) -> Coroutine[vs.VideoFrame]:
        label = Label(self._timing, n, self._source)
        with self._playhead.visit(n, label.moment) as visit:
            scan, window = Scan(self._notes, self._options, visit), self._plans.usual.window
            # All at once, so that a decoder gets them in order.
            first, last = label.index + window[0], label.index + window[-1]
            visit.claim(first, last)
            yield from scan.read(min(first, label.first), max(last, label.last))
            moment = label.shown_moment(scan)
            note = scan.notes[math.floor(moment)]
            if note.refusal:
                raise Refusal(note.refusal)
            order = yield from self._order(moment, scan, visit)
            started = yield from self._painted(order)
        self._held.keep_only(visit.still_to_play())

        frame = filled(started.source, started.colour()) if started.colour else started.source.copy()
        if started.alpha:
            frame.props["_Alpha"] = filled(alpha_of(started.source), started.alpha())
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
        sides = [scan.notes[number] for number in shot[place : place + 1 + (time > 0)]]
        alphas = [note.alpha for note in sides if note.alpha]
        return Order(
            colour=Layer(plan, widest(note.colour.margins for note in sides), max(note.colour.gain for note in sides)),
            alpha=Layer(self._plan_for(shot, scan, alphas[0].coding), widest(a.margins for a in alphas), 1)
            if alphas
            else None,
            shot=shot,
            place=place,
            time=time,
            frame_settings={number: settings_of(scan.notes[number].deblurring) for number in shot},
            properties=self._plan_for([shot[place]], scan).properties,
            backward=visit.backward,
            slack=partial(self._playhead.slack, visit),
        )

    def _plan_for(self, numbers: list[int], scan: Scan, coding: Coding | None = None) -> Plan:
        try:
            return self._plans.serving(
                {scan.notes[number].deblurring for number in numbers}, coding or scan.notes[numbers[0]].colour.coding
            )
        except Refusal as refusal:
            frames = f"frames {numbers[0]} to {numbers[-1]}"
            raise Refusal(f"{' or '.join(OVERRIDES)} in {frames} cannot apply: {refusal}") from None

    def _painted(self, order: Order) -> Coroutine[Started]:
        """Asks again for frames that were noted earlier and are no longer held, in ever larger batches."""
        lent: dict[int, vs.VideoFrame] = {}
        asked: set[int] = set()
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
            batch = lacking[: min(len(asked) + 1, BATCH)]
            frames = yield [(self._source, number) for number in batch]
            asked.update(batch)
            for number, frame in zip(batch, frames, strict=True):
                lent[number] = frame
                self._held.add(number, frame)


def _take_props(frame: vs.VideoFrame, plain: Mapping[str, Any]) -> None:
    """A repeat's own properties. Those that are frames stay as its picture has them."""
    frames = {name: value for name, value in frame.props.items() if isinstance(value, vs.RawFrame)}
    frame.props = frames | dict(plain)
