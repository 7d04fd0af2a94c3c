"""Runs a Python script, such as a scorer, with the state of the shipped models' ConvLSTMs zeroed."""

import argparse
import os
import runpy
import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest.mock import patch

from torch import Tensor

from vsbin.models.guided.level2.fusion import Fusion
from vsbin.models.operators.convlstm import ConvLSTM


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep-picture", action="store_true", help="zero only the features, and not the picture")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="the script and its arguments")
    options = parser.parse_args()
    if not options.command:
        parser.error("name a script to run")

    step, carried = ConvLSTM.forward, Fusion.carried

    def emptied(*arguments: Any) -> list[Tensor]:
        return [weight * float(options.keep_picture) for weight in carried(*arguments)]

    with (
        patch.object(ConvLSTM, "forward", lambda cell, features, _: step(cell, features, None)),
        patch.object(Fusion, "carried", emptied),
        patch.object(sys, "argv", options.command),
        patch.object(sys, "path", [str(Path(options.command[0]).parent), *sys.path]),
        # The engine cache cannot tell these networks from the true ones.
        tempfile.TemporaryDirectory() as engines,
        patch.dict(os.environ, VSBIN_CACHE=engines),
    ):
        runpy.run_path(options.command[0], run_name="__main__")


if __name__ == "__main__":
    main()
