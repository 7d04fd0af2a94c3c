"""Joins the encoded video with the rest of the source. It is rehearsed first, so that no night's work ends in a no."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

from vsbin.errors import Refusal
from vsbin.jobs import ffmpeg
from vsbin.jobs.ffmpeg import Facts
from vsbin.jobs.reading.source import Examined
from vsbin.jobs.request import Request, say
from vsbin.jobs.schedule import Schedule
from vsbin.jobs.writing import carried
from vsbin.jobs.writing.carried import Retiming, Way
from vsbin.jobs.writing.chunks import read_back
from vsbin.jobs.writing.containers import Container
from vsbin.jobs.writing.encoders import split_options

COVER_TYPES = {"mjpeg": "jpeg", "png": "png", "bmp": "bmp", "gif": "gif", "webp": "webp", "tiff": "tiff"}


@dataclass(frozen=True, kw_only=True)
class Muxing:
    request: Request
    found: Examined
    schedule: Schedule
    container: Container
    encoded: Facts  # ffprobe's account of a sample of the video
    folder: Path
    ways: tuple[Way, ...] = ()

    def rehearsed(self, sample: Path) -> "Muxing":
        """With the best way that works for each stream. Says which are converted, and which are left out."""
        streams = list(_other_streams(self.found))
        choices = [
            [] if self.container.is_pictures else carried.ways(s, self.container, self._retiming) for s in streams
        ]
        best = [ways[0] if ways else None for ways in choices]
        if not self.container.is_pictures and self._failure(sample, list(filter(None, best))):
            best = [next((way for way in ways if not self._failure(sample, [way])), None) for ways in choices]
            if failure := self._failure(sample, list(filter(None, best))):
                raise Refusal(f"the encode failed: {failure}")
        for trial in (sample, sample.with_stem("rehearsal")):
            trial.unlink(missing_ok=True)
        suffix = self.request.output.suffix
        for stream, way in zip(streams, best, strict=True):
            if not way:
                say(f"{suffix} cannot hold {carried.title(stream)}, so it is left out")
            elif way.is_conversion:
                say(f"{suffix} cannot hold {carried.title(stream)}, so it is converted to {way.options['c']}")
        return replace(self, ways=tuple(map(self._prepared, filter(None, best))))

    def write(self, playlist: Path, draft: Path) -> None:
        schedule = self.schedule
        video = ["-itsoffset", f"{schedule.delay:.6f}", "-f", "concat", "-i", playlist.name]
        ending = ["-t", f"{schedule.end:.6f}"] if self._retiming else []
        if schedule.holds_last_frame:
            # Encoders forget durations, and every frame but the last has the next one's start to go by.
            start, end = (float(int(stamp) * schedule.tick) for stamp in schedule.stamps[-2:])
            duration = rf"if(gte((PTS-STARTPTS)*TB\,{start - 0.0005:.6f})\,{end - start:.6f}/TB\,DURATION)"
            ending += ["-bsf:0", f"setts=pts=PTS:dts=DTS:duration={duration}"]
        try:
            # The playlist's entries are resolved as URLs, which a folder's name may not be fit for.
            shift = self.found.start_time - schedule.zero
            ffmpeg.run(*self._arguments(video, self.ways, shift, [*ending, str(draft)]), folder=playlist.parent)
        except ffmpeg.Failed as failure:
            raise Refusal(f"the output could not be written: {failure}") from None
        read_back(str(draft), len(schedule.frames))

    def _prepared(self, way: Way) -> Way:
        """ffmpeg 5 loses the last line of subtitles that it both converts and retimes, so they are converted first."""
        if not (self._retiming and way.is_conversion and way.stream["codec_type"] == "subtitle"):
            return way
        path = self.folder / f"subtitles{way.stream['index']}{self.request.output.suffix}"
        picking = ["-map", f"0:{way.stream['index']}", "-map_chapters", "-1", *way.arguments(0)]
        ffmpeg.run("-i", str(self.request.source), *picking, str(path), *self._anchors([0]))
        start = float(ffmpeg.probe("-show_format", str(path))["format"].get("start_time", 0))
        return Way(way.stream, {"c": "copy"} | carried.subtitle_timing(self._retiming), apart=(path, start))

    @property
    def _retiming(self) -> Retiming | None:
        slow = self.request.slow or Fraction(1)
        return Retiming(slow, self.schedule.end / slow) if self.request.is_section or slow != 1 else None

    def _failure(self, sample: Path, ways: Sequence[Way]) -> str | None:
        if not ways and not split_options(self.request.encoder)[1]:
            return None
        try:
            target = ["-t", "1", str(sample.with_stem("rehearsal"))]
            ffmpeg.run(*self._arguments(["-i", str(sample)], ways, 0, target))
        except ffmpeg.Failed as failure:
            return str(failure)
        return None

    def _arguments(self, video: list[str], ways: Sequence[Way], shift: float, target: list[str]) -> list[str]:
        inputs, options, readers = [video], ["-map", "0:v:0", "-c", "copy", *self._video_options()], list[int]()

        def reader(*arguments: str) -> int:
            inputs.append(list(arguments))
            return len(inputs) - 1

        def source_reader() -> int:
            readers.append(reader("-fflags", "+genpts", "-itsoffset", f"{shift:.6f}", "-i", str(self.request.source)))
            return readers[-1]

        file = self.found.source.file
        if file and file.first_number is None:
            main = source_reader()
            chapters = reader("-f", "ffmetadata", "-i", str(self._chapters())) if self._retiming else main
            options += ["-map_metadata", str(main), "-map_chapters", str(chapters), *self._creation_time()]
            # Waiting for the next line would run the sound far ahead of the picture, if one reader had both.
            lines = source_reader() if any(way.stream["codec_type"] == "subtitle" for way in ways) else main
            attached = [way for way in ways if carried.is_cover(way.stream) and self.container.is_matroska]
            mapped = sorted((way for way in ways if way not in attached), key=_place)
            for position, way in enumerate(mapped, 1):
                if carried.is_cover(way.stream):
                    cover = reader("-f", "image2", "-pattern_type", "none", "-i", str(self._cover(way.stream)))
                    options += ["-map", str(cover), f"-disposition:{position}", "attached_pic"]
                elif way.apart:
                    apart = reader("-itsoffset", f"{shift + way.apart[1]:.6f}", "-i", str(way.apart[0]))
                    options += ["-map", f"{apart}:0", *way.arguments(position)]
                else:
                    number = lines if way.stream["codec_type"] == "subtitle" else main
                    options += ["-map", f"{number}:{way.stream['index']}", *way.arguments(position)]
            for position, way in enumerate(attached, 1 + len(mapped)):
                options += self._attaching(way.stream, position)

        options += [*split_options(self.request.encoder)[1], "-f", self.container.muxer, *target]
        return [*(word for words in inputs for word in words), *options, *self._anchors(readers)]

    def _video_options(self) -> list[str]:
        file = self.found.source.file
        tags = {key.lower(): value for key, value in (file.stream if file else {}).get("tags", {}).items()}
        kept = [key for key in ("language", "title", "timecode") if key in tags]
        if self._retiming and "timecode" in kept:
            kept.remove("timecode")
        options = ["-disposition:0", "default"]
        options += [word for key in kept for word in ("-metadata:s:0", f"{key}={tags[key]}")]
        if self.encoded["codec_name"] == "hevc" and not self.container.is_matroska:
            # Apple's players refuse ffmpeg's default tag.
            options += ["-tag:0", "hvc1"]
        return options

    def _creation_time(self) -> list[str]:
        """Libraries sort by it, and ffmpeg drops it."""
        time = self.found.facts["format"].get("tags", {}).get("creation_time")
        return ["-metadata", f"creation_time={time}"] if time else []

    def _anchors(self, readers: list[int]) -> list[str]:
        """In a transport stream, ffmpeg counts time from the earliest stream in use. So the earliest of all is used."""
        file = self.found.source.file
        if not readers or not file or file.container not in ("mpegts", "mpeg", "ogg"):
            return []
        timed = [stream for stream in self.found.facts["streams"] if "start_time" in stream]
        earliest = min(timed, key=lambda stream: float(stream["start_time"]), default=file.stream)
        discarded = ["-copy_unknown", "-c", "copy", "-copyinkf", "-frames", "1", "-f", "null", "-"]
        return [word for number in readers for word in ("-map", f"{number}:{earliest['index']}", *discarded)]

    def _cover(self, stream: Facts) -> Path:
        path = self.folder / f"cover{stream['index']}.{COVER_TYPES.get(stream['codec_name'], 'png')}"
        picking = ["-map", f"0:{stream['index']}", "-c", "copy", "-frames", "1"]
        path.write_bytes(ffmpeg.run("-i", str(self.request.source), *picking, "-f", "image2pipe", "-"))
        return path

    def _attaching(self, stream: Facts, position: int) -> list[str]:
        """ffmpeg would make a video track of it."""
        cover = self._cover(stream)
        name = stream.get("tags", {}).get("filename", f"cover{cover.suffix.replace('jpeg', 'jpg')}")
        tags = (f"filename={name}", f"mimetype=image/{cover.suffix[1:]}")
        return ["-attach", str(cover), *(word for tag in tags for word in (f"-metadata:s:{position}", tag))]

    def _chapters(self) -> Path:
        assert self._retiming
        lines, length, slow = [";FFMETADATA1"], self._retiming.length, float(self._retiming.slow)
        for chapter in self.found.facts["chapters"]:
            times = (float(chapter[key]) - self.schedule.zero for key in ("start_time", "end_time"))
            start, end = (min(max(time, 0), length) for time in times)
            if end - start > 0.001:
                lines += ["[CHAPTER]", "TIMEBASE=1/1000", f"START={start * slow * 1000:.0f}"]
                lines += [f"END={end * slow * 1000:.0f}"]
                lines += [f"{_escaped(key)}={_escaped(value)}" for key, value in chapter.get("tags", {}).items()]
        path = self.folder / "chapters.txt"
        path.write_bytes("\n".join([*lines, ""]).encode())
        return path


def _escaped(text: str) -> str:
    return re.sub(r"[=;#\\\n]", r"\\\g<0>", text)


def _place(way: Way) -> tuple[bool, bool]:
    return way.stream["codec_type"] == "attachment", carried.is_cover(way.stream)


def _other_streams(found: Examined) -> Iterator[Facts]:
    for stream in found.facts["streams"]:
        # The muxer makes these anew, from the timecode and the chapters.
        is_remade = stream.get("codec_type") == "data" and stream.get("codec_tag_string") in ("tmcd", "text")
        is_navigation = stream.get("codec_name") == "dvd_nav_packet"
        if found.source.file and stream["index"] != found.source.file.stream["index"]:
            yield from [] if is_remade or is_navigation else [stream]
