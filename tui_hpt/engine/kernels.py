"""Send float32 matrix products to the faster of torch's two CPU libraries.

torch multiplies float32 with MKL, which keeps to AVX2 on AMD processors, and oneDNN's AVX-512 kernels are
twice as fast there. The only switch that sends float32 to oneDNN is the one that *allows* bfloat16
arithmetic. oneDNN takes up that offer only with Intel's AMX units, so on AMD the result stays float32.
"""

import contextlib
import functools
from collections.abc import Iterator

import torch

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
