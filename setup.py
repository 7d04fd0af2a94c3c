"""Builds the native plugin into VapourSynth's autoload folder, and the kernels. The metadata is in pyproject.toml.

The compiler is zig's, which pip fetches, so no system needs one of its own and any system can build for another.
"""

import runpy
import subprocess
import sys
from pathlib import Path
from typing import cast

import vapoursynth
from setuptools import Extension, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext

# The wheels of scripts/build_wheels. Any other is for the machine that builds it.
ZIG_TARGETS = {"manylinux_2_28_x86_64": "x86_64-linux-gnu.2.28", "win_amd64": "x86_64-windows-gnu"}
# By the floats in a vector: the processors that each build of the kernels is for. Only the first runs everywhere.
PROCESSORS = {4: "baseline", 8: "x86_64_v3", 16: "x86_64_v4"}
LIBRARY_SUFFIXES = {"win": ".dll", "macosx": ".dylib"}


class BuildLibraries(build_ext):
    @property
    def platform_tag(self) -> str:
        return cast(bdist_wheel, self.get_finalized_command("bdist_wheel")).get_tag()[2]

    def get_ext_filename(self, fullname: str) -> str:
        """VapourSynth loads only files with the system's own library suffix."""
        return str(Path(*fullname.split("."))) + LIBRARY_SUFFIXES.get(self.platform_tag.split("_")[0], ".so")

    def run(self) -> None:
        if not self.platform_tag.endswith(("x86_64", "amd64")):
            self.extensions = [each for each in self.extensions if "-mcpu=baseline" in each.extra_compile_args]
        super().run()

    def build_extension(self, ext: Extension) -> None:
        library = Path(self.get_ext_fullpath(ext.name))
        # For Windows, zig leaves an import library beside its output, which must stay out of the wheel.
        scratch = Path(self.build_temp, library.name)
        for path in (library, scratch):
            path.parent.mkdir(parents=True, exist_ok=True)
        zig = [sys.executable, "-m", "ziglang", "cc", "-target", ZIG_TARGETS.get(self.platform_tag, "native"), "-O2"]
        scratch.with_name("program.h").write_text(runpy.run_path("vsbin/backends/fused/program.py")["header"]())
        includes = [f"-I{folder}" for folder in (vapoursynth.get_include(), scratch.parent)]
        # An opcode that the kernels leave out fails the build.
        compiled, options = scratch.with_suffix(".o"), ["-fPIC", "-Werror=switch", *includes]
        subprocess.run([*zig, *options, *ext.extra_compile_args, "-c", *ext.sources, "-o", compiled], check=True)
        # Linked apart, or zig would build its C library again for each processor.
        subprocess.run([*zig, "-mcpu=baseline", "-shared", "-s", compiled, "-o", scratch], check=True)
        scratch.replace(library)


def library(name: str, source: str, processor: str) -> Extension:
    return Extension(name, [f"vsbin/native/{source}"], extra_compile_args=[f"-mcpu={processor}"], py_limited_api=True)


plugin = library("vapoursynth.plugins.vsbin", "plugin.c", "baseline")
# Outside the package, so that a checkout on the path finds them too.
kernels = [library(f"vsbin_kernels.lanes{lanes}", "kernels/run.c", name) for lanes, name in PROCESSORS.items()]

setup(
    ext_modules=[plugin, *kernels],
    cmdclass={"build_ext": BuildLibraries},
    options={"bdist_wheel": {"py_limited_api": "cp312"}},
)
