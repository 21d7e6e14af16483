"""Which device torch can use, and why it cannot use another."""

import logging
import warnings

import torch

from headpose.errors import HeadposeError

log = logging.getLogger(__name__)


def find_device(name: str) -> torch.device:
    present = {"cuda": has_cuda(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        name = next(kind for kind in present if present[kind])
    if not present[name]:
        raise HeadposeError(f"device: {name} was asked for, and torch finds no such GPU. Use `device: auto`.")
    return torch.device(name)


def has_cuda() -> bool:
    if not torch.cuda.is_available():
        return False
    if fault := cuda_fault():
        log.warning(f"The GPU cannot be used: {fault}")
    return not fault


def cuda_fault() -> str | None:
    """Say why torch cannot use a GPU. It sees old cards that it has no kernels for, so try one."""
    if not (torch.version.cuda or torch.version.hip):
        return "this build of torch is for CPUs only."
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(1, device="cuda").sum().item()
    except (RuntimeError, AssertionError) as error:
        cause = str(error).partition("\n")[0].rstrip(". ")
        return (
            f"{cause}. This torch is built for CUDA {torch.version.cuda}. An older card or driver needs an "
            "older build, and the driver's libcuda must be on LD_LIBRARY_PATH."
        )
    return None
