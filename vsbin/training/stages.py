"""The stages that train a guided network, in order, and the scenes that each learns from."""

from collections.abc import Callable
from typing import NamedTuple

from vsbin.models.guided.network import GuidedBIN
from vsbin.training.pool import Scenes
from vsbin.training.scenes.fusion import make_fusion_scenes
from vsbin.training.scenes.linear_light import make_linear_light_scenes
from vsbin.training.scenes.matcher import make_matcher_scenes
from vsbin.training.scenes.pyramid import make_blurred_scenes, make_sharp_scenes
from vsbin.training.scenes.shutter import make_shutter_scenes
from vsbin.training.task import Task
from vsbin.training.tasks.deconvolution import DeconvolutionTask
from vsbin.training.tasks.fusion import FusionTask
from vsbin.training.tasks.linear_light import LinearLightTask
from vsbin.training.tasks.matcher import MatcherTask
from vsbin.training.tasks.pyramid import PyramidTask
from vsbin.training.tasks.shutter import ShutterTask


class SceneKind(NamedTuple):
    # Takes a checkpoint, the sources, a generator and a count.
    make: Callable[..., Scenes]
    # How many there are, for each of `--scenes`.
    share: float
    # The last stage whose weights make them. With none, the checkpoint is the teacher's.
    after: str | None


class Stage(NamedTuple):
    # Takes the network, the pools of each kind of scene, and `batch_scale`.
    task: Callable[..., Task]
    scenes: tuple[str, ...]
    steps: int
    # Its share of `--minutes`.
    minutes: float
    applies: Callable[[GuidedBIN], object] = lambda _: True


SCENE_KINDS = {
    "matcher": SceneKind(make_matcher_scenes, 1.5, None),
    "shutter": SceneKind(make_shutter_scenes, 2, "matcher"),
    "linear_light": SceneKind(make_linear_light_scenes, 0.5, "matcher"),
    "sharp": SceneKind(make_sharp_scenes, 1, "matcher"),
    "blurred": SceneKind(make_blurred_scenes, 0.5, "matcher"),
    "fusion": SceneKind(make_fusion_scenes, 0.2, "pyramid"),
}
STAGES = {
    "matcher": Stage(MatcherTask, ("matcher",), 24000, 2),
    "shutter": Stage(ShutterTask, ("shutter",), 9000, 0.5),
    "linear_light": Stage(LinearLightTask, ("linear_light",), 12000, 0.5, lambda network: network.linear_light),
    "synthesis": Stage(PyramidTask, ("sharp",), 16000, 3),
    "deconvolution": Stage(DeconvolutionTask, ("blurred",), 8000, 2),
    "pyramid": Stage(PyramidTask, ("sharp", "blurred"), 8000, 4),
    "fusion": Stage(FusionTask, ("fusion",), 12000, 2),
}


def waits_for(kind: str, stage: str) -> bool:
    """Whether scenes of this kind can be made only once that stage is trained."""
    order, after = list(STAGES), SCENE_KINDS[kind].after
    return after is not None and order.index(stage) <= order.index(after)
