"""Makes the README's picture: a crop of a blurred frame, beside what the filter makes of it with its defaults."""

import argparse
from pathlib import Path

import cv2
import vapoursynth as vs

from vsbin import Interpolate
from vsbin.evaluation.baselines import pixels_of

SIZE = (440, 320)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path, help="in RGB")
    for name in ("frame", "left", "top"):
        parser.add_argument(name, type=int)
    parser.add_argument("picture", type=Path)
    options = parser.parse_args()

    source = vs.core.bs.VideoSource(str(options.video), cachemode=0)
    clips = {"source": source, "vsbin": Interpolate(source, factor=1)}
    panels = [clip.std.CropAbs(*SIZE, options.left, options.top).text.Text(name) for name, clip in clips.items()]
    picture = pixels_of(vs.core.std.StackHorizontal(panels).get_frame(options.frame))
    options.picture.write_bytes(cv2.imencode(options.picture.suffix, picture[..., ::-1])[1].tobytes())


if __name__ == "__main__":
    main()
