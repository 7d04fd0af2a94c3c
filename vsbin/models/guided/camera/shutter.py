"""The shutter estimator. A ConvLSTM adds up each cell's features over a few frames, and a classifier reads the sum."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from vsbin.models.guided.camera.shutter_features import FEATURES, shutter_features
from vsbin.models.guided.camera.shutter_pooling import WINDOW, pooled, vote
from vsbin.models.operators.convlstm import ConvLSTM
from vsbin.models.steps import Declared, Given, Outputs, step
from vsbin.stream.plan import taps

# The frames whose features the ConvLSTM has seen when a frame votes.
HISTORY = range(-3, 1)
# Class n is a shutter of n/8 frame. Class 0 is sharp.
CLASSES = 13


class ShutterEstimator(nn.Module):
    at_least: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.encoder = nn.Sequential(
            nn.Conv2d(FEATURES, 4 * width, 1), nn.ReLU(), nn.Conv2d(4 * width, width, 1), nn.ReLU()
        )
        self.memory = ConvLSTM(width, width)
        self.decoder = nn.Sequential(nn.Conv2d(width, 4 * width, 1), nn.ReLU(), nn.Conv2d(4 * width, width + 1, 1))
        self.classifier = nn.Sequential(nn.Conv2d(width + 1, 4 * width, 1), nn.ReLU(), nn.Conv2d(4 * width, CLASSES, 1))
        # Row n sums the classes whose shutter is at least n + 1 eighths. It is stored with the weights that it reads.
        self.register_buffer("at_least", torch.ones(CLASSES - 1, CLASSES).triu(1))

    def declare(self) -> list[Declared]:
        @step(reads=taps("shutter_features", "features", *HISTORY) + taps("flow", "valid", -1, 0), gives=("vote",))
        def shutter_vote(given: Given) -> Outputs:
            summary = self.summary([given("shutter_features", "features", offset) for offset in HISTORY])
            # Beyond the shot there is nothing to vote on.
            is_in_shot = torch.maximum(given("flow", "valid", -1), given("flow", "valid"))
            return {"vote": vote(self.beliefs(summary), summary[:, :1]) * is_in_shot}

        @step(reads=taps("shutter_vote", "vote", *WINDOW), gives=("shutter",))
        def shutter_estimate(given: Given) -> Outputs:
            votes = torch.cat([given("shutter_vote", "vote", offset) for offset in WINDOW], 3)
            return {"shutter": pooled(votes, self.at_least)}

        return [shutter_features, shutter_vote, shutter_estimate]

    def summary(self, history: Sequence[Tensor]) -> Tensor:
        """The cells' total weight, then the weighted sum of their features. `history` is oldest first."""
        state = self.memory(self.encoder(history[0]), None)
        for features in history[1:]:
            state = self.memory(self.encoder(features), state)
        decoded = self.decoder(state.hidden)
        weight = torch.sigmoid(3 * decoded[:, :1] - 3)
        return torch.cat([weight, weight * decoded[:, 1:]], 1).sum((2, 3), keepdim=True)

    def logits(self, summary: Tensor) -> Tensor:
        weight = summary[:, :1]
        # Cells of one picture share their mistakes, so the count of them saturates.
        return self.classifier(torch.cat([weight / (weight + 3), summary[:, 1:] / (weight + 0.3)], 1))

    def beliefs(self, summary: Tensor) -> Tensor:
        """In each class of blur. What they lack of 1 is the belief in a sharp picture."""
        return torch.softmax(self.logits(summary), 1) * self.at_least[0].view(1, -1, 1, 1)
