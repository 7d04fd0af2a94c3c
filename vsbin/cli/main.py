"""The vsbin command. Each subcommand imports its heavy parts only when it runs."""

import argparse
import signal
import sys
from collections.abc import Sequence

import vapoursynth as vs

from vsbin.cli import bench, build, doctor, evaluate, run, train
from vsbin.errors import Refusal

COMMANDS = {"run": run, "doctor": doctor, "build": build, "bench": bench, "train": train, "evaluate": evaluate}
EXTRA_FOR = {"cv2": "train", "skimage": "evaluate", "matplotlib": "evaluate"}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("vsbin", description="Removes motion blur and raises the frame rate.")
    subparsers = parser.add_subparsers(dest="command", required=True)
    for name, command in COMMANDS.items():
        command.add_arguments(subparsers.add_parser(name, help=command.__doc__, description=command.__doc__))
    options = parser.parse_args(arguments)

    # A plain kill tidies up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        COMMANDS[options.command].execute(options)
    except KeyboardInterrupt:
        print("vsbin: interrupted", file=sys.stderr)
        return 130
    except ModuleNotFoundError as missing:
        if missing.name not in EXTRA_FOR:
            raise
        return _fail(f"{missing.name} is missing; install vsbin with its [{EXTRA_FOR[missing.name]}] extra")
    except (Refusal, vs.Error, OSError) as error:
        return _fail(str(error))
    return 0


def _fail(message: str) -> int:
    print(f"vsbin: {message}", file=sys.stderr)
    return 1
