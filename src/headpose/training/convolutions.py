"""The convolutions that a CPU trains faster in another way, with the same results."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode


class Rerouted(TorchFunctionMode):
    """While it is active, reroutes convolutions of channels-last tensors. The network is not changed."""

    def __torch_function__(self, function: Callable, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is torch.conv2d and len(args) == 7:
            maps, weight, bias, stride, padding, dilation, groups = args
            kernel = weight.shape[-1]
            if groups == 1 and weight.shape[2:] == (1, 1) and (stride, padding) == ((1, 1), (0, 0)):
                return F.linear(maps.permute(0, 2, 3, 1), weight.flatten(1), bias).permute(0, 3, 1, 2)
            if groups == maps.shape[1] == len(weight) and bias is None and isinstance(padding, tuple):
                # oneDNN has no fast depthwise gradient on tiny maps, nor for most kernels in bfloat16.
                tiny = max(maps.shape[2:]) <= 2 * kernel - 3
                with torch.autocast("cpu", enabled=False):
                    if tiny:
                        return dense_depthwise(maps.float(), weight, stride, padding, dilation).to(maps.dtype)
                    return function(maps.float(), *args[1:]).to(maps.dtype)
        return function(*args, **kwargs or {})


def dense_depthwise(maps: Tensor, weight: Tensor, *geometry: tuple[int, int]) -> Tensor:
    """Multiply each channel's few pixels by the matrix that its kernel amounts to."""
    taps = tap_matrices(maps.shape[2:], weight.shape[2:], *geometry)
    matrices = (weight.flatten(1) @ taps.flatten(1)).view(len(weight), taps.shape[1], -1)
    products = maps.flatten(2).transpose(0, 1).contiguous() @ matrices
    if products.requires_grad:
        products.register_hook(Tensor.contiguous)  # or the backward product loops over the channels
    return products.transpose(0, 1).unflatten(2, taps.shape[2:]).contiguous(memory_format=torch.channels_last)


@cache
def tap_matrices(size: torch.Size, kernel: torch.Size, *geometry: Any) -> Tensor:
    """Return which output pixels each input pixel reaches through each tap: (taps, pixels, height, width)."""
    pixels, taps = (torch.eye(shape.numel()).view(-1, 1, *shape) for shape in (size, kernel))
    return F.conv2d(pixels, taps, None, *geometry).transpose(0, 1).contiguous()
