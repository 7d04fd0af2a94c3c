from copy import deepcopy

import pytest
import torch
from torch import nn

from vsbin.training.optimiser import AdaMax, Muon


def layers():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(3, 8, 3), nn.Conv2d(8, 8, 3), nn.Conv2d(8, 8, 3), nn.Conv2d(8, 20, 1))


def stepped(optimiser, gradients, rate=0.01):
    optimiser.step(optimiser.flattened([gradients[each] for each in optimiser.parameters]), *torch.tensor([rate, 0.5]))


def test_adamax_is_torchs():
    theirs = deepcopy(ours := layers())
    optimiser, reference = AdaMax(ours), torch.optim.Adamax(theirs.parameters(), 0.01)
    for _ in range(5):
        for parameter in theirs.parameters():
            parameter.grad = torch.randn_like(parameter)
        stepped(optimiser, {own: other.grad for own, other in zip(ours.parameters(), theirs.parameters(), strict=True)})
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_muon_moves_each_convolution_along_its_own_gradient_made_orthogonal():
    before = deepcopy(network := layers())
    gradients = {parameter: torch.randn_like(parameter) for parameter in network.parameters()}
    stepped(Muon(network), gradients)
    for layer, old in zip(network, before, strict=True):
        left, _, right = torch.linalg.svd(gradients[layer.weight].flatten(1), full_matrices=False)
        moved, ideal = (old.weight - layer.weight).flatten() / 0.01, (left @ right).flatten()
        assert torch.cosine_similarity(moved, ideal, 0) > 0.97
        assert 0.7 < moved.norm() / ideal.norm() < 1.2
        torch.testing.assert_close(old.bias - layer.bias, gradients[layer.bias].sign() * 0.0025, atol=1e-5, rtol=0)


@pytest.mark.parametrize("kind", [AdaMax, Muon])
@pytest.mark.parametrize("poison", [torch.nan, torch.inf])
def test_a_step_whose_gradient_is_not_finite_changes_nothing(kind, poison):
    optimiser = kind(network := layers())
    gradients = {parameter: torch.randn_like(parameter) for parameter in network.parameters()}
    broken = gradients | {network[1].bias: network[1].bias.detach() * poison}
    for _ in range(2):
        before = deepcopy(optimiser.state)
        stepped(optimiser, broken)
        torch.testing.assert_close(optimiser.state, before, rtol=0, atol=0)
        stepped(optimiser, gradients)
        assert not torch.equal(optimiser.weights, before["weights"])
