import pytest
from clips import HEIGHT, WIDTH, interpolate, run, tool

from vsbin.benchmark.footage import SHUTTER, panning_clip, panorama
from vsbin.benchmark.measure import REACH
from vsbin.cli.bench import COLUMNS
from vsbin.cli.main import main
from vsbin.models.catalogue import SHIPPED, find_model
from vsbin.stream.plan import Job


def test_bench_times_a_model_and_its_peers_and_accounts_for_the_time():
    methods = ["flow", "rife", "bin2", "mvtools"]
    options = ["--sizes", f"{WIDTH}x{HEIGHT}", "--frames", 2, "--backend", "openvino", "--methods", *methods]
    lines = run(tool("vsbin"), "bench", *options).decode().splitlines()[1:]
    rows = [line.split() for line in lines if not line.startswith(" ")]
    table = {method: dict(zip(COLUMNS, cells, strict=True)) for _, method, *cells in rows}
    assert list(table) == methods
    assert all(float(row[column]) > 0 for row in table.values() for column in ("fps out", "launch s", "unseen s"))
    assert table["rife"]["x RIFE"] == "1.00"
    assert (int(table["rife"]["kernels"]) > 50, table["mvtools"]["kernels"]) == (True, "-")
    shares = {part: int(share[:-1]) for part, share in map(str.split, lines[1].split(","))}
    assert min(shares["flow"], shares["synthesis"]) > 0
    assert shares["host"] >= 0


@pytest.mark.parametrize(("is_sharp", "angle"), [(False, SHUTTER * 360), (True, 0)])
def test_the_default_model_finds_the_clips_own_shutter(is_sharp, angle):
    size, length = (320, 176), 4
    clip = interpolate(panning_clip(panorama(size, length, is_sharp=is_sharp), size, length))
    assert clip.get_frame(2).props["BinShutter"] == pytest.approx(angle, rel=0.15)


@pytest.mark.parametrize("model", SHIPPED)
def test_the_clip_runs_on_beyond_all_that_a_timed_frame_reads(model):
    window = find_model(model).build().plan(Job()).window
    assert max(-window.start, window.stop) < REACH


@pytest.mark.parametrize(("arguments", "cause"), [("--sizes 641x360", "must be even"), ("--backend gpu", "one of")])
def test_bench_refuses_what_it_cannot_time(arguments, cause, capfd):
    assert main(["bench", *arguments.split()]) == 1
    assert cause in capfd.readouterr().err
