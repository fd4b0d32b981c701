"""Ways around the slow spots of torch. Each is chosen by rule, so that results repeat.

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
from typing import Any

import numpy as np
import torch
from torch import Tensor

_WORTH_IT = 2_000_000
"""Multiply-adds in a block's largest product. Below this, oneDNN's cost for each call outweighs its speed."""
_WORTH_THREADS = 1_000_000
"""Likewise. One thread takes about 20 µs for so many."""


@contextlib.contextmanager
def _through_onednn() -> Iterator[None]:
    """torch has an old and a new way to set this, and the old one's getters raise unless the two agree."""
    try:
        overall = torch.get_float32_matmul_precision()
    except RuntimeError:  # The user's code has chosen a precision in the new way, and that stands.
        yield
        return
    libraries: list[Any] = [torch.backends.mkldnn.matmul, torch.backends.cuda.matmul]  # type: ignore[attr-defined]
    before = [library.fp32_precision for library in libraries]
    torch.set_float32_matmul_precision("medium")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(overall)
        for library, precision in zip(libraries, before, strict=True):
            library.fp32_precision = precision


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


@contextlib.contextmanager
def threads_that_pay(device: torch.device, multiply_adds: int) -> Iterator[None]:
    """Threads would spend a small block's step waiting for each other, and far longer beside other people's work."""
    threads = torch.get_num_threads()
    if device.type != "cpu" or threads == 1 or multiply_adds >= _WORTH_THREADS:
        yield
        return
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def multiply(left: Tensor, right: Tensor, out: Tensor, keep: int = 0) -> Tensor:
    """out = keep × out + left @ right for each member: one wide product where they share `right`."""
    if not out.is_contiguous() and out.mT.is_contiguous():  # torch would take the members one by one.
        return out.mT.baddbmm_(right.mT, left.mT, beta=keep).mT
    if right.shape[0] == 1:
        out.flatten(0, 1).addmm_(left.flatten(0, 1), right[0], beta=keep)
        return out
    if out.is_mps and not keep:
        out.zero_()  # There a NaN in `out` outlasts beta = 0, so a diverged member's place would never recover.
    return out.baddbmm_(left, right, beta=keep)


def sqrt(values: Tensor, out: Tensor) -> Tensor:
    """MKL's own takes ten times as long at a zero, and a unit or a pixel that is never on leaves many."""
    return torch.rsqrt(values, out=out).reciprocal_() if values.is_cpu else torch.sqrt(values, out=out)


def exp_(values: Tensor) -> Tensor:
    """MKL's own takes ten times as long where it underflows, as the chances of a confident net do."""
    return values.mul_(1 / math.log(2)).exp2_() if values.is_cpu else values.exp_()


def draw_uniform_(out: Tensor, seed: int, step: int) -> None:
    """Fill a tensor from [0, 1) by the seed and the step alone. A GPU draws for itself, and so draws other numbers."""
    if out.is_cpu:
        np.random.default_rng([seed, step, 1]).random(out=out.numpy(), dtype=np.float32)
    else:
        out.uniform_(generator=_generator(out.device).manual_seed(hash((seed, step)) % 2**63))


@functools.cache
def _generator(device: torch.device) -> torch.Generator:
    return torch.Generator(device if device.type != "meta" else "cpu")


def prepare_process(threads: int, precision: str) -> None:
    """Call on the thread that will train."""
    torch.set_num_threads(threads)
    if (torch.backends.cuda.matmul.fp32_precision == "tf32") != (precision == "tf32"):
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
