"""Compiles every kernel as the starter model launches it, for the capabilities in argv, and prints their PTX.

It runs on meta tensors, which have no values. So it also fails on anything that a CUDA graph could not hold:
a wait for a result, or a tensor left on the host.
"""

import json
import sys
from types import SimpleNamespace
from unittest import mock

import torch
import triton
from triton.backends.compiler import GPUTarget

from hearthcast.stream.model.folder import load_model
from hearthcast.stream.model.gpu.compact import room_for, unpack
from hearthcast.stream.model.gpu.engine import SIZES
from hearthcast.stream.model.gpu.ensemble import DeviceEnsemble


def compiled_for(capability, ensemble):
    target, kernels, run = GPUTarget("cuda", capability, 32), {}, triton.JITFunction.run
    driver = SimpleNamespace(
        get_current_device=lambda: capability, get_current_stream=lambda _: 0, get_current_target=lambda: target
    )
    triton.runtime.driver.set_active(driver)

    def compile_only(self, *arguments, warmup, **options):
        kernel = run(self, *arguments, warmup=True, **options)
        kernels[kernel.hash] = kernel

    with mock.patch.object(triton.JITFunction, "run", compile_only):
        for size in SIZES:
            packed = torch.zeros(room_for(ensemble.features, size), dtype=torch.int8, device="meta")
            ensemble(unpack(packed, ensemble.features, size))
    return [
        {"name": kernel.name, "ptx": kernel.asm["ptx"], "bytes": len(kernel.asm["cubin"])}
        for kernel in kernels.values()
    ]


if __name__ == "__main__":
    on_meta = DeviceEnsemble(load_model().ensemble, torch.device("meta"))
    print(json.dumps({capability: compiled_for(int(capability), on_meta) for capability in sys.argv[1:]}))
