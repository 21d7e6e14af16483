"""What each kind of device needs to train quickly."""

import ctypes
import platform
import shutil
from collections.abc import Callable
from dataclasses import dataclass

import torch
from joblib import cpu_count
from torch import nn

from headpose.training.batch import Batch
from headpose.training.devices import find_device
from headpose.training.replay import Replayed

# A batch goes through in equal parts of at most this many pixels: 16 faces at 224 px on a CPU,
# which keeps EfficientNetV2-S under 5 GB, and 64 on a card with 8 GB.
CPU_PIXELS = 16 * 224**2
GPU_PIXELS_PER_GB = 9 * 224**2


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    half: torch.dtype | None = None  # the type of mixed precision
    compile: bool = False
    pixels: int = CPU_PIXELS

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.half, enabled=self.half is not None)

    def replayed[Result](self, function: Callable[[Batch], Result]) -> Callable[[Batch], Result]:
        """Make a function of same-sized batches quicker. float16 has to wait, to look for an overflow."""
        return Replayed(function) if self.device.type == "cuda" and self.half != torch.float16 else function

    def layout(self, network: nn.Module) -> torch.memory_format:
        """Channels-last wins on a GPU. On a CPU it pays only for depthwise convolutions."""
        convolutions = (layer for layer in network.modules() if isinstance(layer, nn.Conv2d))
        depthwise = any(layer.groups == layer.in_channels > 1 for layer in convolutions)
        wins = self.device.type == "cuda" or (self.device.type == "cpu" and depthwise)
        return torch.channels_last if wins else torch.contiguous_format


def set_up(device_name: str, compile: bool) -> Hardware:
    torch.set_num_threads(min(torch.get_num_threads(), cpu_count()))  # torch ignores a container's quota
    device = find_device(device_name)
    if device.type != "cuda":
        keep_freed_memory()
        native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")  # others emulate it
        return Hardware(device, torch.bfloat16 if native else None)
    torch.backends.cudnn.benchmark = True
    card = torch.cuda.get_device_properties(device)
    has_compiler = any(map(shutil.which, ["gcc", "clang"]))
    return Hardware(
        device,
        half=torch.bfloat16 if card.major >= 8 else torch.float16,
        compile=compile and has_compiler and card.major >= 7,  # Triton's oldest target
        pixels=int(GPU_PIXELS_PER_GB * card.total_memory / 2**30),
    )


def keep_freed_memory() -> None:
    """Stop glibc from handing each large tensor back to the kernel, to fault it in again a step later."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**31 - 1)
        libc.mallopt(mmap_max, 0)
