"""Looks at each source frame once, in a node of its own, and notes what the filter needs to know from afar."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import takewhile
from typing import Any, NamedTuple

import vapoursynth as vs

from vsbin.backends.base import Array
from vsbin.errors import Refusal
from vsbin.filter.coroutines import Coroutine, tiny_clip
from vsbin.filter.held import HeldFrames
from vsbin.filter.memory import Recent
from vsbin.filter.options import Deblurring, Options
from vsbin.filter.planes import Margins, alpha_of, frame_coding, gain_of, is_sound, margins_of
from vsbin.filter.props import absolute_time, duration_of
from vsbin.filter.repeats import LONGEST_REPEAT, is_repeat, read_cells
from vsbin.filter.thumbnails import read_thumbnail
from vsbin.likeness import THUMBNAIL, Unlikeness, unlikeness
from vsbin.stream.source import Coding

NOTES_KEPT, SKETCHES_KEPT = 2048, 8
ALIKE = Unlikeness()


@dataclass(kw_only=True, slots=True)
class Note:
    """Of one source frame. It holds no picture."""

    duration: Fraction | None
    time: float | None  # _AbsoluteTime
    deblurring: Deblurring
    refusal: str | None  # why no output frame can be made from it
    coding: Coding
    margins: Margins
    gain: float
    # Beside the frame before it:
    previous_duration: Fraction | None = None
    is_parted: bool = True  # by a mark from upstream, a broken sample, or a change of coding or of alpha
    unlikeness: Unlikeness = ALIKE
    # Only of a repeat, whose frame is not kept.
    repeat_props: dict[str, Any] | None = None
    # Filled in once the notes around it are known: whether a cut lies before it, and whether a cut or a pause does.
    is_cut: bool | None = None
    is_break: bool | None = None


class Notes:
    def __init__(self, source: vs.VideoNode, options: Options, held: HeldFrames) -> None:
        self.length = source.num_frames
        self._observer = observer = _Observer(options, held, source.num_frames)
        tiny = tiny_clip(source.num_frames)
        observed = vs.core.std.ModifyFrame(tiny, [tiny, source], observer.observe)
        # Another output frame may have had it observed since its note was found missing.
        self._observed = vs.core.std.FrameEval(tiny, lambda n: observed if observer.wants(n) else tiny)
        for node in (observed, self._observed):
            node.std.SetVideoCache(mode=0)

    def read(self, numbers: Iterable[int], into: dict[int, Note]) -> Coroutine[None]:
        missing = [number for number in numbers if number not in into]
        while missing:
            into.update((number, note) for number in missing if (note := self._observer.notes.get(number)))
            if missing := [number for number in missing if number not in into]:
                frames = {max(number - back, 0) for number in missing for back in (0, 1)}
                if wanted := sorted(filter(self._observer.wants, frames)):
                    yield [(self._observed, number) for number in wanted]


class _Sketch(NamedTuple):
    """What is kept of a frame until it has been compared with both its neighbours."""

    note: Note  # as if it began the clip
    ends_shot: bool
    starts_shot: bool
    kind: tuple[Coding, int | None]  # with the format of its alpha
    thumbnail: Array | None
    cells: Array | None
    props: dict[str, Any] | None


class _Observer:
    """VapourSynth hands it one frame at a time, in any order."""

    def __init__(self, options: Options, held: HeldFrames, length: int) -> None:
        self._options, self._held, self._length = options, held, length
        self.notes = Recent[Note](NOTES_KEPT)
        self._sketches = Recent[_Sketch](SKETCHES_KEPT + 2 * vs.core.num_threads)
        self._lock = threading.Lock()

    def wants(self, number: int) -> bool:
        with self._lock:
            if number not in self._sketches:
                return not self._is_noted(number)
            # A note can be forgotten while its sketches stay.
            return number not in self.notes and max(number - 1, 0) in self._sketches

    def observe(self, n: int, f: Sequence[vs.VideoFrame]) -> vs.VideoFrame:
        done, frame = f
        self._held.add(n, frame)
        sketches = {n + side: sketch for side in (-1, 1) if (sketch := self._sketches.get(n + side))}
        sketches[n] = _sketch(n, frame, self._options)
        notes = {0: sketches[0].note} if n == 0 else {}
        notes |= {k: _note(sketches[k - 1], sketches[k]) for k in (n, n + 1) if k - 1 in sketches and k in sketches}
        with self._lock:
            for number, note in notes.items():
                self.notes.add(number, note)
                self._release_repeats_before(number)
            self._sketches.add(n, sketches[n])
            for number in filter(self._is_noted, sketches):
                self._sketches.pop(number, None)
        return done

    def _is_noted(self, number: int) -> bool:
        """Beside both its neighbours."""
        return number in self.notes and (number + 1 in self.notes or number + 1 == self._length)

    def _release_repeats_before(self, number: int) -> None:
        """Once a short run of them has ended. They were held in case they began a pause."""
        notes = takewhile(bool, map(self.notes.get, range(number, number - LONGEST_REPEAT - 1, -1)))
        pictures = [number - back for back, note in enumerate(notes) if note and note.repeat_props is None]
        if pictures[:1] == [number] and len(pictures) > 1:
            self._held.drop(range(pictures[1] + 1, number))


def _sketch(number: int, frame: vs.VideoFrame, options: Options) -> _Sketch:
    props, deblurring, refusal = frame.props, options.deblurring, None
    try:
        deblurring = deblurring.overridden(props)
    except Refusal as bad:
        refusal = f"frame {number} has a bad property: {bad}"
    if props.get("_FieldBased"):
        refusal = f"frame {number} is interlaced; deinterlace the clip, or use std.SetFieldBased(0) if it is not"
    alpha, margins = alpha_of(frame), margins_of(frame)
    fits = not alpha or (alpha.width, alpha.height, len(alpha)) == (frame.width, frame.height, 1)
    if not fits:
        refusal = f"frame {number} has an _Alpha that is not one grey plane of the frame's own size"
    # A frame with a broken sample is a shot of its own, so that it spoils no other.
    sound = fits and is_sound(margins)
    note = Note(
        duration=duration_of(frame),
        time=absolute_time(frame),
        deblurring=deblurring,
        refusal=refusal,
        coding=frame_coding(frame, is_exposed=options.output_shutter > 0),
        margins=margins,
        gain=gain_of(frame) if sound else 1,
    )
    return _Sketch(
        note,
        starts_shot=not sound or bool(props.get("_SceneChangePrev")),
        ends_shot=not sound or bool(props.get("_SceneChangeNext")),
        kind=(note.coding, alpha.format.id if alpha else None),
        thumbnail=read_thumbnail(frame, THUMBNAIL) if sound and options.scene_threshold else None,
        cells=read_cells(frame) if sound and options.dedup else None,
        props=_plain_props(frame) if options.dedup else None,
    )


def _note(earlier: _Sketch, sketch: _Sketch) -> Note:
    note = replace(sketch.note, previous_duration=earlier.note.duration)
    if earlier.ends_shot or sketch.starts_shot or earlier.kind != sketch.kind:
        return note
    if earlier.cells is not None and sketch.cells is not None and is_repeat(earlier.cells, sketch.cells):
        return replace(note, is_parted=False, repeat_props=sketch.props)
    if earlier.thumbnail is None or sketch.thumbnail is None:
        return replace(note, is_parted=False)
    return replace(note, is_parted=False, unlikeness=unlikeness(earlier.thumbnail, sketch.thumbnail))


def _plain_props(frame: vs.VideoFrame) -> dict[str, Any]:
    return {name: value for name, value in frame.props.items() if not isinstance(value, vs.RawFrame)}
