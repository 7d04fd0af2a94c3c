"""vsbin doctor. Each remedy that it prints for a host is run, and must mend the fault."""

import os
import re
import shutil
import sys

import pytest
import vapoursynth as vs
from clips import run
from environments import borrowing_environment

from vsbin.cli.hosts import host_checks
from vsbin.cli.main import main


@pytest.fixture
def new_user(tmp_path, monkeypatch):
    """One who has configured nothing, and whose PATH lacks this environment."""
    for name in ("VSSCRIPT_PATH", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("SHELL", "/bin/bash")
    monkeypatch.setenv("PATH", str(tmp_path))


def follow(advice):
    run("/bin/sh", "-c", re.search(r"; run ([^,]+)", advice)[1])


def test_doctor_says_what_works_and_how_to_mend_the_rest(capfd):
    assert main(["doctor"]) == 0
    verdicts = dict(line.split(maxsplit=1) for line in capfd.readouterr().out.splitlines())
    assert {verdicts[name] for name in ("plugin", "vspipe", "ffmpeg", "openvino", "torch")} == {"works"}
    assert verdicts["tensorrt"] == "works" or "install" in verdicts["tensorrt"]
    assert verdicts["vsview"] == "works" or f"{sys.executable} -m pip install vsview" in verdicts["vsview"]


def test_an_unconfigured_vspipe_is_mended(new_user):
    check = host_checks()["vspipe"]
    advice = check()
    assert "cannot run scripts" in advice
    follow(advice)
    assert check() is None


def test_a_vspipe_configured_for_another_python_is_mended(new_user, tmp_path):
    run(borrowing_environment(tmp_path / "other"), "-m", "vapoursynth", "config")
    check = host_checks()["vspipe"]
    advice = check()
    assert f"runs another Python, in {tmp_path / 'other'}" in advice
    follow(advice)
    assert check() is None


def test_a_terminal_that_lacks_vspipe_is_mended(new_user, monkeypatch):
    check = host_checks()["terminal"]
    advice = check()
    assert "is not on PATH" in advice
    monkeypatch.setenv("PATH", re.search(r"put (.+) first on PATH", advice)[1])
    assert check() is None


@pytest.mark.parametrize("registered", ["nothing", "a link"])
def test_an_editor_that_would_miss_this_python_is_mended(registered, new_user, tmp_path, monkeypatch):
    run(sys.executable, "-m", "vapoursynth", "config")
    if registered == "a link":
        (link := tmp_path / "libvsscript.so").symlink_to(vs.get_vsscript())
        monkeypatch.setenv("VSSCRIPT_PATH", str(link))
    check = host_checks()["vsedit"]
    advice = check()
    assert "will not find this Python" in advice
    follow(advice)
    monkeypatch.setenv("VSSCRIPT_PATH", run("/bin/sh", "-c", '. ~/.bashrc; printf %s "$VSSCRIPT_PATH"').decode())
    assert check() is None


@pytest.mark.skipif(not shutil.which("mpv"), reason="mpv is not installed")
def test_an_mpv_that_cannot_reach_this_python_is_told_to_take_a_pipe(new_user, monkeypatch):
    assert "mpv" not in host_checks()
    monkeypatch.undo()
    monkeypatch.setenv("VSSCRIPT_PATH", os.devnull)
    assert "pipe into it: vspipe" in host_checks()["mpv"]()
