"""Tells from samples what a video's fields hold. The flags say only whether to look."""

import re
import subprocess
import threading
from collections import Counter
from dataclasses import replace
from fractions import Fraction

import numpy as np
import vapoursynth as vs

from vsbin.jobs import ffmpeg
from vsbin.jobs.pixels import Pixels
from vsbin.jobs.reading.fields import BOTTOM_FIRST, EXPLANATIONS, TOP_FIRST, Kind, Scan, eight_bit
from vsbin.jobs.reading.source import Examined, with_repeated_fields
from vsbin.jobs.request import say

SAMPLES, SAMPLE_LENGTH, CYCLE = 10, 40, 5
STATED_ORDERS = {"tt": TOP_FIRST, "tb": TOP_FIRST, "bb": BOTTOM_FIRST, "bt": BOTTOM_FIRST}
# For any other codec, the container may be alone in saying that it is interlaced.
FLAGS_EACH_FRAME = ("mpeg2video", "h264", "vc1")


def find_scan(found: Examined, choice: str | None) -> tuple[Examined, Scan]:
    if choice == "progressive":
        return found, Scan("progressive", overrides_flags=True)
    flags = [frame.props for frame in _sampled(found.clip, 2).frames()]
    orders = Counter(order for props in flags if (order := props.get("_FieldBased")))
    stream = found.source.file.stream if found.source.file else {}
    stated = None if stream.get("codec_name") in FLAGS_EACH_FRAME else STATED_ORDERS.get(stream.get("field_order", ""))
    order = {"tff": TOP_FIRST, "bff": BOTTOM_FIRST}.get(choice or "") or _commonest(orders) or stated or TOP_FIRST

    if not choice and (orders.total() < len(flags) / 5 if orders else not stated):
        if orders:
            say("a few frames are interlaced; deinterlacing those with bwdif")
        return found, Scan("progressive", order)
    if found.source.file and any(props.get("RepeatField") for props in flags):
        found = with_repeated_fields(found)
    scan = Scan("interlaced", order, overrides_flags=bool(choice) or not orders)
    if choice:
        scan = replace(scan, kind="telecined" if choice == "telecine" else "interlaced")
    else:
        scan = replace(scan, kind=_kind(_sampled(found.clip, SAMPLE_LENGTH), scan, found.timeline.rate))
    say(EXPLANATIONS[scan.kind] + ("" if choice else " (--fields overrides this)"))
    return found, scan


def _commonest(orders: Counter[int]) -> int | None:
    return orders.most_common(1)[0][0] if orders else None


def _sampled(clip: vs.VideoNode, length: int) -> vs.VideoNode:
    if clip.num_frames <= SAMPLES * length:
        return clip
    starts = [(2 * sample + 1) * (clip.num_frames - length) // (2 * SAMPLES) for sample in range(SAMPLES)]
    return vs.core.std.Splice([clip[start : start + length] for start in starts])


def _kind(samples: vs.VideoNode, scan: Scan, rate: Fraction) -> Kind:
    samples = eight_bit(samples)
    if abs(rate - 30) < 0.1 and _repeats_one_field_in_five(samples):
        return "telecined"
    votes = _idet_votes(scan.matched(samples))
    combed = votes["tff"] + votes["bff"]
    return "paired" if combed <= max(votes["progressive"] / 4, samples.num_frames / 50) else "interlaced"


def _repeats_one_field_in_five(samples: vs.VideoNode) -> bool:
    """Telecine does so at one place in the cycle, or changes place only at an edit."""
    luma = samples.std.ShufflePlanes(0, vs.GRAY).std.Crop(bottom=samples.height % 2)
    top_fields = luma.std.SetFieldBased(TOP_FIRST).std.SeparateFields()[::2]
    changes = [frame.props["VDecimateMaxBlockDiff"] for frame in top_fields.vivtc.VDecimate(dryrun=True).frames()][1:]
    votes = []
    for start in range(0, len(changes) - CYCLE + 1, SAMPLE_LENGTH):
        sample = changes[start : start + SAMPLE_LENGTH - 1]
        # Drawn film holds most frames, so each place is judged by its larger changes.
        least, second, *_, most = sorted(np.percentile(sample[place::CYCLE], 70) for place in range(CYCLE))
        is_repeat = least < 0.6 * second
        if is_repeat or most > 16 * 16:
            votes.append(is_repeat)
    return sum(votes) > 0.4 * len(votes)


def _idet_votes(clip: vs.VideoNode) -> Counter[str]:
    pixels = Pixels.of(clip)
    raw = ["-f", "rawvideo", "-pix_fmt", pixels.yuv_name if pixels.family == "yuv" else "gray"]
    detector = "idet,metadata=print:key=lavfi.idet.single.current_frame:file=-"
    command = [*ffmpeg.FFMPEG, *raw, "-s", f"{clip.width}x{clip.height}", "-i", "-", "-vf", detector, "-f", "null", "-"]
    report: list[bytes] = []
    with ffmpeg.running(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin
        assert process.stdout
        listener = threading.Thread(target=report.extend, args=(process.stdout,), daemon=True)
        listener.start()
        clip.output(process.stdin)
        process.stdin.close()
        listener.join()
    return Counter(re.findall(r"current_frame=(\w+)", b"".join(report).decode()))
