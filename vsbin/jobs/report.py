"""The closing line, which says how much a job deblurred."""

from collections import Counter
from collections.abc import Iterable, Mapping
from statistics import median_low
from typing import Any

# Below this share of the frames, the estimate may have missed the blur.
LOW_SHARE = 0.5
ADVICE = "if the video is blurred, give its angle with --shutter, which is 180 for most films"


def closing_line(angles: Iterable[Mapping[int, int]], arguments: Mapping[str, Any]) -> str:
    """`angles` has, for each chunk, how many frames had each shutter angle."""
    if arguments.get("deblur") == 0:
        return "no frame was deblurred, since --deblur is 0"
    if arguments.get("model") == "flow":
        return "no frame was deblurred, since the flow model only makes new frames"
    counts = sum(map(Counter, angles), Counter[int]())
    total, sharp = counts.total(), counts.pop(0, 0)
    line = "no frame was deblurred"
    if counts:
        # Only all of them count as 100%.
        percent = min(max(round(100 * counts.total() / total), 1), 99 if sharp else 100)
        usual = median_low(counts.elements())
        line = f"{percent}% of the frames were deblurred, usually from a shutter angle of {usual} degrees"
    if counts.total() < LOW_SHARE * total and "shutter" not in arguments:
        line += f"; {ADVICE}"
    return line
