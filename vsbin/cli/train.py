"""Train a model on your own photos and video."""

import argparse
import re
from pathlib import Path

from vsbin.cli.arguments import add_overwrite, check_free, positive, whole
from vsbin.errors import Refusal

# Named here too, since --help must not wait for torch.
STAGES = ("matcher", "shutter", "linear_light", "synthesis", "deconvolution", "pyramid", "fusion")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("output", type=Path, help="the checkpoint to write, such as mine.safetensors")
    parser.add_argument(
        "--footage", type=Path, nargs="+", default=[], help="high-frame-rate videos, or trees of frames"
    )
    parser.add_argument("--videos", type=Path, nargs="+", default=[], help="any videos, to learn new frames from")
    parser.add_argument("--photos", type=Path, nargs="+", default=[], help="photos to set in synthetic motion")
    parser.add_argument("--preset", choices=("default", "fast", "bin2", "bin3", "bin4"), default="default")
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--steps", type=positive, help="the length of the run (default: the preset's)")
    length.add_argument("--minutes", type=above_zero, help="the length of the run, by the clock")
    parser.add_argument("--seed", type=whole, default=0)
    parser.add_argument("--work", type=Path, help="where the run keeps its state and curve (default: OUTPUT.work)")
    add_overwrite(parser)
    guided = parser.add_argument_group("the default and fast presets")
    guided.add_argument(
        "--scenes", type=positive, default=8192, help="how many to render, at about 3 MB each (default: 8192)"
    )
    guided.add_argument(
        "--start", type=Path, help="a checkpoint of the same preset to go on from (default: random weights)"
    )
    guided.add_argument(
        "--stages", nargs="+", choices=STAGES, default=STAGES[1:], help="the stages to run (default: all but matcher)"
    )
    guided.add_argument("--rate", type=above_zero, default=1, help="scales the stages' learning rates (default: 1)")
    guided.add_argument("--teacher", type=Path, help="RAFT-small's weights, for the matcher (default: torchvision's)")
    paper = parser.add_argument_group("the paper's presets")
    paper.add_argument("--recurrence", choices=("convlstm", "lstm", "none", "off"), default="convlstm")
    paper.add_argument("--no-cycle-loss", action="store_true")
    paper.add_argument("--crop", type=positive, default=256, help="the side of a training crop (default: 256)")


def above_zero(text: str) -> float:
    if not re.fullmatch(r"\d{1,6}(\.\d+)?", text) or not float(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")
    return float(text)


def execute(options: argparse.Namespace) -> None:
    if not (options.photos or options.footage or options.videos):
        raise Refusal("there is nothing to learn from; give --footage, --videos or --photos")
    if not options.preset.startswith("bin") and (options.recurrence != "convlstm" or options.no_cycle_loss):
        raise Refusal("--recurrence and --no-cycle-loss are the paper's ablations; add --preset bin2, bin3 or bin4")
    of_guided = options.start or options.teacher or options.stages != STAGES[1:] or options.rate != 1
    if options.preset.startswith("bin") and of_guided:
        raise Refusal("--start, --stages, --rate and --teacher are for the default and fast presets")
    if options.crop % 2:
        raise Refusal(f"--crop must be even, not {options.crop}")
    check_free(options.output, options)

    from vsbin.models.checkpoint import save_checkpoint
    from vsbin.training.recipe import Recipe, run_recipe
    from vsbin.training.sources import Sources, find_footage, find_photos

    recipe = Recipe(
        preset=options.preset,
        seed=options.seed,
        steps=options.steps,
        minutes=options.minutes,
        scenes=options.scenes,
        stages=tuple(options.stages),
        rate=options.rate,
        teacher=str(options.teacher.resolve()) if options.teacher else None,
        recurrence=options.recurrence,
        cycle_loss=not options.no_cycle_loss,
        crop=options.crop,
        start=str(options.start.resolve()) if options.start else None,
    )
    sources = Sources(find_photos(options.photos), find_footage(options.footage), find_footage(options.videos))
    network = run_recipe(recipe, sources, options.work or Path(f"{options.output}.work"))
    save_checkpoint(network, options.output)
    print(f"wrote {options.output}")
