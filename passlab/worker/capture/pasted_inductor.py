"""One kernel of Inductor's, as people paste it: with its `triton_meta`, often with no imports, and with no launch."""

from __future__ import annotations

import ast
import sys
import types

_IMPORTS = """
import torch
import triton
import triton.language as tl
from torch._inductor.async_compile import AsyncCompile
from torch._inductor.runtime import triton_helpers, triton_heuristics
from torch._inductor.runtime.hints import AutotuneHint, DeviceProperties, ReductionHint, TileHint
from torch._inductor.runtime.triton_helpers import libdevice, math as tl_math
async_compile = AsyncCompile()
"""


def supply_imports(tree: ast.Module, main: types.ModuleType) -> None:
    if any(isinstance(node, ast.Name) and node.id in ("triton_heuristics", "async_compile") for node in ast.walk(tree)):
        exec(_IMPORTS, vars(main))


def compile_unlaunched(main: types.ModuleType) -> None:
    """With each config that Inductor's heuristics give it."""
    if heuristics := sys.modules.get("torch._inductor.runtime.triton_heuristics"):
        for kernel in list(vars(main).values()):
            if type(kernel) is heuristics.CachingAutotuner and not kernel.launchers:
                kernel.precompile()
