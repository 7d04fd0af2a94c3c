"""Tries the join before the work starts, and names each thing that the output converts or leaves out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

from vsbin.errors import Refusal
from vsbin.jobs import ffmpeg
from vsbin.jobs.ffmpeg import Facts
from vsbin.jobs.reading.indexing import is_avif
from vsbin.jobs.reading.packets import Edit
from vsbin.jobs.reading.source import Examined
from vsbin.jobs.request import say
from vsbin.jobs.writing import apart, carried, spatial, tags, timecode
from vsbin.jobs.writing.carried import Retiming, Way
from vsbin.jobs.writing.encoders import split_options
from vsbin.jobs.writing.muxing import Muxing

TRIAL = "rehearsal"
NOTHING_HELD: Facts = {"format": {}, "streams": [{}]}


def rehearsed(muxing: Muxing, sample: Path) -> Muxing:
    """With the best way that works for each stream."""
    streams, suffix = list(_other_streams(muxing.found)), muxing.request.output.suffix
    choices = [_ways(muxing, stream) for stream in streams]
    best, held = [ways[0] if ways else None for ways in choices], NOTHING_HELD
    has_facts = any(_lost(muxing, NOTHING_HELD))
    if not muxing.container.is_pictures and (any(best) or has_facts or split_options(muxing.request.encoder)[1]):
        if _failure(muxing, sample, best):
            best = [next((way for way in ways if not _failure(muxing, sample, [way])), None) for ways in choices]
            if failure := _failure(muxing, sample, best):
                raise Refusal(f"the encode failed: {failure}")
        if has_facts:
            held = ffmpeg.probe("-show_streams", "-show_format", str(sample.with_stem(TRIAL)))
    for trial in (sample, sample.with_stem(TRIAL)):
        trial.unlink(missing_ok=True)
    for stream, way in zip(streams, best, strict=True):
        if not way:
            say(f"{suffix} cannot hold {carried.title(stream)}, so it is left out")
        elif way.is_conversion:
            cause = "the edits to " if _edit(muxing.found, stream) == "inside" else ""
            say(f"{suffix} cannot hold {cause}{carried.title(stream)}, so it is converted to {way.options['c']}")
    for thing in _lost(muxing, held):
        say(f"{suffix} cannot hold {thing}")
    ways = [apart.prepared(muxing, way, _retiming(muxing, way.stream)) for way in best if way]
    return replace(muxing, ways=(*ways, *apart.captions(muxing)))


def _failure(muxing: Muxing, sample: Path, ways: Sequence[Way | None]) -> str | None:
    try:
        muxing.write_trial(sample, list(filter(None, ways)), sample.with_stem(TRIAL))
    except ffmpeg.Failed as failure:
        return str(failure)
    return None


def _other_streams(found: Examined) -> Iterator[Facts]:
    for stream in found.facts["streams"]:
        # The muxer makes these anew, from the timecode and the chapters.
        is_remade = stream.get("codec_type") == "data" and stream.get("codec_tag_string") in ("tmcd", "text")
        is_poster = is_avif(found.facts) and stream.get("nb_frames") == "1"
        if found.source.file and stream["index"] != found.source.file.stream["index"]:
            yield from [] if is_remade or is_poster or stream.get("codec_name") == "dvd_nav_packet" else [stream]


def _ways(muxing: Muxing, stream: Facts) -> list[Way]:
    if muxing.container.is_pictures:
        return []
    return carried.ways(stream, muxing.container, _retiming(muxing, stream), _edit(muxing.found, stream))


def _edit(found: Examined, stream: Facts) -> Edit:
    is_editable = found.source.file and found.source.file.container.startswith("mov")
    return found.packets[stream["index"]].edit(stream, max(found.start_time, 0)) if is_editable else None


def _retiming(muxing: Muxing, stream: Facts) -> Retiming | None:
    """Subtitles that an edit list trims are cut as for a section."""
    is_trimmed = stream.get("codec_type") == "subtitle" and _edit(muxing.found, stream)
    return muxing.retiming or (Retiming(Fraction(1), muxing.schedule.end) if is_trimmed else None)


def _lost(muxing: Muxing, output: Facts) -> Iterator[str]:
    found, video = muxing.found, output["streams"][0]
    if not found.source.file or found.source.file.first_number is not None:
        return
    yield from spatial.lost(found.source.file.stream, video)
    written = {key.lower(): value for key, value in video.get("tags", {}).items()}
    if timecode.of_output(found, muxing.schedule) and "timecode" not in written:
        yield "the timecode"
    if lost := tags.lost(found, output):
        yield f"these tags: {', '.join(lost)}"
    if found.facts["chapters"] and muxing.container.is_pictures:
        yield "the chapters"
