"""Say which hosts and back ends work here, and how to mend those that do not."""

import argparse
import shutil
from collections.abc import Callable
from functools import partial

import vapoursynth as vs

from vsbin.backends.cache import cache_folder
from vsbin.backends.choose import FASTEST_FIRST, choice, fault
from vsbin.cli.hosts import host_checks
from vsbin.errors import Refusal
from vsbin.filter.interpolate import PLUGIN_MISSING


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def execute(options: argparse.Namespace) -> None:
    checks: dict[str, Callable[[], str | None]] = {"plugin": _plugin, **host_checks(), "ffmpeg": _ffmpeg}
    checks |= {name: partial(fault, name) for name in FASTEST_FIRST}
    faults = {}
    for name, check in checks.items():
        faults[name] = check()
        print(f"{name:10}{faults[name] or 'works'}", flush=True)
    automatic = choice()
    print(f'backend="auto" picks {automatic}. Engines are cached in {cache_folder()}.')
    if broken := [name for name in ("plugin", "vspipe", automatic) if faults[name]]:
        raise Refusal(f"scripts will not run until {' and '.join(broken)} is mended")


def _plugin() -> str | None:
    return None if hasattr(vs.core, "bin") else PLUGIN_MISSING


def _ffmpeg() -> str | None:
    return None if shutil.which("ffmpeg") else "not on PATH; install it to use vsbin run"
