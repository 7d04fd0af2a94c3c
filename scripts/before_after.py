"""Makes the README's picture: a pan over a photo, filmed with a 270° shutter, beside what the filter makes of it."""

import argparse
from pathlib import Path

import cv2
import numpy as np
import vapoursynth as vs

from vsbin import Interpolate
from vsbin.evaluation.baselines import clip_of, pixels_of
from vsbin.training.sources import Pixels, read_photo

SIZE = (420, 320)
VELOCITY = (12, 3)
SHUTTER = 0.75
FRAMES, SHOWN = 8, 5


def filmed(photo: Pixels, time: int) -> Pixels:
    instants = time - SHOWN + ((np.arange(24) + 0.5) / 24 - 0.5) * SHUTTER
    centres = np.array(photo.shape[1::-1]) / 2 + np.outer(instants, VELOCITY)
    return np.mean([cv2.getRectSubPix(photo, SIZE, centre) for centre in centres.tolist()], 0).round().astype(np.uint8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("picture", type=Path)
    options = parser.parse_args()

    photo = read_photo(options.photo)
    source = clip_of(np.stack([filmed(photo, time) for time in range(FRAMES)]))
    panels = [source[SHOWN].text.Text("source"), Interpolate(source)[2 * SHOWN].text.Text("vsbin")]
    picture = pixels_of(vs.core.std.StackHorizontal(panels).get_frame(0))
    options.picture.write_bytes(cv2.imencode(options.picture.suffix, picture[..., ::-1])[1].tobytes())


if __name__ == "__main__":
    main()
