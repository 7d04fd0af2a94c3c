import os

import pytest
from clips import HEIGHT, WIDTH, blurry_clip, interpolate, run, samples, tool

from vsbin.benchmark.footage import SHUTTER, panning_clip, panorama
from vsbin.benchmark.methods import Method, write_checkpoint
from vsbin.benchmark.watched import watching
from vsbin.cli import bench
from vsbin.cli.bench import COLUMNS
from vsbin.cli.main import main


def test_bench_times_each_method_at_each_factor_beside_rife(monkeypatch, capsys):
    """In this process, since each of the many that it would start imports torch."""
    monkeypatch.setattr(bench, "_apart", lambda task, *arguments: task(*arguments))
    monkeypatch.setattr(os, "environ", dict(os.environ))
    options = f"--sizes {WIDTH}x{HEIGHT} --frames 2 --factors 2 5 --backend openvino --cached --avx2"
    assert main(["bench", *options.split(), "--methods", "flow", "rife"]) == 0
    lines = capsys.readouterr().out.splitlines()[1:]
    two, five, rife, _ = (dict(zip(COLUMNS, line.split()[2:], strict=True)) for line in lines[::2])
    assert (two["factor"], two["x first"], five["factor"], five["unseen s"]) == ("2", "1.00", "5", "-")
    assert (rife["x RIFE"], os.environ["OV_CPU_MAX_ISA"]) == ("1.00", "AVX2")
    assert min(int(five["kernels"]) - int(two["kernels"]), int(two["kernels"]), int(rife["kernels"]) - 50) > 0
    shares = {part: int(share[:-1]) for part, share in map(str.split, lines[1].split(","))}
    assert shares.pop("host") >= 0
    assert sum(shares.values()) > 0


def test_bench_times_launches_in_processes_of_their_own():
    options = ["--sizes", f"{WIDTH}x{HEIGHT}", "--frames", 2, "--backend", "openvino", "--methods", "mvtools"]
    row = dict(zip(COLUMNS, run(tool("vsbin"), "bench", *options).decode().splitlines()[1].split()[2:], strict=True))
    assert all(float(row[column]) > 0 for column in ("fps out", "launch s", "unseen s"))
    assert row["kernels"] == "-"


def test_rife_at_half_scale_makes_each_new_frame_once_and_encodes_each_source_frame_once():
    with watching() as watch:
        clip = Method(name="rife-half", backend="torch", factor=3).applied_to(blurry_clip(2))
    assert len({samples(clip.get_frame(n)).tobytes() for n in range(4)}) == 4
    assert sorted(watch.runs.values()) == [2, 2]
    assert {shape[2:] for graph in watch.runs for _, shape in graph.shapes} == {(128, 128), (1, 1)}


def test_the_papers_network_goes_through_the_filter(tmp_path):
    write_checkpoint(checkpoint := tmp_path / "bin2.safetensors")
    method = Method(name="bin2", backend="torch", checkpoint=checkpoint)
    assert method.applied_to(blurry_clip(2, size=(16, 16))).get_frame(1).width == 16


@pytest.mark.parametrize(("is_sharp", "angle"), [(False, SHUTTER * 360), (True, 0)])
def test_the_default_model_finds_the_clips_own_shutter(is_sharp, angle):
    size, length = (320, 176), 4
    clip = interpolate(panning_clip(panorama(size, length, is_sharp=is_sharp), size, length))
    assert clip.get_frame(2).props["BinShutter"] == pytest.approx(angle, rel=0.15)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [("--sizes 641x360", "must be even"), ("--backend gpu", "one of"), ("--factors 1", "2 or more")],
)
def test_bench_refuses_what_it_cannot_time(arguments, cause, capfd):
    assert main(["bench", *arguments.split()]) == 1
    assert cause in capfd.readouterr().err
