"""From a user's photos and footage to a trained network."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import torch
from tqdm import tqdm

from vsbin.errors import Refusal
from vsbin.files import written_whole
from vsbin.models.checkpoint import load_checkpoint
from vsbin.models.guided.config import DEFAULT, FAST
from vsbin.models.guided.network import GuidedBIN
from vsbin.models.interface import Network
from vsbin.models.paper.network import PaperBIN
from vsbin.training.exposures import Protocol, expose_clip
from vsbin.training.glow_scenes import make_glow_scenes
from vsbin.training.glow_task import GlowTask
from vsbin.training.growth import inherit
from vsbin.training.loop import train
from vsbin.training.paper_task import PaperTask
from vsbin.training.pool import Pool, render_shards, shards_for
from vsbin.training.pyramid_task import PyramidTask
from vsbin.training.scenes import Scenes, make_scenes
from vsbin.training.shutter_scenes import make_shutter_scenes
from vsbin.training.shutter_task import ShutterTask
from vsbin.training.sources import Sources
from vsbin.training.takes import FRAME_TIMES

GUIDED_PRESETS = {"default": (DEFAULT, 47000), "fast": (FAST, 15000)}
SHUTTER_STEPS, GLOW_STEPS = 9000, 12000
# The estimator soon learns few scenes by heart, and its own are cheap. It gets this many times as many.
SHUTTER_SCENES_SCALE = 4
# A GPU would spend a small batch's time on launching kernels.
GPU_BATCH_SCALE = 8
VALIDATION_SHARDS = 6
HELD_OUT_EVERY = 10


@dataclass(frozen=True, kw_only=True)
class Recipe:
    preset: str
    seed: int
    steps: int | None
    scenes: int
    recurrence: str
    cycle_loss: bool
    crop: int
    start: str | None


def run_recipe(recipe: Recipe, sources: Sources, folder: Path) -> Network:
    """Resumes from whatever `folder` holds."""
    _claim(folder, recipe, sources)
    torch.manual_seed(recipe.seed)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    return (_train_guided if recipe.preset in GUIDED_PRESETS else _train_paper)(recipe, sources, folder, device)


def _claim(folder: Path, recipe: Recipe, sources: Sources) -> None:
    """Only the length of a run may change when it resumes."""
    paths = sources.photos + [footage.path for footage in sources.footage]
    wanted = asdict(recipe) | {"steps": None, "scenes": None, "sources": [str(path.resolve()) for path in paths]}
    wanted |= {"frames of a scene": len(FRAME_TIMES)} if recipe.preset in GUIDED_PRESETS else {}
    record = folder / "recipe.json"
    if not record.exists():
        with written_whole(record) as draft:
            draft.write_text(json.dumps(wanted, indent=1))
    stored = json.loads(record.read_text())
    if changed := [name for name, value in wanted.items() if stored.get(name) != value]:
        raise Refusal(f"{folder} holds a run that differs in {', '.join(changed)}; choose another --work folder")


def _held_out[T](items: list[T]) -> tuple[list[T], list[T]]:
    """Every tenth is kept for validation. With fewer than ten, validation sees the training material."""
    held = items[HELD_OUT_EVERY - 1 :: HELD_OUT_EVERY]
    return [item for index, item in enumerate(items, 1) if index % HELD_OUT_EVERY], held or items


def _train_guided(recipe: Recipe, sources: Sources, folder: Path, device: str) -> Network:
    options, full_steps = GUIDED_PRESETS[recipe.preset]
    model = GuidedBIN(options)
    if recipe.start:
        inherit(model, load_checkpoint(Path(recipe.start)))
    (photos, held_photos), (footage, held_footage) = _held_out(sources.photos), _held_out(sources.footage)
    held = Sources(held_photos, held_footage if not photos or held_footage != footage else [])
    training, shards = Sources(photos, footage), shards_for(recipe.scenes)

    def pools(name: str, make: Callable[..., Scenes], count: int, device: str) -> tuple[Pool, Pool]:
        scenes, validation = folder / name / "scenes", folder / name / "validation"
        render_shards(scenes, partial(make, training), tqdm(range(count), f"{name} scenes"), (recipe.seed, 0))
        render_shards(validation, partial(make, held), range(min(count, VALIDATION_SHARDS)), (recipe.seed, 1))
        return Pool(scenes, device), Pool(validation, device)

    model.to(memory_format=torch.channels_last)
    # The estimator and the judge of glow are tiny, so they stay on the CPU.
    evidence = pools("shutter", partial(make_shutter_scenes, model, device), shards * SHUTTER_SCENES_SCALE, "cpu")
    shutter_steps = min(recipe.steps or SHUTTER_STEPS, SHUTTER_STEPS)
    train(ShutterTask(model.shutter, *evidence), folder / "shutter", shutter_steps, recipe.seed)
    if model.linear_light:
        twins = pools("glow", partial(make_glow_scenes, device), shards, "cpu")
        train(GlowTask(model, *twins), folder / "glow", min(recipe.steps or GLOW_STEPS, GLOW_STEPS), recipe.seed)
    pictures = pools("pyramid", partial(make_scenes, device), shards, device)
    task = PyramidTask(model.to(device), *pictures, 1 if device == "cpu" else GPU_BATCH_SCALE)
    train(task, folder / "pyramid", recipe.steps or full_steps, recipe.seed)
    # Half precision scores the same, in a file half the size.
    return model.half()


def _train_paper(recipe: Recipe, sources: Sources, folder: Path, device: str) -> Network:
    if sources.photos:
        raise Refusal(f"the {recipe.preset} preset learns from footage alone; leave out --photos")
    numbered = enumerate(tqdm(sources.footage, "blurring"))
    clips = [expose_clip(footage, Protocol(), folder / "clips" / str(number)) for number, footage in numbered]
    model = PaperBIN(int(recipe.preset.removeprefix("bin")), recipe.recurrence).to(device)
    task = PaperTask(model, *_held_out(clips), recipe.cycle_loss, recipe.crop)
    train(task, folder / "pyramid", recipe.steps or task.full_steps, recipe.seed)
    return model
