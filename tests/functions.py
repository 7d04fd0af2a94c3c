"""Functions that a step may use, each of a tensor of (2, 4, height, width)."""

import math

import torch
from torch import nn
from torch.nn import functional as F

from vsbin.models.operators import sampling
from vsbin.models.operators.unet import project

torch.manual_seed(0)
HEAD, STRIDED, TRANSPOSED = nn.Conv2d(4, 3, 1), nn.Conv2d(4, 6, 3, 2, 2, 2, 2), nn.ConvTranspose2d(4, 2, 4, 2, 1)


def scaled(x, *factors):
    return tuple(math.ceil(side * factor) for side, factor in zip(x.shape[2:], factors, strict=True))


TORCH_FUNCTIONS = {
    "arithmetic": lambda x: (2 - x) / (x.abs() + 1) * -x + 3 / (x * x + 1) + x.square() + x**2 + x.abs() ** 1.5,
    "curves": lambda x: x.sigmoid() + x.tanh() + x.exp() + x.sin() + x.cos() + F.relu(x) + F.leaky_relu(x, 0.2),
    "roots": lambda x: (y := x.abs() + 0.5).sqrt() + y.rsqrt() + y.log() + y.reciprocal(),
    "steps": lambda x: x.sign() + x.floor() + x.round() + x.clamp(-0.5, 0.25) + x.clamp(max=0) + x.clamp(0),
    "comparisons": lambda x: (x < 0).float() + (x >= 1) * 2 + torch.where(x > x[:, :1], x, 0.5) + (x <= -1) * x,
    "equality": lambda x: (x.round() == 1).float(),
    "extremes": lambda x: torch.maximum(x, x[:, 1:2]) - torch.minimum(x, -x) + torch.lerp(x, x * x, 0.3),
    "product and sum": lambda x: x.addcmul(x[:, :1], -x),
    "constants": lambda x: x.new_tensor([1, 2, 3, 4]).view(4, 1, 1) / (x * x + 1) - torch.full_like(x, 2),
    "fills": lambda x: torch.cat([x, torch.zeros_like(x), torch.ones_like(x), x.new_ones(2, 1, 12, 16)], 1),
    "reductions": lambda x: x.sum(1) + x.mean((1, 2), keepdim=True)[:, 0] + x.amax(-3) * x.amin(1) + x.prod(1),
    "mean of a picture": lambda x: x.mean((2, 3), keepdim=True),
    "softmax": lambda x: torch.softmax(x, 1) + F.softmax(x, dim=-1),
    "product": lambda x: x[:, :1, :3, :12] @ x,
    "indices": lambda x: x[..., 1:-2:3, None, -4:][1, :, :, 0] + x[0, -1, :3, 2:6],
    "slices of slices": lambda x: x[:, 1:, ::2][:, 1:, 1::2, 3:][..., :-2],
    "joins": lambda x: torch.cat([torch.cat([x, -x], 1), x * x], 1)[:, 3:9] + torch.cat([x, x + 1], 1)[:, 5:6],
    "splits": lambda x: torch.stack([*x.chunk(2, 1), x.split([1, 2, 1], 1)[1], x.split(2, 1)[1]], -1),
    "cuts": lambda x: torch.cat(x.tensor_split([2, 7], -1)[::-1], -1),
    "axes": lambda x: x.permute(0, 2, 3, 1).transpose(1, 3).flatten(1, 2).unflatten(2, (3, 4)).view(-1, 8).T,
    "copies": lambda x: x[:, :1].expand(-1, 4, -1, -1) + x[:1].expand_as(x) * x[:, :2].repeat(1, 2, 1, 1),
    "pads": lambda x: F.pad(x, (1, 2, 3, 0), "replicate") + F.pad(x, (3, 0, 1, 2), value=2) + F.pad(x, (0, 3, 0, 3)),
    "shuffles": lambda x: F.pixel_shuffle(x, 2).flatten() + F.pixel_unshuffle(x, 2).flatten(),
    "convolution": STRIDED,
    "transposed convolution": TRANSPOSED,
    "pools": lambda x: F.avg_pool2d(x, 2) + F.max_pool2d(x, 3, 2, 1) + F.avg_pool2d(x, 3, 2, 1),
    "nearest": lambda x: F.interpolate(x, scale_factor=2.0),
    "corners": lambda x: F.interpolate(x, (7, 20), mode="bilinear", align_corners=True),
    "cubic": lambda x: F.interpolate(x, (24, 32), mode="bicubic"),
}
PRIMITIVES = {
    "warp": lambda x: sampling.warp(x, x[:, 2:] * 3),
    "cubic warp of one picture": lambda x: sampling.warp(x[:1], x[1:, :2] * 3, "bicubic"),
    "taps on a bent path": lambda x: sampling.sample_along(x, x[:, :2] * 3, (-1, 0, 0.5), bend=x[:, 2:]),
    "taps of a smaller flow": lambda x: sampling.sample_along(x[:1], x[1:, :2, :6, :8], (-1, 0.5)),
    "halve": sampling.halve,
    "halve odd sides": lambda x: sampling.halve(x[:, :, :11, :15]),
    "double": lambda x: sampling.resize(x, scaled(x, 2, 2)),
    "quadruple": lambda x: sampling.resize(x[:1], scaled(x, 4, 4)),
    "double the height": lambda x: sampling.resize(x, scaled(x, 2, 1)),
    "halve the height and double the width": lambda x: sampling.resize(x, scaled(x, 1 / 2, 2)),
    "quarter": lambda x: sampling.resize(x, scaled(x, 1 / 4, 1 / 4)),
    "pool": lambda x: F.avg_pool2d(x, min(4, x.shape[2])),
    "warp far outside": lambda x: sampling.warp(x, x[:, 2:].sign() * 5000, "bicubic"),
    "resize unevenly": lambda x: sampling.resize_flow(x[:, :2], (17, 9)),
    "gaussian": lambda x: sampling.gaussian(x, 1.4),
    "narrow gaussian": lambda x: sampling.gaussian(x[:1, :1], 0.5),
    "broadly": sampling.broadly,
    "warp by a bundle": lambda x: sampling.warp(x[:, 1:], x * 3),
    "shifts": lambda x: sampling.shifted(x, [*sampling.cross(3), *sampling.square(1), (20, -70)]),
    "gradient": lambda x: sampling.gradient(x),
    "lengths of a bundle": sampling.length,
    "fine detail": sampling.fine_detail,
    "length": lambda x: sampling.length(x[:1, 1:3]),
    "project": lambda x: project(x, HEAD),
    "wide gaussian": lambda x: sampling.gaussian(x, 4),
    "wider gaussian": lambda x: sampling.gaussian(x[:1], 5),
    "combine": lambda x: sampling.combined(x, torch.arange(-4.0, 8).view(3, 4) / 8),
    "stencils": lambda x: sampling.stencilled(x[:, :1], torch.arange(50.0).view(2, 5, 5).sin() / 5, 2),
    "shuffle": lambda x: F.pixel_shuffle(x, 2),
    "whole pictures": lambda x: x.mean((2, 3), keepdim=True) + x.amax((1, 2, 3), keepdim=True) * x,
    "smooth warp": lambda x: sampling.warp(x, sampling.gaussian(x[:, :2], 3) * 9 + 0.4),
    "smooth cubic warp": lambda x: sampling.warp(x, sampling.gaussian(x[:, :2], 3) * 9 - 7.3, "bicubic"),
    "clamp between planes": lambda x: x[:, :1].clamp(x[:, 1:2] - 1, x[:, 1:2] + 0.5),
    "curves of planes": lambda x: (x * 40).sigmoid() + (x.abs() + 1e-9).log() + x.exp() + torch.softmax(x * 9, 1),
}
