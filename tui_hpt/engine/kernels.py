"""Ways around the slow spots of torch on a CPU. Each is chosen by rule, so that results repeat.

torch multiplies float32 with MKL, which keeps to AVX2 on AMD processors, and oneDNN's AVX-512 kernels are
twice as fast there. The only switch that sends float32 to oneDNN is the one that *allows* bfloat16
arithmetic. oneDNN takes up that offer only with Intel's AMX units, so on AMD the result stays float32.
"""

import contextlib
import ctypes
import functools
import math
import platform
from collections.abc import Iterator

import torch
from torch import Tensor

_WORTH_IT = 2_000_000
"""Multiply-adds in a block's largest product. Below this, oneDNN's cost for each call outweighs its speed."""


@contextlib.contextmanager
def _through_onednn() -> Iterator[None]:
    matmul = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before, matmul.fp32_precision = matmul.fp32_precision, "bf16"
    try:
        yield
    finally:
        matmul.fp32_precision = before


@functools.cache
def onednn_is_better() -> bool:
    found = torch.cpu.get_capabilities()
    if "AMD" not in found.get("cpu_name", "") or not found.get("avx512_bf16") or found.get("amx_tile"):
        return False
    # Should a later oneDNN ever round after all, this bit is lost and MKL stays in charge.
    fine = torch.full((256, 256), 1 + 2**-22, dtype=torch.float32)
    with _through_onednn():
        return torch.equal(fine @ torch.eye(256, dtype=torch.float32), fine)


def fast_products(device: torch.device, multiply_adds: int) -> contextlib.AbstractContextManager[None]:
    if device.type == "cpu" and multiply_adds >= _WORTH_IT and onednn_is_better():
        return _through_onednn()
    return contextlib.nullcontext()


def sqrt(values: Tensor, out: Tensor) -> Tensor:
    """MKL's own takes ten times as long at a zero, and a unit or a pixel that is never on leaves many."""
    return torch.rsqrt(values, out=out).reciprocal_() if values.is_cpu else torch.sqrt(values, out=out)


def exp_(values: Tensor) -> Tensor:
    """MKL's own takes ten times as long where it underflows, as the chances of a confident net do."""
    return values.mul_(1 / math.log(2)).exp2_() if values.is_cpu else values.exp_()


def prepare_process(threads: int, precision: str) -> None:
    """Call on the thread that will train."""
    torch.set_num_threads(threads)
    torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
    # Optimizer averages decay into denormal numbers, which many CPUs handle a hundred times slower.
    # The threads that torch starts from this one inherit the setting.
    torch.set_flush_denormal(True)


def keep_freed_memory() -> None:
    """glibc would hand a step's gradients back to the kernel, and fault every page in again at the next step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for setting, megabytes in ((trim_threshold, 256), (top_pad, 64), (mmap_threshold, 32)):
            ctypes.CDLL(None).mallopt(setting, megabytes << 20)
