"""Train a model on your own photos and sharp footage."""

import argparse
from pathlib import Path

from vsbin.cli.arguments import add_overwrite, check_free, positive, whole
from vsbin.errors import Refusal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("output", type=Path, help="the checkpoint to write, such as mine.safetensors")
    parser.add_argument(
        "--footage", type=Path, nargs="+", default=[], help="high-frame-rate videos, or trees of frames"
    )
    parser.add_argument("--photos", type=Path, nargs="+", default=[], help="photos to set in synthetic motion")
    parser.add_argument("--preset", choices=("default", "fast", "bin2", "bin3", "bin4"), default="default")
    parser.add_argument("--steps", type=positive, help="the length of the run (default: the preset's)")
    parser.add_argument("--seed", type=whole, default=0)
    parser.add_argument("--work", type=Path, help="where the run keeps its state and curve (default: OUTPUT.work)")
    add_overwrite(parser)
    guided = parser.add_argument_group("the default and fast presets")
    guided.add_argument(
        "--scenes", type=positive, default=8192, help="how many to render, at 0.8 MB each (default: 8192)"
    )
    guided.add_argument(
        "--start", type=Path, help="a checkpoint of the same preset to go on from (default: random weights)"
    )
    paper = parser.add_argument_group("the paper's presets")
    paper.add_argument("--recurrence", choices=("convlstm", "lstm", "none", "off"), default="convlstm")
    paper.add_argument("--no-cycle-loss", action="store_true")
    paper.add_argument("--crop", type=positive, default=256, help="the side of a training crop (default: 256)")


def execute(options: argparse.Namespace) -> None:
    if not options.photos and not options.footage:
        raise Refusal("there is nothing to learn from; give --footage, --photos or both")
    if not options.preset.startswith("bin") and (options.recurrence != "convlstm" or options.no_cycle_loss):
        raise Refusal("--recurrence and --no-cycle-loss are the paper's ablations; add --preset bin2, bin3 or bin4")
    if options.preset.startswith("bin") and options.start:
        raise Refusal("--start is for the default and fast presets")
    if options.crop % 2:
        raise Refusal(f"--crop must be even, not {options.crop}")
    check_free(options.output, options)

    from vsbin.models.checkpoint import save_checkpoint
    from vsbin.training.recipes import Recipe, run_recipe
    from vsbin.training.sources import Sources, find_footage, find_photos

    recipe = Recipe(
        preset=options.preset,
        seed=options.seed,
        steps=options.steps,
        scenes=options.scenes,
        recurrence=options.recurrence,
        cycle_loss=not options.no_cycle_loss,
        crop=options.crop,
        start=str(options.start.resolve()) if options.start else None,
    )
    sources = Sources(find_photos(options.photos), find_footage(options.footage))
    network = run_recipe(recipe, sources, options.work or Path(f"{options.output}.work"))
    save_checkpoint(network, options.output)
    print(f"wrote {options.output}")
