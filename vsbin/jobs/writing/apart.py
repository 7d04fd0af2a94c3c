"""Streams that ffmpeg cannot carry in the join alone, and that go through a file of their own first."""

import re
from collections.abc import Iterator
from pathlib import Path

from vsbin.jobs import ffmpeg
from vsbin.jobs.ffmpeg import Facts
from vsbin.jobs.reading.packets import PRIMING
from vsbin.jobs.reading.video_file import VideoFile
from vsbin.jobs.request import say
from vsbin.jobs.writing import carried
from vsbin.jobs.writing.carried import Retiming, Way
from vsbin.jobs.writing.muxing import Muxing


def prepared(muxing: Muxing, way: Way, retiming: Retiming | None) -> Way:
    reading, anchors = ["-i", str(muxing.request.source), "-map", f"0:{way.stream['index']}"], muxing.anchors([0])
    if retiming and way.is_conversion and way.stream["codec_type"] == "subtitle":
        # ffmpeg 5 loses the last line of subtitles that it both converts and retimes.
        return _apart(muxing, way, reading, anchors, _copy_of_lines(retiming))
    if "copypriorss" in way.options and way.stream.get("initial_padding", 0) > PRIMING:
        # A newer one would tell players to skip the hidden sound, though it is gone. NUT forgets that note.
        return _apart(muxing, way, reading, anchors, way.options, ".nut")
    return way


def captions(muxing: Muxing) -> Iterator[Way]:
    """Closed captions lie inside the video's own frames, and so come out as a stream of subtitles."""
    file, path, suffix = muxing.found.source.file, muxing.folder / "captions.ass", muxing.request.output.suffix
    if not (file and file.stream.get("closed_captions")):
        return
    if muxing.container.is_pictures:
        say(f"{suffix} cannot hold the closed captions")
    elif stream := _extracted(file, path):
        say("the closed captions become a stream of subtitles")
        way = Way(stream | {"index": file.stream["index"]}, {"c": muxing.container.subtitles[0]})
        reading = ["-itsoffset", f"{-muxing.found.start_time:.6f}", "-copyts", "-i", str(path), "-map", "0"]
        yield _apart(muxing, way, reading, [], _copy_of_lines(muxing.retiming))


def _copy_of_lines(retiming: Retiming | None) -> dict[str, str]:
    return {"c": "copy"} | (carried.subtitle_timing(retiming) if retiming else {})


def _apart(
    muxing: Muxing, way: Way, reading: list[str], after: list[str], later: dict[str, str], suffix: str = ""
) -> Way:
    """Takes a stream by `way` into a file of its own, from which the join takes it with the options `later`."""
    path = muxing.folder / f"stream{way.stream['index']}{suffix or muxing.request.output.suffix}"
    ffmpeg.run(*reading, "-map_chapters", "-1", *way.arguments(0), str(path), *after)
    start = float(ffmpeg.probe("-show_format", str(path))["format"].get("start_time", 0))
    return Way(way.stream, later, apart=(path, start))


def _extracted(file: VideoFile, path: Path) -> Facts | None:
    """Writes the captions to `path` on the source's clock, and describes their stream. None if there is no line."""
    name = file.name
    # Once for the filter's options, and once for the graph.
    for special in (r"[\\':=]", r"[\\'\[\],;]"):
        name = re.sub(special, r"\\\g<0>", name)
    graph = f"movie=filename={name}:stream_index={file.stream['index']}[out0+subcc]"
    ffmpeg.run("-copyts", "-f", "lavfi", "-i", graph, "-map", "0:s", "-c:s", "ass", "-f", "ass", str(path))
    if b"\nDialogue:" not in path.read_bytes():
        return None
    return ffmpeg.probe("-show_streams", str(path))["streams"][0]
