"""Installing from source, with no compiler on PATH."""

import os
import re
import shutil
from pathlib import Path

import vapoursynth as vs
from clips import ROOT, film, run, tool, write_video
from environments import borrowing_environment, site_packages


def test_the_sdist_installs_with_no_compiler_and_runs_the_readmes_script(tmp_path):
    python = borrowing_environment(tmp_path / "environment")
    site = site_packages(tmp_path / "environment")
    # Its own VapourSynth, so that the only vsbin plugin there is the one about to be built.
    core_folder = Path(vs.__file__).parent
    for folder in (core_folder, *core_folder.parent.glob("vapoursynth*.libs")):
        shutil.copytree(folder, site / folder.name, ignore=shutil.ignore_patterns("vsbin.*"))
    bare = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    bare |= {"PATH": str(python.parent), "XDG_CONFIG_HOME": str(tmp_path)}

    litter = shutil.ignore_patterns(".*", "*.egg-info", "__pycache__", "build", "dist", "out", "runs")
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=litter)
    run(python, "-c", "from setuptools import build_meta; build_meta.build_sdist('..')", cwd=source, env=bare)
    offline = ["--no-build-isolation", "--no-index", "--no-deps", "--no-cache-dir", "--no-compile"]
    run(python, "-m", "pip", "install", "--ignore-installed", *offline, *tmp_path.glob("*.tar.gz"), env=bare)
    run(python, "-m", "vapoursynth", "config", env=bare)

    def shipped(package):
        return {path.relative_to(package) for path in package.rglob("*.*") if path.suffix not in (".pyc", ".c")}

    assert shipped(site / "vsbin") == shipped(source / "vsbin")

    write_video(tmp_path / "in.mp4", film(range(3), 1.0))
    readme = (ROOT / "README.md").read_text()
    (script := tmp_path / "readme.vpy").write_text(re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1])
    frames = run(site / "vapoursynth/vspipe", "-c", "y4m", script, "-", env=bare)
    assert frames.count(b"FRAME\n") == 6
    assert frames == run(tool("vspipe"), "-c", "y4m", script, "-")
