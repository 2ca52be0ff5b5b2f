"""Compiles the kernel of kernels/left_operand_chain.py with Triton alone, and prints its PTX: ARCH WARPS STAGES."""

import sys
import types
from pathlib import Path

import torch
import triton
from triton.backends.compiler import GPUTarget

arch, warps, stages = map(int, sys.argv[1:])
driver = types.SimpleNamespace(
    get_current_device=lambda: 0,
    get_current_stream=lambda device: 0,
    get_current_target=lambda: GPUTarget("cuda", arch, 32),
)
triton.runtime.driver.set_active(driver)

path = Path(__file__).resolve().parent.parent / "kernels" / "left_operand_chain.py"
definitions = path.read_text().partition("\na, b, c = ")[0]
names = {"__name__": "left_operand_chain"}
exec(compile(definitions, str(path), "exec"), names)
tensors = [torch.ones(64, 128, dtype=torch.bfloat16) for _ in range(4)]
print(names["left_chain"].warmup(*tensors, grid=(1,), num_warps=warps, num_stages=stages).asm["ptx"])
