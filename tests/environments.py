"""A second Python environment that costs no download."""

import sysconfig
import venv
from pathlib import Path


def site_packages(environment):
    return Path(sysconfig.get_path("purelib", vars={"base": environment}))


def borrowing_environment(folder):
    """Returns its Python. What is not installed in it comes from the environment that runs the tests."""
    venv.create(folder, symlinks=True)
    (site_packages(folder) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "bin/python"
