"""Makes the README's picture: one source frame, beside what the filter makes of it."""

import argparse
from pathlib import Path

import cv2
import numpy as np
import vapoursynth as vs

from vsbin import Interpolate
from vsbin.cli.arguments import frame_size, whole
from vsbin.evaluation.baselines import pixels_of


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video")
    parser.add_argument("picture", type=Path)
    parser.add_argument("--frame", type=whole, required=True)
    parser.add_argument("--corner", type=whole, nargs=2, default=(0, 0), metavar=("LEFT", "TOP"))
    parser.add_argument("--size", type=frame_size, default=(480, 320))
    options = parser.parse_args()

    source = vs.core.bs.VideoSource(options.video, cachemode=0)
    frames = {"source": source[options.frame], "vsbin": Interpolate(source)[2 * options.frame]}
    panels = [
        frame.resize.Bicubic(format=vs.RGB24, matrix_in=1).std.CropAbs(*options.size, *options.corner).text.Text(name)
        for name, frame in frames.items()
    ]
    picture = np.hstack([pixels_of(panel.get_frame(0)) for panel in panels])
    options.picture.write_bytes(cv2.imencode(options.picture.suffix, picture[..., ::-1])[1].tobytes())


if __name__ == "__main__":
    main()
