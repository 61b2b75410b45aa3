"""Whether bf16 is faster here."""

import platform
from pathlib import Path

import torch

from xhate_ray.steps import Precision

_CPU_INFO = Path("/proc/cpuinfo")


def resolved(asked: Precision, on_gpu: bool) -> str:
    if asked != "auto":
        return asked
    if on_gpu:
        faster = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        faster = platform.system() == "Linux" and gains_from_bf16(_CPU_INFO.read_text())
    return "bf16" if faster else "fp32"


def gains_from_bf16(cpu_info: str) -> bool:
    """Without AMX, which virtual machines often hide, a Xeon multiplies slower in bf16."""
    words = set(cpu_info.split())
    return "amx_bf16" in words or {"AuthenticAMD", "avx512_bf16"} <= words
