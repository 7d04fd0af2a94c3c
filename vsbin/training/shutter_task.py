"""Teaches the shutter estimator. Several small scenes with one shutter stand in for one large frame."""

from pathlib import Path

import torch
from numpy.random import Generator
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional as F
from tqdm import tqdm

from vsbin.files import written_whole
from vsbin.models.guided.network import GuidedBIN
from vsbin.models.guided.shutter import CLASSES, HISTORY, openness
from vsbin.training.optimiser import MuonTask
from vsbin.training.pool import Pool, shards_in
from vsbin.training.scenes import speeds, supplied_by
from vsbin.training.unrolled import unroll

GROUPS = 10
GROUP_SIZE = 5
# In pixels a frame. A slower scene says little of its shutter, and is drawn less often.
TELLING_SPEED = 6
# A whole frame has up to this many times the cells of a scene, and may show nothing else than the scene does.
LARGEST_FRAME = 30
# With no evidence this is the belief in a sharp picture, and it is enough to leave one alone.
SHARP_SHARE = 0.42
# The frames of a scene that have both neighbours.
WITNESSED = (-1, 0, 1, 2)


def _evidence_of(model: GuidedBIN, shard: Path) -> dict[str, Tensor]:
    path = shard.parent / "evidence" / shard.name
    if not path.exists():
        scenes = {name: tensor.float() for name, tensor in load_file(shard).items()}
        batch = unroll(model, supplied_by(scenes), {"evidence": WITNESSED})["evidence"]["evidence"]
        evidence = batch.unflatten(0, (len(WITNESSED), -1)).transpose(0, 1)
        with written_whole(path) as draft:
            save_file({"evidence": evidence.half().contiguous(), "shutter": scenes["shutter"]}, draft)
    return load_file(path)


def _read_evidence(model: GuidedBIN, folder: Path) -> tuple[Tensor, Tensor]:
    parts = [_evidence_of(model, shard) for shard in tqdm(shards_in(folder), "evidence", mininterval=1)]
    return torch.cat([part["evidence"] for part in parts]), torch.cat([part["shutter"] for part in parts])


def _two_nearest_classes(shutter: Tensor) -> Tensor:
    return (1 - (shutter[:, None] * 8 - torch.arange(CLASSES)).abs()).relu()


class ShutterTask(MuonTask):
    rate = 8e-3

    def __init__(self, model: GuidedBIN, scenes: Path, validation: Path) -> None:
        super().__init__(model.shutter)
        self._estimator = model.shutter
        self._evidence, self._shutter = _read_evidence(model, scenes)
        self._validation = _read_evidence(model, validation)
        self._sharp, self._blurred = (torch.where(each)[0] for each in (self._shutter == 0, self._shutter > 0))
        self._odds = (Pool(scenes).each(speeds) / TELLING_SPEED).clip(0.1, 1)

    def _group(self, rng: Generator) -> Tensor:
        if not len(self._blurred) or (len(self._sharp) and rng.random() < SHARP_SHARE):
            alike = self._sharp
        else:
            shutter = self._shutter[self._blurred[rng.integers(len(self._blurred))]]
            alike = torch.where((self._shutter - shutter).abs() < 0.03)[0]
        odds = self._odds[alike.numpy()]
        return alike[rng.choice(len(alike), GROUP_SIZE, p=odds / odds.sum())]

    def loss(self, rng: Generator) -> Tensor:
        groups = torch.stack([self._group(rng) for _ in range(GROUPS)])
        evidence = self._evidence[groups].float()
        evidence = evidence.flip(2) if rng.random() < 0.5 else evidence
        # At the start of a shot the earliest frames are missing, and their evidence is blank.
        missing = torch.from_numpy(rng.integers(len(HISTORY), size=GROUPS) * (rng.random(GROUPS) < 0.25))
        history = [
            (evidence[:, :, age] * (age >= missing).view(-1, 1, 1, 1, 1)).flatten(0, 1) for age in range(len(HISTORY))
        ]
        if rng.random() < 0.5:
            history = [evidence.mT for evidence in history]

        votes = self._estimator.votes(history)
        sizes = LARGEST_FRAME ** torch.rand_like(votes[:, :1])
        truth = _two_nearest_classes(self._shutter[groups.flatten()])
        alone = F.cross_entropy(self._estimator.verdict(votes * sizes).flatten(1), truth)
        together = self._estimator.verdict((votes * sizes).unflatten(0, groups.shape).mean(1)).flatten(1)
        return alone + F.cross_entropy(together, truth.unflatten(0, groups.shape).mean(1))

    def validate(self) -> dict[str, float]:
        evidence, shutter = self._validation
        history = evidence.float().unbind(1)
        lengths, beliefs = self._estimator.decide(self._estimator.votes(history))
        estimate = (lengths * openness(beliefs)).flatten()
        return {
            "median error": (estimate - shutter)[shutter > 0].abs().median().item(),
            "blur missed": (estimate[shutter > 0] == 0).float().mean().item(),
            "sharp misjudged": (estimate[shutter == 0] > 0).float().mean().item(),
        }
