"""Whether the programs that run scripts will find this Python. Each check returns a fault and its remedy, or None."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path

import vapoursynth as vs

# The program itself, not its Python wrapper, which would leave it running when stopped.
VSPIPE = Path(vs.__file__).with_name("vspipe.exe" if sys.platform == "win32" else "vspipe")
# Leaves the name of the Python that runs it, and gives a player something to show.
WITNESS = """\
import pathlib, sys, vapoursynth
pathlib.Path("prefix").write_text(sys.prefix, "utf-8")
(globals().get("video_in") or vapoursynth.core.std.BlankClip()).set_output()
"""
PIPE_INTO_MPV = "vspipe -c mkv script.vpy - | mpv --demuxer=lavf -"


def host_checks() -> dict[str, Callable[[], str | None]]:
    """mpv is checked only where it is installed, since nothing needs it."""
    checks = {"vspipe": _vspipe, "terminal": _vspipe_on_path, "vsview": _vsview, "vsedit": _registration}
    return checks | ({"mpv": _mpv} if shutil.which("mpv") else {})


def _vspipe() -> str | None:
    fault = _run_witness([str(VSPIPE), "--info", "witness.vpy", "-"])
    return fault and f"it {fault}; run {_command('vapoursynth', 'config')}"


def _vspipe_on_path() -> str | None:
    """The one that a typed command gets, which may belong to another install."""
    typed = shutil.which("vspipe")
    fault = _run_witness([typed, "--info", "witness.vpy", "-"]) if typed else "is not on PATH"
    return fault and f"its vspipe {fault}; put {sysconfig.get_path('scripts')} first on PATH"


def _vsview() -> str | None:
    """It is a Python package, so it sees only the environment that it is installed in."""
    return None if find_spec("vsview") else f"not in this Python; to use it, run {_command('pip', 'install', 'vsview')}"


def _registration() -> str | None:
    """Programs outside this environment load the library that VSSCRIPT_PATH names, which picks the Python."""
    named = os.environ.get("VSSCRIPT_PATH")
    # Links are not followed, since VapourSynth looks its Python up by the library's path as it was given.
    if named and Path(named) == Path(vs.get_vsscript()):
        return _vspipe()
    fault = f"VSSCRIPT_PATH names {named}" if named else "VSSCRIPT_PATH is not set"
    remedy = f"run {_command('vapoursynth', 'register-install')}, and open a new terminal"
    return f"it will not find this Python, since {fault}; {remedy}"


def _mpv() -> str | None:
    player = [str(shutil.which("mpv")), "--no-config", "--vo=null", "--frames=1"]
    fault = _run_witness([*player, "--vf=vapoursynth=witness.vpy", "av://lavfi:color"])
    return fault and f"its own filter {fault}; pipe into it: {PIPE_INTO_MPV}"


def _run_witness(command: Sequence[str]) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "witness.vpy").write_text(WITNESS)
        subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        if not Path(folder, "prefix").exists():
            return "cannot run scripts"
        prefix = Path(Path(folder, "prefix").read_text("utf-8"))
    return None if prefix.resolve() == Path(sys.prefix).resolve() else f"runs another Python, in {prefix}"


def _command(*module_and_arguments: str) -> str:
    """By this Python's full path, so that it mends this environment whichever one is active."""
    return subprocess.list2cmdline([sys.executable, "-m", *module_and_arguments])
