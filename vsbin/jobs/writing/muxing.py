"""Joins the encoded video with the rest of the source."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

from vsbin.errors import Refusal
from vsbin.jobs import ffmpeg
from vsbin.jobs.ffmpeg import Facts
from vsbin.jobs.reading.source import Examined
from vsbin.jobs.request import Request
from vsbin.jobs.schedule import Schedule
from vsbin.jobs.writing import carried, chapters, tags, timecode
from vsbin.jobs.writing.carried import Retiming, Way
from vsbin.jobs.writing.chunks import read_back
from vsbin.jobs.writing.containers import Container
from vsbin.jobs.writing.encoders import split_options
from vsbin.jobs.writing.encoding import Encoding

COVER_TYPES = {"mjpeg": "jpeg", "png": "png", "bmp": "bmp", "gif": "gif", "webp": "webp", "tiff": "tiff"}


@dataclass(frozen=True, kw_only=True)
class Muxing:
    request: Request
    found: Examined
    schedule: Schedule
    encoding: Encoding
    encoded: Facts  # ffprobe's account of a sample of the video
    folder: Path
    ways: tuple[Way, ...] = ()

    @property
    def container(self) -> Container:
        return self.encoding.container

    def write_trial(self, sample: Path, ways: Sequence[Way], trial: Path) -> None:
        """A second of the output, with `sample` for its video."""
        target = ["-t", "1", *self._timecode(sample), str(trial)]
        ffmpeg.run(*self._arguments(["-i", str(sample)], ways, 0, target, is_trial=True))
        self.encoding.spatial.mend(trial)

    def write(self, playlist: Path, first_chunk: Path, draft: Path) -> None:
        schedule = self.schedule
        video = ["-itsoffset", f"{schedule.delay:.6f}", "-f", "concat", "-i", playlist.name]
        ending = ["-t", f"{schedule.end:.6f}"] if self.retiming else []
        ending += self._timecode(first_chunk)
        if not schedule.is_even:
            # Encoders forget durations, and every frame but the last has the next one's start to go by.
            start, end = (float(int(stamp) * schedule.tick) for stamp in schedule.stamps[-2:])
            left = f"{end:.6f}/TB-PTS+STARTPTS"
            duration = rf"if(gte((PTS-STARTPTS)*TB\,{start - 0.0005:.6f})\,{left}\,min(DURATION\,{left}))"
            ending += ["-bsf:0", f"setts=pts=PTS:dts=DTS:duration={duration}"]
        try:
            # The playlist's entries are resolved as URLs, which a folder's name may not be fit for.
            shift = self.found.start_time - schedule.zero
            ffmpeg.run(*self._arguments(video, self.ways, shift, [*ending, str(draft)]), folder=playlist.parent)
        except ffmpeg.Failed as failure:
            raise Refusal(f"the output could not be written: {failure}") from None
        self.encoding.spatial.mend(draft)
        read_back(str(draft), len(schedule.frames))

    @property
    def retiming(self) -> Retiming | None:
        slow = self.request.slow or Fraction(1)
        return Retiming(slow, self.schedule.end / slow) if self.request.is_section or slow != 1 else None

    def _arguments(
        self, video: list[str], ways: Sequence[Way], shift: float, target: list[str], *, is_trial: bool = False
    ) -> list[str]:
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
            options += ["-map_metadata", str(main)]
            if self.retiming and not is_trial:
                times = self.folder / "chapters.txt"
                options += chapters.retimed(self.found.facts["chapters"], self.schedule.zero, self.retiming, times)
                options += ["-map_chapters", str(reader("-f", "ffmetadata", "-i", str(times)))]
            else:
                options += ["-map_chapters", str(main)]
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
            has_cover = any(carried.is_cover(way.stream) for way in ways)
            options += tags.arguments(self.found, may_use_keys=not (self.container.is_matroska or has_cover))

        options += [*self.container.writing, *self._users_options(), *target]
        return [*(word for words in inputs for word in words), *options, *self.anchors(readers)]

    def _video_options(self) -> list[str]:
        # Apple's players refuse ffmpeg's default tag for HEVC.
        is_hevc = self.encoded["codec_name"] == "hevc" and not self.container.is_matroska
        return ["-disposition:0", "default", *["-tag:0", "hvc1"] * is_hevc]

    def _timecode(self, first_chunk: Path) -> list[str]:
        label, rate = timecode.of_output(self.found, self.schedule), self.schedule.rate
        if label and not self.container.is_matroska:
            if not self.schedule.is_even:
                # ffmpeg makes the timecode track count at the first chunk's mean rate.
                rate = Fraction(ffmpeg.probe("-show_streams", str(first_chunk))["streams"][0]["avg_frame_rate"])
            label = timecode.converted(label, self.schedule.rate, rate) if rate <= timecode.FASTEST_TRACK else None
        return ["-metadata:s:0", f"timecode={label}"] if label else []

    def _users_options(self) -> list[str]:
        """With a plus, their flags add to ours."""
        words = split_options(self.request.encoder)[1]
        return [
            f"+{word}" if name == "-movflags" and word[:1].isalpha() else word for name, word in pairwise(("", *words))
        ]

    def anchors(self, readers: list[int]) -> list[str]:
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
        labels = (f"filename={name}", f"mimetype=image/{cover.suffix[1:]}")
        return ["-attach", str(cover), *(word for tag in labels for word in (f"-metadata:s:{position}", tag))]


def _place(way: Way) -> tuple[bool, bool]:
    return way.stream["codec_type"] == "attachment", carried.is_cover(way.stream)
