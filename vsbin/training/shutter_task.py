"""Teaches the shutter estimator. Several small scenes with one shutter stand in for one large frame."""

from pathlib import Path

import torch
from numpy.random import Generator
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional as F
from tqdm import tqdm

from vsbin.files import written_whole
from vsbin.models.flow import are_apart
from vsbin.models.guided.network import GuidedBIN
from vsbin.models.guided.shutter import CLASSES, gather_evidence
from vsbin.models.plans import HISTORY
from vsbin.training.optimiser import MuonTask
from vsbin.training.pool import shards_in

GROUPS = 12
GROUP_SIZE = 4
SHARP_SHARE = 0.3
# A scene's first and last frames have one neighbour, which is rare in a clip.
FRAME_ODDS = (0.12, 0.38, 0.38, 0.12)


def _evidence_of(shard: Path) -> dict[str, Tensor]:
    path = shard.parent / "evidence" / shard.name
    if not path.exists():
        scenes = load_file(shard)
        luma = scenes["luma"].float()[:, [0, 0, 1, 2, 3, 3]]
        flows = F.pad(scenes["flows"].float(), (0, 0, 0, 0, 0, 0, 1, 1))
        rows = []
        for frames, pairs in zip(luma, flows, strict=True):
            apart = are_apart(frames[:-1], frames[1:])
            rows.append(gather_evidence(frames[1:-1], pairs[:-1], pairs[1:], apart[:-1], apart[1:]))
        with written_whole(path) as draft:
            save_file({"evidence": torch.stack(rows).half().contiguous(), "shutter": scenes["shutter"]}, draft)
    return load_file(path)


def _read_evidence(folder: Path) -> tuple[Tensor, Tensor]:
    parts = [_evidence_of(shard) for shard in tqdm(shards_in(folder), "evidence", mininterval=1)]
    return torch.cat([part["evidence"] for part in parts]), torch.cat([part["shutter"] for part in parts]).float()


def _two_nearest_classes(shutter: Tensor) -> Tensor:
    return (1 - (shutter[:, None] * 8 - torch.arange(CLASSES)).abs()).relu()


class ShutterTask(MuonTask):
    rate = 8e-3

    def __init__(self, model: GuidedBIN, scenes: Path, validation: Path) -> None:
        super().__init__(model.shutter)
        self._estimator = model.shutter
        self._evidence, self._shutter = _read_evidence(scenes)
        self._validation = _read_evidence(validation)
        self._sharp = torch.where(self._shutter == 0)[0]

    def _group(self, rng: Generator) -> Tensor:
        if len(self._sharp) and rng.random() < SHARP_SHARE:
            alike = self._sharp
        else:
            alike = torch.where((self._shutter - self._shutter[rng.integers(len(self._shutter))]).abs() < 0.03)[0]
        return alike[rng.integers(len(alike), size=GROUP_SIZE)]

    def loss(self, rng: Generator) -> Tensor:
        groups = torch.stack([self._group(rng) for _ in range(GROUPS)])
        # At the start of a shot the earliest frames are missing, and their evidence is blank.
        missing = torch.from_numpy(rng.integers(HISTORY, size=GROUPS) * (rng.random(GROUPS) < 0.35))
        history = []
        for age in range(HISTORY):
            # In a clip, new things pass under each cell. Changing scene imitates that.
            shown = groups.roll(1, 1) if age < HISTORY - 1 and rng.random() < 0.2 else groups
            frames = torch.from_numpy(rng.choice(len(FRAME_ODDS), tuple(groups.shape), p=FRAME_ODDS))
            history.append(
                (self._evidence[shown, frames] * (age >= missing).view(-1, 1, 1, 1, 1)).flatten(0, 1).float()
            )
        if rng.random() < 0.5:
            history = [evidence.mT for evidence in history]

        votes = self._estimator.votes(history).sum((2, 3), keepdim=True)
        truth = _two_nearest_classes(self._shutter[groups.flatten()])
        alone = F.cross_entropy(self._estimator.verdict(votes).flatten(1), truth)
        together = self._estimator.verdict(votes.unflatten(0, groups.shape).sum(1)).flatten(1)
        return alone + 0.5 * F.cross_entropy(together, truth.unflatten(0, groups.shape).mean(1))

    def validate(self) -> dict[str, float]:
        evidence, shutter = self._validation
        history = list(evidence.float()[:, [0, 1, 2, 1]].unbind(1))
        estimate = self._estimator(history).flatten()
        return {
            "median error": (estimate - shutter)[shutter > 0].abs().median().item(),
            "blur missed": (estimate[shutter > 0] == 0).float().mean().item(),
            "sharp misjudged": (estimate[shutter == 0] > 0).float().mean().item(),
        }
