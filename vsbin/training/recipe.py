"""From a user's photos and video to a trained network."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from tqdm import tqdm

from vsbin.errors import Refusal
from vsbin.files import written_whole
from vsbin.models.catalogue import find_model
from vsbin.models.checkpoint import FORMAT_VERSION, load_checkpoint
from vsbin.models.guided.config import PRESETS
from vsbin.models.guided.network import GuidedBIN
from vsbin.models.interface import Network
from vsbin.models.paper.network import PaperBIN
from vsbin.training.exposures import Protocol, expose_clip
from vsbin.training.growth import inherit
from vsbin.training.loop import Length, is_finished, steps_done, train
from vsbin.training.pool import renderers
from vsbin.training.scenes.teacher import teacher
from vsbin.training.sources import Sources, held_out
from vsbin.training.stages import STAGES, waits_for
from vsbin.training.supply import Supply
from vsbin.training.tasks.paper import PaperTask

# A GPU would spend a small batch's time on launching kernels.
GPU_BATCH_SCALE = 8
# These may change when a run resumes.
ADJUSTABLE = ("steps", "minutes", "scenes", "stages", "rate")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    preset: str
    seed: int
    steps: int | None
    minutes: float | None
    # Of the guided presets.
    scenes: int
    stages: tuple[str, ...]
    rate: float
    start: str | None
    teacher: str | None
    # Of the paper's.
    recurrence: str
    cycle_loss: bool
    crop: int


def run_recipe(recipe: Recipe, sources: Sources, folder: Path) -> Network:
    """Resumes from whatever `folder` holds."""
    torch.manual_seed(recipe.seed)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    return (_train_guided if recipe.preset in PRESETS else _train_paper)(recipe, sources, folder, device)


def _claim(folder: Path, recipe: Recipe, sources: Sources) -> None:
    paths = sources.photos + [clip.path for clip in sources.moving]
    wanted = {name: value for name, value in asdict(recipe).items() if name not in ADJUSTABLE}
    wanted |= {"sources": [str(path.resolve()) for path in paths], "checkpoint format": FORMAT_VERSION}
    record = folder / "recipe.json"
    if not record.exists():
        with written_whole(record) as draft:
            draft.write_text(json.dumps(wanted, indent=1))
    stored = json.loads(record.read_text())
    if changed := [name for name, value in wanted.items() if stored.get(name) != value]:
        raise Refusal(f"{folder} holds a run that differs in {', '.join(changed)}; choose another --work folder")


def _train_guided(recipe: Recipe, sources: Sources, folder: Path, device: str) -> Network:
    network = _first_network(recipe).to(device)
    asked = [name for name, stage in STAGES.items() if name in recipe.stages and stage.applies(network)]
    teacher_file = Path(recipe.teacher) if recipe.teacher else None
    if "matcher" in asked and sources.moving:
        # A teacher that cannot be had is refused before any work.
        teacher(teacher_file)
    _claim(folder, recipe, sources)
    # A stage that an earlier command trained in this folder is kept, though this one leaves it out.
    lengths = {name: Length(steps=done) for name in STAGES if (done := steps_done(folder / name))}
    lengths |= {name: _length(recipe, name, asked) for name in asked}
    names = [name for name in STAGES if name in lengths]
    unfinished = [name for name in names if not is_finished(folder / name, lengths[name])]
    with renderers() as executor:
        supply = Supply(
            folder / "scenes", sources, teacher_file, recipe.scenes, recipe.seed, device, not recipe.minutes
        )
        for place, name in enumerate(names):
            # Cores that this stage leaves idle render for later ones, if the weights that those need are trained.
            for kinds in (STAGES[later].scenes for later in names[place:] if later in unfinished):
                if not any(waits_for(kind, name) for kind in kinds):
                    supply.order(executor, kinds, network)
            pools = map(supply.pools, STAGES[name].scenes)
            task = STAGES[name].task(network, *pools, batch_scale=GPU_BATCH_SCALE if device == "cuda" else 1)
            task.rate *= recipe.rate
            train(task, folder / name, lengths[name], recipe.seed)
            supply.keep_only({kind for later in names[place + 1 :] for kind in STAGES[later].scenes})
    # Half precision scores the same, in a file half the size.
    return network.half()


def _first_network(recipe: Recipe) -> GuidedBIN:
    network = GuidedBIN(PRESETS[recipe.preset])
    parent = load_checkpoint(Path(recipe.start)) if recipe.start else None
    if parent:
        inherit(network, parent)
    if "matcher" not in recipe.stages and not (parent and parent.options["matcher_width"]):
        network.flow.load_state_dict(find_model(recipe.preset).build().get_submodule("flow").state_dict())
    return network


def _length(recipe: Recipe, name: str, names: list[str]) -> Length:
    """The stages share `--minutes`. `--steps` is the pyramid's, and the most that any other stage takes."""
    stage = STAGES[name]
    if recipe.minutes:
        return Length(seconds=60 * recipe.minutes * stage.minutes / sum(STAGES[each].minutes for each in names))
    return Length(
        steps=recipe.steps if recipe.steps and name == "pyramid" else min(recipe.steps or stage.steps, stage.steps)
    )


def _train_paper(recipe: Recipe, sources: Sources, folder: Path, device: str) -> Network:
    if sources.photos or sources.videos:
        raise Refusal(f"the {recipe.preset} preset learns from --footage alone; leave out --photos and --videos")
    _claim(folder, recipe, sources)
    numbered = enumerate(tqdm(sources.footage, "blurring"))
    clips = [expose_clip(footage, Protocol(), folder / "clips" / str(number)) for number, footage in numbered]
    model = PaperBIN(int(recipe.preset.removeprefix("bin")), recipe.recurrence).to(device)
    task = PaperTask(model, *held_out(clips), recipe.cycle_loss, recipe.crop)
    length = Length(seconds=60 * recipe.minutes) if recipe.minutes else Length(steps=recipe.steps or task.full_steps)
    train(task, folder / "pyramid", length, recipe.seed)
    return model
