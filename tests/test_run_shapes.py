"""A picture that changes size or shape on the way is fitted, and never stretched."""

from pathlib import Path

import numpy as np
import pytest
from media import cases, decoded, ffmpeg, streams, vsbin
from PIL import Image

__all__ = ["vsbin"]


def part(shown, stored, making):
    """Grey, with a white square half as high as the shorter side, as a player shows it."""
    square = "drawbox=8:8:'min(iw,ih)/2':'min(iw,ih)/2':white:fill"
    return ffmpeg(f'-f lavfi -i color=gray:s={shown}:r=25 -vf "{square},scale={stored}" -frames:v 4 {making} -')


def extent(mask):
    return mask.any(0).sum(), mask.any(1).sum()


@cases(
    "shown stored making source",
    ("64x96", "64x96", "-c:v libx264 -f mpegts", "in.ts"),
    ("48x32", "48x32", "-c:v libx264 -f mpegts", "in.mkv"),
    ("128x64", "96x64", "-c:v libx264 -f mpegts", "in.ts"),
    ("128x64", "96x64", "-c:v libx264 -f mpegts", "in.mkv"),
    ("96x64", "48x64", "-c:v libx264 -f mpegts", "in.mp4"),
    *[("128x72", "96x64", "-c:v mpeg2video -q:v 2 -f vob", "in.vob")] * 2,
)
def test_a_square_stays_square(vsbin, shown, stored, making, source):
    Path("joined").write_bytes(part("96x64", "96x64", making) + part(shown, stored, making))
    ffmpeg(f"-i joined -c copy {source}")
    assert "size changes" in vsbin(f"{source} out.mkv --factor 1")[0]
    width, height = map(int, shown.split("x"))
    scale, pictures = min(96 / width, 64 / height), decoded("out.mkv")[..., 0]
    assert streams("out.mkv")[0]["sample_aspect_ratio"] == "1:1"
    assert np.allclose([extent(picture > 190) for picture in pictures[:-4]], 32, atol=1)
    assert np.allclose([extent(picture > 190) for picture in pictures[-4:]], min(width, height) * scale / 2, atol=1.5)
    assert extent(pictures[-1] > 60) == pytest.approx((width * scale, height * scale), abs=2)


def test_a_rotated_video_may_change_size(vsbin):
    Path("joined").write_bytes(b"".join(part(size, size, "-c:v libx264 -f mpegts") for size in ("96x64", "64x64")))
    ffmpeg("-i joined -c copy plain.mp4")
    turning = "-display_rotation 90" if b"-display_rotation" in ffmpeg("-h full") else ""
    ffmpeg(f"{turning} -i plain.mp4 -c copy -metadata:s:v rotate=90 in.mp4")
    vsbin("in.mp4 out.mkv --factor 1")
    pictures = decoded("out.mkv", size=(64, 96))
    assert np.abs(pictures[0] - decoded("in.mp4", size=(64, 96))[0]).mean() < 2
    assert extent(pictures[-1, ..., 0] > 60) == (64, 64)


def test_pictures_of_several_sizes_and_kinds_keep_their_colour_and_transparency(vsbin):
    Image.new("L", (96, 64), 100).save("1.png")
    Image.new("RGBA", (32, 32), (200, 30, 60, 128)).save("2.png")
    Image.new("RGB", (96, 32), (10, 200, 90)).save("3.png")
    vsbin("%d.png out%d.png --factor 1")
    pictures = decoded("out%d.png", "rgba")
    assert pictures[:, 32, 48].tolist() == [[100, 100, 100, 255], [200, 30, 60, 128], [10, 200, 90, 255]]
    assert [extent(picture[..., 3] > 0) for picture in pictures] == [(96, 64), (64, 64), (96, 32)]
