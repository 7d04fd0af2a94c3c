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
# The frames that vote. It reaches less far ahead, since their flows must be kept until they are played.
WINDOW = range(-36, 16)
# Each stretch of this many frames in it gives a verdict. The angle is their mean, and so can only glide.
STRETCH = 21
# A stretch has its whole say with this many frames in the shot, and this share of it where nothing moves.
QUORUM, STILL_SAY = 12, 0.6
# Class n is a shutter of n/8 frame. Class 0 is sharp.
CLASSES = 13
# The log odds of blur where there is no evidence; and how far from them a frame starts to vote, and votes in full.
UNINFORMED, CONVICTION = 0.4, (0.4, 3)
# The cells' total weight at which a frame has half a say in whether there is blur, and in its length.
TELLING, MEASURING = 1, 30
# Slow motion looks sharp at any shutter, so a vote for sharp counts for less.
SHARP_VOTE = 0.3
# Each frame also abstains by this much, so that a few votes cannot open a still shot.
ABSTENTION = 0.08
# The lead of blur over sharp, as a share of all votes, at which the shutter starts to open, and is open.
LEAD = (0.2, 0.55)
# In degrees. An angle under the first is 0, and one under the second is lowered to meet it.
SHUT, SLIGHT = 8, 60


def _ramp(value: Tensor, ends: tuple[float, float]) -> Tensor:
    return ((value - ends[0]) / (ends[1] - ends[0])).clamp(0, 1)


def pooled(ballots: Tensor) -> Tensor:
    """From the ballots of all WINDOW, side by side, to the shutter as (batch, 1, 1, 1)."""
    starts = range(len(WINDOW) - STRETCH + 1)
    stretches = ballots.new_tensor([[0 <= place - start < STRETCH for start in starts] for place in range(len(WINDOW))])
    present, blurred, sharp, measures, lengths = (ballots @ stretches).chunk(5, 1)
    # Deblurring a sharp picture costs more than sparing a blurred one, so doubt lowers the shutter.
    turnout = blurred + sharp + ABSTENTION * present + 1e-4
    verdicts = _ramp((blurred - sharp) / turnout, LEAD) * lengths / (measures + 1e-6)
    says = (present / QUORUM).clamp(max=1).square() * (1 - (1 - STILL_SAY) * ABSTENTION * present / turnout)
    shutter = (verdicts * says).sum(3, keepdim=True) / (says.sum(3, keepdim=True) + 1e-4)
    return torch.minimum(shutter, (shutter - SHUT / 360).relu() * (SLIGHT / (SLIGHT - SHUT)))


class ShutterEstimator(nn.Module):
    """A ConvLSTM adds up each cell's evidence over a few frames, and then the cells vote."""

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
        @step(reads=taps("evidence", "evidence", *HISTORY) + taps("flow", "apart", -1, 0), gives=("ballot",))
        def vote(given: Given) -> Outputs:
            votes = self.votes([given("evidence", "evidence", offset) for offset in HISTORY])
            # Beyond the shot there is nothing to vote on.
            return {"ballot": self.ballot(votes) * torch.maximum(given("flow", "apart", -1), given("flow", "apart"))}

        @step(reads=taps("vote", "ballot", *WINDOW), gives=("shutter",))
        def estimate(given: Given) -> Outputs:
            return {"shutter": pooled(torch.cat([given("vote", "ballot", offset) for offset in WINDOW], 3))}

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

    def ballot(self, votes: Tensor) -> Tensor:
        """A frame's share of a stretch: 1, its votes for blur and for sharp, its say, and its length times that."""
        (length, belief), weight = self.decide(votes), votes[:, :1]
        odds = torch.log((belief + 1e-4) / (1 + 1e-4 - belief)) - UNINFORMED
        blurred, sharp = (_ramp(side, CONVICTION) * weight / (weight + TELLING) for side in (odds, -odds))
        measure = blurred * weight / (weight + MEASURING)
        return torch.cat([torch.ones_like(weight), blurred, sharp * SHARP_VOTE, measure, measure * length], 1)
