"""Runs a Python script, such as a scorer, with the shipped models' memory of neighbouring frames zeroed."""

import argparse
import os
import runpy
import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest.mock import patch

from vsbin.models.guided.level2.neighbours import Neighbours
from vsbin.models.operators.convlstm import ConvLSTM


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep-draft", action="store_true", help="zero only the ConvLSTMs' hidden and cell states")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="the script and its arguments")
    options = parser.parse_args()
    if not options.command:
        parser.error("name a script to run")

    step, aligned = ConvLSTM.forward, Neighbours.aligned

    def alone(*arguments: Any) -> Neighbours:
        neighbours = aligned(*arguments)
        return neighbours._replace(valid=neighbours.valid * float(options.keep_draft))

    with (
        patch.object(ConvLSTM, "forward", lambda cell, features, _: step(cell, features, None)),
        patch.object(Neighbours, "aligned", alone),
        patch.object(sys, "argv", options.command),
        patch.object(sys, "path", [str(Path(options.command[0]).parent), *sys.path]),
        # The engine cache cannot tell these networks from the true ones.
        tempfile.TemporaryDirectory() as engines,
        patch.dict(os.environ, VSBIN_CACHE=engines),
    ):
        runpy.run_path(options.command[0], run_name="__main__")


if __name__ == "__main__":
    main()
