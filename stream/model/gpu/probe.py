"""The least that proves that Triton can compile and launch a kernel here."""

import torch
import triton
import triton.language as tl


@triton.jit
def _count(out: tl.tensor) -> None:
    tl.store(out, tl.load(out) + 1)


def run_a_kernel(device: torch.device) -> None:
    out = torch.zeros(1, dtype=torch.int32, device=device)
    _count[(1,)](out, enable_fp_fusion=True)
    # A fault shows only when the result is waited for.
    out.cpu()
