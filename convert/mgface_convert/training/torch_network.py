"""A Network as a PyTorch module, and the loop that trains one."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import torch
from rich.console import Console
from rich.progress import track
from torch.nn import functional

from mgface_convert.network import Layer, Network
from mgface_edge.domain import Floats

WARM_UP_SHARE = 0.03


def as_batch(maps: list[Floats]) -> torch.Tensor:
    """Maps of (height, width, channels) as one channels-last batch."""
    return torch.from_numpy(np.stack(maps)).float().permute(0, 3, 1, 2)


class TorchNetwork(torch.nn.Module):
    def __init__(self, network: Network, trained: Callable[[Layer], bool]) -> None:
        super().__init__()
        self.network = network
        self.weights, self.biases = torch.nn.ParameterList(), torch.nn.ParameterList()
        for layer in network.layers:
            self.weights.append(torch.nn.Parameter(torch.tensor(layer.weights.copy()), trained(layer)))
            self.biases.append(torch.nn.Parameter(torch.tensor(layer.bias.copy()), trained(layer)))

    def forward(self, batch: torch.Tensor) -> list[torch.Tensor]:
        values = {self.network.input: batch}
        for layer, weights, bias in zip(self.network.layers, self.weights, self.biases, strict=True):
            result = _apply(layer, [values[name] for name in layer.inputs], weights, bias)
            values[layer.output] = result.relu() if layer.relu else result
        return [values[name].float() for name in self.network.outputs]

    def trained_layers(self) -> list[Layer]:
        return [
            replace(layer, weights=weights.detach().numpy().copy(), bias=bias.detach().numpy().copy())
            for layer, weights, bias in zip(self.network.layers, self.weights, self.biases, strict=True)
            if weights.requires_grad and weights.numel()
        ]


def _apply(layer: Layer, inputs: list[torch.Tensor], weights: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    first = inputs[0]
    match layer.op:
        case "conv" if first.shape[2:] == (1, 1):
            grouped = first.reshape(len(first), -1, weights.shape[3]).transpose(0, 1)
            shares = grouped @ weights.reshape(len(grouped), -1, weights.shape[3]).transpose(1, 2)
            return (shares.transpose(0, 1).flatten(1) + bias)[..., None, None]
        case "flatten":
            return first.permute(0, 2, 3, 1).flatten(1)[..., None, None]
        case "conv":
            groups = first.shape[1] // weights.shape[3]
            return functional.conv2d(
                first, weights.permute(0, 3, 1, 2), bias, layer.stride, layer.padding[:2], 1, groups
            )
        case "prelu":
            return functional.prelu(first, weights.to(first.dtype))
        case "max_pool":
            return functional.max_pool2d(first, layer.window, layer.stride)
        case "upsample":
            return functional.interpolate(first, scale_factor=2)
        case "add":
            return first + inputs[1]
        case "sigmoid":
            return first.sigmoid()
        case "concat":
            return torch.cat(inputs, 1)
    raise NotImplementedError(layer.op)


def train(
    tensors: Iterable[torch.Tensor], next_loss: Callable[[], torch.Tensor], steps: int, rate: float, title: str
) -> None:
    """Adam with a cosine decay. `rate` is a share of each tensor's RMS, since folded layers differ widely in scale."""
    tensors = [tensor for tensor in tensors if tensor.requires_grad and tensor.numel()]
    groups = [{"params": [tensor], "lr": rate * float(tensor.detach().square().mean().sqrt())} for tensor in tensors]
    optimiser = torch.optim.Adam(groups, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (WARM_UP_SHARE * steps), (1 + math.cos(math.pi * step / steps)) / 2)
    )
    for _ in track(range(steps), title, console=Console(stderr=True)):
        optimiser.zero_grad()
        next_loss().backward()
        optimiser.step()
        schedule.step()
