"""Builds the native plugin into VapourSynth's autoload folder. The metadata is in pyproject.toml."""

import sys
from pathlib import Path

import vapoursynth
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class BuildPlugin(build_ext):
    def get_export_symbols(self, ext: object) -> list[str]:
        """It is no Python module, so Windows must not look for a PyInit function."""
        return []

    def get_ext_filename(self, fullname: str) -> str:
        """VapourSynth loads only files with the system's own library suffix."""
        suffix = {"win32": ".dll", "darwin": ".dylib"}.get(sys.platform, ".so")
        return str(Path(*fullname.split("."))) + suffix


plugin = Extension(
    "vapoursynth.plugins.vsbin",
    ["vsbin/native/plugin.c"],
    include_dirs=[vapoursynth.get_include()],
    libraries=["dl"] if sys.platform == "linux" else [],
    py_limited_api=True,
)

setup(ext_modules=[plugin], cmdclass={"build_ext": BuildPlugin}, options={"bdist_wheel": {"py_limited_api": "cp312"}})
