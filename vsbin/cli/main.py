"""The vsbin command. Each subcommand imports its heavy parts only when it runs."""

import argparse
import io
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from vsbin.jobs.failures import explained

COMMANDS = ("run", "doctor", "build", "bench", "train", "evaluate")


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    # Only the command that is named is imported, so that training needs no VapourSynth.
    named = [name for name in COMMANDS if name in arguments[:1]] or COMMANDS
    commands = {name: import_module(f"vsbin.cli.{name}") for name in named}
    parser = argparse.ArgumentParser("vsbin", description="Removes motion blur and raises the frame rate.")
    subparsers = parser.add_subparsers(dest="command", required=True)
    for name, command in commands.items():
        command.add_arguments(subparsers.add_parser(name, help=command.__doc__, description=command.__doc__))
    options = parser.parse_args(arguments)

    # A plain kill or a closed terminal tidies up as Ctrl-C does, except under nohup.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    # A file's name need not be valid text.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        commands[options.command].execute(options)
    except KeyboardInterrupt:
        print("vsbin: interrupted", file=sys.stderr)
        return 130
    except Exception as error:
        if not (cause := explained(error)):
            raise
        print(f"vsbin: {cause}", file=sys.stderr)
        return 1
    return 0
