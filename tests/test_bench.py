from clips import HEIGHT, WIDTH, run, tool

from vsbin.cli.main import main


def test_bench_times_a_model_and_its_peers_and_accounts_for_the_time():
    methods = ["flow", "rife", "bin2", "mvtools"]
    options = ["--sizes", f"{WIDTH}x{HEIGHT}", "--frames", 2, "--backend", "openvino", "--methods", *methods]
    rows = [line.split() for line in run(tool("vsbin"), "bench", *options).decode().splitlines()[1:]]
    assert [row[1] for row in rows] == methods
    assert all(float(row[2]) > 0 for row in rows)
    conversion, transfer, flow, network, rest = (int(share.removesuffix("%")) for share in rows[0][8:])
    assert min(flow, network) > 0
    assert min(conversion, transfer, rest) >= 0


def test_bench_refuses_a_size_that_420_cannot_have(capfd):
    assert main(["bench", "--sizes", "641x360"]) == 1
    assert "must be even" in capfd.readouterr().err
