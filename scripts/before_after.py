"""Makes the README's pictures: a crop of blurred video, beside what the filter makes of it."""

import argparse
from pathlib import Path

import cv2
import vapoursynth as vs

from vsbin import Interpolate
from vsbin.evaluation.baselines import pixels_of

SIZE = (440, 320)
SLOWED, FRAME_MILLISECONDS = 4, 40


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path, help="in RGB")
    for name in ("frame", "left", "top"):
        parser.add_argument(name, type=int)
    parser.add_argument("picture", type=Path)
    parser.add_argument("--slow", type=int, help="make a WebP of this many source frames, in slow motion")
    options = parser.parse_args()

    source = vs.core.bs.VideoSource(str(options.video), cachemode=0)
    factor = SLOWED if options.slow else 1
    clips = {"source": vs.core.std.Interleave([source] * factor), "vsbin": Interpolate(source, factor=factor)}
    panels = [clip.std.CropAbs(*SIZE, options.left, options.top).text.Text(name) for name, clip in clips.items()]
    shown = vs.core.std.StackHorizontal(panels)[options.frame * factor :][: (options.slow or 1) * factor]
    pictures = [pixels_of(frame)[..., ::-1].copy() for frame in shown.frames()]
    if options.slow:
        animation = cv2.Animation()
        animation.frames, animation.durations = pictures, [FRAME_MILLISECONDS] * len(pictures)
        cv2.imwriteanimation(str(options.picture), animation, [cv2.IMWRITE_WEBP_QUALITY, 70])
    else:
        cv2.imwrite(str(options.picture), pictures[0])


if __name__ == "__main__":
    main()
