"""The probe, and how backend="auto" moves on. The GPUs here are torch on the CPU, some with a fault put in."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import vapoursynth as vs
from clips import all_samples, blurry_clip, interpolate
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from vsbin.backends import choose, cuda_driver
from vsbin.backends.graph import Layout
from vsbin.backends.torch_backend import TorchBackend
from vsbin.errors import Refusal
from vsbin.models.catalogue import find_model
from vsbin.stream.plan import Job


class NearestSampling(TorchFunctionMode):
    """What TensorRT did with the names of opset 20."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        return func(*args, **(kwargs or {}) | ({"mode": "nearest"} if func is F.grid_sample else {}))


def nearest(run, step, inputs):
    with NearestSampling():
        return run(step, inputs)


def not_a_number(run, step, inputs):
    return {name: value * torch.nan for name, value in run(step, inputs).items()}


def too_old(run, step, inputs):
    raise RuntimeError(
        "CUDA error: no kernel image is available\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1"
    )


def sound(run, step, inputs):
    return run(step, inputs)


class Cards(dict):
    """By back end, a function that runs a step in its stead."""

    driver = "1"

    def __init__(self):
        self.runs, self.graphs = Counter(), set()


@pytest.fixture
def cards(monkeypatch, tmp_path):
    cards, obstacle, unprobed = Cards(), choose.obstacle, choose.unprobed

    class Card(TorchBackend):
        def __init__(self, name, setup):
            super().__init__(setup.model, "fp16" if setup.precision == "auto" else setup.precision, "cpu")
            self.name, self.runtime = name, f"{name} {cards.driver}"

        def run(self, step, inputs):
            cards.runs[self.name] += 1
            cards.graphs.add((step, *(tuple(value.shape) for value in inputs.values())))
            return cards[self.name](super().run, step, inputs)

    monkeypatch.setenv("VSBIN_CACHE", str(tmp_path))
    monkeypatch.setattr(choose, "FASTEST_FIRST", ("tensorrt", "cuda", "torch"))
    monkeypatch.setattr(choose, "obstacle", lambda name: None if name in cards else obstacle(name))
    monkeypatch.setattr(choose, "unprobed", lambda name, setup: (Card if name in cards else unprobed)(name, setup))
    monkeypatch.setattr(choose, "has_card", lambda: True)
    monkeypatch.setattr(choose, "_gpu_count", lambda: 1)
    return cards


def opened(name, model="flow", precision="auto", layout=choose.ANY_CLIP):
    said = []
    return choose.open_backend(name, find_model(model), precision, say=said.append, layout=layout), said


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(nearest, r"to only \d+ dB, where 45"), (not_a_number, "only 0 dB"), (too_old, "no kernel image is available$")],
)
def test_a_faulty_card_is_refused_by_name_and_passed_over_by_auto(cards, fault, cause):
    cards |= {"tensorrt": fault, "cuda": sound}
    with pytest.raises(Refusal, match=f'^backend="tensorrt" cannot run: .*{cause}'):
        opened("tensorrt")
    backend, said = opened("auto")
    assert backend.name == "cuda"
    assert said[-1].startswith('using backend="cuda", since backend="tensorrt" cannot run')
    assert "\n" not in said[-1]


PICTURE_STEPS = [
    name for name, step in find_model("default").build().plan(Job()).steps.items() if "luma" in step.outputs
]


@pytest.mark.parametrize("faulty", PICTURE_STEPS)
def test_nearest_sampling_is_caught_in_any_one_step_that_makes_the_picture(cards, faulty):
    assert len(PICTURE_STEPS) > 1
    cards["cuda"] = lambda run, step, inputs: (nearest if step == faulty else sound)(run, step, inputs)
    with pytest.raises(Refusal, match=f"its {faulty} step .* where 60"):
        opened("cuda", "default", "fp32")


def test_auto_gives_the_right_picture_past_two_faulty_cards_and_says_so_once(cards, caplog):
    cards |= {"tensorrt": nearest, "cuda": too_old}
    clip = blurry_clip(2)
    assert np.array_equal(*(all_samples(interpolate(clip, model="flow", backend=name)) for name in ("auto", "torch")))
    assert sum('using backend="torch"' in message for message in caplog.messages) == 1


@pytest.mark.parametrize("behaviour", [sound, nearest])
def test_a_verdict_is_remembered_for_each_model_size_and_driver(cards, behaviour):
    cards |= {"tensorrt": behaviour, "cuda": sound}

    def is_probed(model, width):
        cards.runs.clear()
        assert opened("auto", model, layout=Layout(width, 32))[0].name == ("tensorrt" if behaviour is sound else "cuda")
        return cards.runs["tensorrt"] > 0

    cases = [("flow", 48), ("flow", 48), ("fast", 48), ("flow", 64), ("flow", 48)]
    assert [is_probed(*case) for case in cases] == [True, False, True, True, False]
    cards.driver = "2"
    assert is_probed("flow", 48)


def test_the_probe_runs_the_very_engines_of_the_clip_and_no_others(cards):
    cards["cuda"] = sound
    clip = interpolate(blurry_clip(3, vs.YUV422P10, size=(120, 40)), model="flow", backend="cuda")
    probed, cards.graphs = cards.graphs, set()
    all_samples(clip)
    assert probed == cards.graphs


def test_a_fault_that_shows_only_at_the_clips_size_is_caught(cards):
    def wrong_when_wide(run, step, inputs):
        return (nearest if max(value.shape[3] for value in inputs.values()) > 1000 else sound)(run, step, inputs)

    cards["cuda"] = wrong_when_wide
    assert opened("cuda")[0].name == "cuda"
    with pytest.raises(Refusal, match="agrees with the CPU to only"):
        opened("cuda", layout=Layout(1920, 32))


@pytest.mark.parametrize(
    ("driver", "vendor", "line"),
    [
        (13000, "0x10de", 'since backend="tensorrt" and "cuda" cannot run: torch sees no GPU; install a CUDA build'),
        (None, "0x10de", 'since backend="tensorrt" and "cuda" cannot run: no NVIDIA driver was found; install'),
        (None, "0x8086", None),
    ],
)
def test_auto_says_why_it_takes_the_cpu_beside_an_nvidia_card(driver, vendor, line, tmp_path, monkeypatch):
    (tmp_path / "0000:01:00.0").mkdir()
    for name, value in (("vendor", vendor), ("class", "0x030000")):
        (tmp_path / "0000:01:00.0" / name).write_text(f"{value}\n")
    monkeypatch.setattr(cuda_driver, "PCI_DEVICES", tmp_path)
    for module in (choose, cuda_driver):
        monkeypatch.setattr(module, "driver_version", lambda: driver)
    monkeypatch.setattr(choose, "_gpu_count", lambda: 0)
    monkeypatch.setattr(choose, "FASTEST_FIRST", ("tensorrt", "cuda", "openvino"))
    assert [line in message for message in opened("auto")[1]] == [True] * bool(line)


def test_a_driver_update_that_keeps_its_cuda_version_is_another_driver(monkeypatch):
    def named(build):
        def get_version(text, length):
            text.value = build

        nvml = SimpleNamespace(nvmlInit_v2=lambda: 0, nvmlSystemGetDriverVersion=get_version, nvmlShutdown=lambda: 0)
        monkeypatch.setattr(cuda_driver, "_library", lambda *_: nvml)
        return cuda_driver.driver_build.__wrapped__()

    monkeypatch.setattr(cuda_driver, "driver_version", lambda: 13000)
    assert named(b"580.65.06") != named(b"580.82.07")


def test_a_named_gpu_that_fails_is_refused_for_its_own_reason(cards, monkeypatch):
    cards |= {"tensorrt": too_old, "cuda": too_old}
    monkeypatch.setattr(choose, "_gpu_count", lambda: 2)
    with pytest.raises(Refusal, match="no kernel image"):
        choose.open_backend("auto", find_model("flow"), device=1, say=lambda _: None)


def test_an_error_is_not_held_against_a_card(cards):
    cards |= {"tensorrt": too_old, "cuda": sound}
    assert opened("auto", "flow")[0].name == "cuda"
    cards["tensorrt"] = sound
    assert opened("auto", "flow")[0].name == "tensorrt"


def test_the_back_end_never_changes_once_a_frame_is_out(cards):
    cards |= {"tensorrt": sound, "cuda": sound}
    clip = interpolate(blurry_clip(4), model="flow", backend="auto")
    clip.get_frame(1)
    cards["tensorrt"] = too_old
    with pytest.raises(vs.Error, match="no kernel image"):
        clip.get_frame(5)
    assert cards.runs["cuda"] == 0


def test_the_doctor_probes_afresh_and_gives_engines_of_every_size_another_chance(cards, monkeypatch):
    monkeypatch.setattr(choose, "find_model", lambda _: find_model("flow"))
    cards |= {"tensorrt": nearest, "cuda": sound}
    assert "agrees with the CPU to only" in choose.fault("tensorrt")
    assert choose.choice() == opened("auto", layout=Layout(48, 32))[0].name == "cuda"
    cards["tensorrt"] = sound
    assert choose.fault("tensorrt") is None
    assert choose.choice() == opened("auto", layout=Layout(48, 32))[0].name == "tensorrt"
