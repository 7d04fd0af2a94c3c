import dataclasses
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from clips import run

from vsbin.backends import cache
from vsbin.backends.cache import cached_engine, cached_plan
from vsbin.backends.graph import Graph
from vsbin.errors import Refusal
from vsbin.models.catalogue import find_model
from vsbin.stream.plan import Job

GRAPH = Graph(find_model("flow"), "flow", (("a", (1, 1, 16, 16)),), "fp32")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("VSBIN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_an_engine_is_built_once():
    assert [cached_engine(GRAPH, "runtime", lambda _, n=n: b"%d" % n) for n in (1, 2)] == [b"1", b"1"]


@pytest.mark.parametrize(
    "change",
    [
        {"model": find_model("default")},
        {"step": "between"},
        {"shapes": (("a", (1, 1, 16, 32)),)},
        {"precision": "fp16"},
    ],
)
def test_anything_that_shapes_an_engine_gives_another(change):
    cached_engine(GRAPH, "runtime", lambda _: b"old")
    assert cached_engine(dataclasses.replace(GRAPH, **change), "runtime", lambda _: b"new") == b"new"
    assert cached_engine(GRAPH, "runtime 2", lambda _: b"new") == b"new"


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-1], lambda data: data[:-1] + b"?"])
def test_a_damaged_engine_is_rebuilt(damage, folder):
    cached_engine(GRAPH, "runtime", lambda _: b"old")
    (path,) = folder.glob("*.engine")
    path.write_bytes(damage(path.read_bytes()))
    assert cached_engine(GRAPH, "runtime", lambda _: b"new") == b"new"


def test_past_the_limit_only_our_least_used_engines_go(folder, monkeypatch):
    monkeypatch.setattr(cache, "SIZE_LIMIT", 1500)
    folder.mkdir()
    (folder / "theirs.engine").write_bytes(bytes(5000))
    for runtime in "abcd":
        cached_engine(GRAPH, runtime, lambda _: bytes(1000))
    assert len(list(folder.glob("*.engine"))) == 3
    assert (folder / "theirs.engine").exists()
    assert cached_engine(GRAPH, "d", lambda _: b"rebuilt") == bytes(1000)


def test_plans_are_trimmed_too(folder, monkeypatch):
    monkeypatch.setattr(cache, "SIZE_LIMIT", 100)
    plans = [cached_plan(GRAPH.model, Job(shorter_side=side)) for side in (16, 32, 48)]
    assert len(list(folder.iterdir())) == 1
    assert cached_plan(GRAPH.model, Job(shorter_side=16)) == plans[0]


def test_processes_that_start_together_share_one_build():
    program = """
import os, time
from vsbin.backends.cache import cached_engine
from vsbin.backends.graph import Graph
from vsbin.models.catalogue import find_model
print(cached_engine(Graph(find_model("flow"), "flow", (), "fp32"), "", lambda _: time.sleep(1) or b"%d" % os.getpid()))
"""
    with ThreadPoolExecutor() as pool:
        assert len(set(pool.map(lambda _: run(sys.executable, "-c", program), range(3)))) == 1


def test_a_cache_that_cannot_be_written_names_the_remedy(folder):
    folder.write_text("a file stands here")
    with pytest.raises(Refusal, match="set VSBIN_CACHE"):
        cached_engine(GRAPH, "runtime", lambda _: b"engine")
