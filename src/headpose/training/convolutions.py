"""Two kinds of convolution that a CPU trains faster as matrix products. The results are the same."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode


class AsMatrixProducts(TorchFunctionMode):
    """While it is active, reroutes convolutions of channels-last tensors. The network is not changed."""

    def __torch_function__(self, function: Callable, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is torch.conv2d and len(args) == 7:
            maps, weight, bias, stride, padding, dilation, groups = args
            kernel = weight.shape[-1]
            if groups == 1 and weight.shape[2:] == (1, 1) and (stride, padding) == ((1, 1), (0, 0)):
                return F.linear(maps.permute(0, 2, 3, 1), weight.flatten(1), bias).permute(0, 3, 1, 2)
            depthwise = groups == maps.shape[1] == len(weight) and bias is None and isinstance(padding, tuple)
            if depthwise and max(maps.shape[2:]) <= 2 * kernel - 3:  # oneDNN has no fast gradient for these
                return dense_depthwise(maps, weight, stride, padding, dilation)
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
