"""Estimates the shutter. It cannot jump within a shot, so each frame's evidence is pooled with many others'."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vsbin.models.convlstm import ConvLSTM
from vsbin.models.guided.evidence import EVIDENCE_CHANNELS, evidence_step
from vsbin.models.steps import Declared, Given, Outputs, step
from vsbin.stream.plan import taps

# The frames whose evidence the ConvLSTM has seen when it votes.
HISTORY = range(-3, 1)
# A verdict pools the votes of this many frames on each side, and the angle is a mean of the verdicts this far off.
POOLED, SMOOTHED = 3, 12
WINDOW = range(-POOLED - SMOOTHED, POOLED + SMOOTHED + 1)
# Class n is a shutter of n/8 frame. Class 0 is sharp.
CLASSES = 13
# Belief in blur below the first leaves a picture alone, and above the second is taken as certain.
DOUBT = (0.7, 0.95)
# The belief in blur where there is no evidence.
UNINFORMED = 0.6
# In degrees. No shutter shorter than the second was learned, so a lesser one is mostly doubt.
SHUT, SHORTEST = 40, 60


def openness(belief: Tensor) -> Tensor:
    """Deblurring a sharp picture costs more than sparing a blurred one, so doubt lowers the shutter."""
    return ((belief - DOUBT[0]) / (DOUBT[1] - DOUBT[0])).clamp(0, 1)


class ShutterEstimator(nn.Module):
    """A ConvLSTM adds up each cell's evidence over a few frames, and then the cells of many frames vote."""

    def __init__(self, width: int, shortest_trusted: int) -> None:
        """Classes below `shortest_trusted` count as sharp."""
        super().__init__()
        self.shortest_trusted = shortest_trusted
        self.encoder = nn.Sequential(
            nn.Conv2d(EVIDENCE_CHANNELS, 4 * width, 1), nn.ReLU(), nn.Conv2d(4 * width, width, 1), nn.ReLU()
        )
        self.memory = ConvLSTM(width, width)
        self.voter = nn.Sequential(nn.Conv2d(width, 4 * width, 1), nn.ReLU(), nn.Conv2d(4 * width, width + 1, 1))
        self.judge = nn.Sequential(nn.Conv2d(width + 1, 4 * width, 1), nn.ReLU(), nn.Conv2d(4 * width, CLASSES, 1))

    def declare(self) -> list[Declared]:
        @step(reads=taps("evidence", "evidence", *HISTORY) + taps("flow", "apart", -1, 0), gives=("votes",))
        def vote(given: Given) -> Outputs:
            votes = self.votes([given("evidence", "evidence", offset) for offset in HISTORY])
            # Beyond the shot there is nothing to vote on. The last channel counts the frames that did vote.
            present = torch.maximum(given("flow", "apart", -1), given("flow", "apart"))
            return {"votes": torch.cat([votes * present, present], 1)}

        @step(reads=taps("vote", "votes", *WINDOW), gives=("shutter",))
        def estimate(given: Given) -> Outputs:
            return {"shutter": self(torch.cat([given("vote", "votes", offset) for offset in WINDOW], 3))}

        return [evidence_step, vote, estimate]

    def votes(self, history: Sequence[Tensor]) -> Tensor:
        """The cells' total weight, then their weighted opinion. `history` is evidence, oldest first."""
        state = self.memory(self.encoder(history[0]), None)
        for evidence in history[1:]:
            state = self.memory(self.encoder(evidence), state)
        vote = self.voter(state.hidden)
        weight = torch.sigmoid(3 * vote[:, :1] - 3)
        return torch.cat([weight, weight * vote[:, 1:]], 1).sum((2, 3), keepdim=True)

    def verdict(self, votes: Tensor) -> Tensor:
        """The logits of the classes."""
        weight = votes[:, :1]
        # Cells of one picture share their mistakes, so the count of them saturates.
        return self.judge(torch.cat([weight / (weight + 3), votes[:, 1:] / (weight + 0.3)], 1))

    def decide(self, votes: Tensor) -> tuple[Tensor, Tensor]:
        """The shutter in frames if there is any blur, and the belief that there is."""
        leasts = (max(least, self.shortest_trusted) for least in range(1, CLASSES))
        sums = votes.new_tensor([[float(kind >= least) for kind in range(CLASSES)] for least in leasts])
        # The belief that the shutter is at least as long as each class.
        at_least = F.conv2d(torch.softmax(self.verdict(votes), 1), sums.view(-1, CLASSES, 1, 1))
        blurred = at_least[:, :1]
        return ((at_least / (blurred + 1e-6) - 0.3) / 0.5).clamp(0, 1).sum(1, keepdim=True) / 8, blurred

    def forward(self, votes: Tensor) -> Tensor:
        """From the votes of all WINDOW, side by side, to the shutter as (batch, 1, 1, 1)."""
        centres = range(-SMOOTHED, SMOOTHED + 1)
        shares = [[max(POOLED + 1 - abs(offset - centre), 0) for centre in centres] for offset in WINDOW]
        # The last verdict is of the whole window.
        pooled = votes @ votes.new_tensor([[*row, WINDOW.stop - abs(o)] for row, o in zip(shares, WINDOW, strict=True)])
        pooled = pooled[:, :-1] / (pooled[:, -1:] + 1e-3)
        lengths, beliefs = self.decide(pooled)
        # A doubtful stretch of the shot has little say, and a quite still one has none.
        sureness = ((beliefs - UNINFORMED).abs() / (DOUBT[1] - UNINFORMED)).clamp(max=1)
        say = (pooled[:, :1] / (pooled[:, :1] + 0.1) * sureness.square().square())[..., :-1]
        say = say * votes[:, -1:, :, POOLED:-POOLED]
        verdicts = (lengths * openness(beliefs))[..., :-1]
        shutter = (verdicts * say).sum(3, keepdim=True) / (say.sum(3, keepdim=True) + 1e-3)
        # One stretch cannot open the shutter against the rest.
        shutter = shutter * (3 * openness(beliefs[..., -1:]) - 0.5).clamp(0, 1)
        return torch.minimum(shutter, (shutter - SHUT / 360).relu() * (SHORTEST / (SHORTEST - SHUT)))
