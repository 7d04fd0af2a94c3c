import json

import numpy as np
import pytest
from clips import film, write_video

from vsbin.cli.main import main
from vsbin.evaluation import metrics


def test_evaluate_ranks_the_methods_and_keeps_a_file_name_as_text(tmp_path, capfd):
    video = write_video(tmp_path / "<b>pan & tilt.mp4", film(np.arange(52) / 8))
    command = ["evaluate", str(video), "--paper", "--report", str(tmp_path / "report"), "--backend", "torch"]
    assert main(command) == 0

    report = json.loads((tmp_path / "report.json").read_text())
    new = {method: figures["new"] for method, figures in report["summary"].items()}
    assert new["vsbin"]["psnr"] > new["mvtools"]["psnr"] > new["blend"]["psnr"] > new["duplicate"]["psnr"]
    assert new["farneback"]["psnr"] > new["blend"]["psnr"]
    assert new["duplicate"]["motion_error"] > 4 > 1 > new["vsbin"]["motion_error"]
    assert [row["frame"] for row in report["clips"][str(video)]["vsbin"]] == list(range(2, 9))
    page = (tmp_path / "report.html").read_text()
    assert "&lt;b&gt;pan &amp; tilt" in page
    assert "<b>" not in page

    assert main(command) == 1
    assert "--overwrite" in capfd.readouterr().err


def test_leaving_frames_out_scores_blurred_video_and_shows_that_blending_loses_detail(tmp_path, capfd):
    video = write_video(tmp_path / "in.mp4", film(range(8), 0.4, (3, 1)))
    assert main(["evaluate", str(video), "--leave-out", "--model", "flow", "--report", str(tmp_path / "report")]) == 0
    rows = {name: list(map(float, row)) for name, *row in map(str.split, capfd.readouterr().out.splitlines()[1:-1])}
    source, new, detail = rows["vsbin"]
    assert (source, detail) == (60, pytest.approx(1, abs=0.05))
    assert new > rows["blend"][1] + 6
    assert rows["blend"][2] < 0.8


def test_a_clip_too_short_to_score_is_named(tmp_path, capfd):
    video = write_video(tmp_path / "short.mp4", film(range(20)))
    assert main(["evaluate", str(video), "--report", str(tmp_path / "report")]) == 1
    assert "short.mp4 gives 2 blurry frames" in capfd.readouterr().err


def test_figures_of_a_frame_that_is_five_codes_too_bright():
    truth = np.uint8(film([0])[0].transpose(1, 2, 0) * 255)
    figures = metrics.frame_figures(truth + 5, truth)
    assert figures == pytest.approx({"psnr": 34.15, "ssim": 1, "brightness": 5, "sharpness": 1}, abs=0.01)
    assert metrics.flicker((truth + 5, truth + 5), (truth, truth)) == 0
    assert metrics.flicker((truth, truth + 5), (truth, truth)) == 5


def test_equations_15_and_16():
    still = np.zeros((2, 2, 2), np.float32)
    jolt = still.copy()
    jolt[0, 0] = (3, 4)
    lengths = metrics.differential_flow((still + 1, jolt + 3), (still, still + 2))
    assert metrics.length_shares(lengths) == [0.75, 0, 0, 0, 0, 0.25, 0, 0, 0, 0]
