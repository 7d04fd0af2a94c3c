"""What people wrote for the first release still runs."""

import json
from fractions import Fraction

import numpy as np
import pytest
from clips import ROOT, film, psnr, run, tool, write_video

# Of each output, the frame count and the rate.
EXPECTED = [(8, 48), (8, 48), (10, 60000 / 1001), (4, 24), (12, 72), (8, 48), (8, 48)]


def luma(path):
    raw = run("ffmpeg", "-i", path, "-map", "0:0", "-f", "rawvideo", "-pix_fmt", "gray", "-")
    return np.frombuffer(raw, np.uint8) / 255


def test_a_script_written_from_its_docs(tmp_path):
    video = write_video(tmp_path / "in.mp4", film(range(4)))
    script, result = ROOT / "tests/data/release_0_1.vpy", tmp_path / "all.mkv"
    run(tool("vspipe"), "-c", "mkv", "-a", f"source={video}", script, result)

    streams = json.loads(run("ffprobe", "-count_packets", "-show_streams", "-of", "json", result))["streams"]
    for stream, (count, rate) in zip(streams, EXPECTED, strict=True):
        assert int(stream["nb_read_packets"]) == count
        assert float(Fraction(stream["r_frame_rate"])) == pytest.approx(rate, rel=1e-3)

    truth = write_video(tmp_path / "truth.mp4", film(np.arange(8) / 2))
    # The last frame is held, so it has no truth.
    assert psnr(*(luma(path).reshape(8, -1)[:7] for path in (result, truth))) > 30
