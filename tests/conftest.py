import os
import signal
from collections import Counter

import pytest
import torch
import vapoursynth as vs
from hypothesis import settings

from vsbin.backends.openvino.backend import OpenVINOBackend
from vsbin.backends.torch_backend import TorchBackend

# A shell's background job ignores Ctrl-C, and the commands that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Two workers share the cores, and torch's threads spin while they wait.
torch.set_num_threads(1)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def engine_cache(tmp_path_factory, worker_id):
    """Every engine is really built, once for the whole run, and the user's cache is left alone."""
    own = tmp_path_factory.getbasetemp()
    os.environ["VSBIN_CACHE"] = str((own if worker_id == "master" else own.parent) / "engines")


@pytest.fixture
def steps(monkeypatch):
    """Counts the runs of each step on the CPU's back ends."""
    counts = Counter()
    for backend in (TorchBackend, OpenVINOBackend):

        def counted(self, step, inputs, run=backend.run):
            counts[step] += 1
            return run(self, step, inputs)

        monkeypatch.setattr(backend, "run", counted)
    return counts


@pytest.fixture
def threads():
    """Sets the core's thread count for one test."""
    before = vs.core.num_threads
    yield lambda count: setattr(vs.core, "num_threads", count)
    vs.core.num_threads = before
