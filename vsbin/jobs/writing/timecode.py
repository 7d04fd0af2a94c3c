"""The start timecode, which counts frames and so must be written anew for another rate."""

import math
import re
from fractions import Fraction

from vsbin.filter.timing import NTSC
from vsbin.jobs.reading.source import Examined
from vsbin.jobs.schedule import Schedule

DAY = 24 * 3600
# A timecode track gives its rate in one byte.
FASTEST_TRACK = 255


def of_output(found: Examined, schedule: Schedule) -> str | None:
    """That of the source's moment at which the output's first frame stands."""
    if not (file := found.source.file):
        return None
    tracks = [stream for stream in found.facts["streams"] if stream.get("codec_tag_string") == "tmcd"]
    for holder in (*tracks, file.stream, found.facts["format"]):
        tags = {key.lower(): value for key, value in holder.get("tags", {}).items()}
        if re.fullmatch(r"\d\d:\d\d:\d\d[:;.,]\d{2,4}", label := tags.get("timecode", "")):
            # A timecode track may count at half the video's rate.
            own = holder.get("avg_frame_rate", "0/0") if holder in tracks else "0/0"
            rate = Fraction(own.replace("/0", "/1")) or found.timeline.rate
            return converted(label, rate, schedule.rate, schedule.first_time - found.timeline.edges[0])
    return None


def converted(label: str, rate: Fraction, new_rate: Fraction, later: float = 0) -> str:
    """`later` is in seconds. Hours, minutes and seconds stay as they read, as an editor expects."""
    *clock, frame = map(int, re.split(r"\D", label))
    count, new_count = max(round(rate), 1), max(round(new_rate), 1)
    drops = label[8] != ":" and count % 30 == 0
    position: float = (3600 * clock[0] + 60 * clock[1] + clock[2]) * count + frame
    if drops:
        minutes = 60 * clock[0] + clock[1]
        position = _with_drops(position - count // 15 * (minutes - minutes // 10) + later * rate, count)
    else:
        position += later * rate
    second, frame = divmod(math.floor(position * new_count / count + 0.5) % (DAY * new_count), new_count)
    mark = ";" if drops and new_rate == new_count * NTSC and new_count % 30 == 0 else ":"
    return f"{second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}{mark}{frame:02}"


def _with_drops(frames: float, count: int) -> float:
    """Drop-frame timecode skips the first labels of each minute, except every tenth."""
    skipped = count // 15
    tens, rest = divmod(frames + 0.01, 600 * count - 9 * skipped)
    return frames + skipped * (9 * tens + max(rest - skipped, 0) // (60 * count - skipped))
