"""Fast functions and module classes, with their plain twins. The fast ones go wrong only on large input."""

import numpy as np
import torch
from torch import nn


def rms_norm(x, weight):
    return (x.float() * torch.rsqrt(x.float().square().mean(-1, keepdim=True) + 1e-6)).to(x.dtype) * weight


def fast_rms_norm(x, weight):
    return x * weight / (x.clamp(-100, 100).square().mean(-1, keepdim=True) + 1e-6).sqrt()


class Cube(torch.autograd.Function):
    """Its backward pass uses up what it saved, as some kernels' does."""

    @staticmethod
    def forward(context, x):
        context.save_for_backward(x.clone())
        return x**3

    @staticmethod
    def backward(context, gradient):
        return context.saved_tensors[0].data.clamp_(max=9).square_() * 3 * gradient


def cube(x):
    return x**3


def halve_(x):
    x.mul_(0.5)


def fast_halve_(x):
    x.numpy()[:2] /= 2


def centre(x):
    return x - x.mean(0)


def fast_centre(x):
    return x - x.sum(0) / len(x)


def numpy_rms_norm(x, weight):
    return x / np.sqrt(np.mean(x**2, axis=-1, keepdims=True) + 1e-6) * weight


class Norm(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight, self.eps = nn.Parameter(torch.rand(width)), 1e-6

    def forward(self, x):
        return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + self.eps) * self.weight


class FastNorm(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.scale = nn.Parameter(torch.rand(width))

    def forward(self, x):
        return fast_rms_norm(x, self.scale)


def rms_norm_with_a_wrong_row(x, weight):
    y = rms_norm(x, weight)
    y[13] *= 1.02
    return y


def by_its_row(x):
    return x * torch.arange(1, len(x) + 1)[:, None]


def fast_by_its_row(x):
    return x * torch.arange(len(x))[:, None] + x
