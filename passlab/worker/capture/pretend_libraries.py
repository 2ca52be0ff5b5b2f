"""Stand-ins for the native libraries that come with Triton and need a GPU: cuBLAS, and the profiler Proton."""

from __future__ import annotations

import sys
import types
from typing import Any

from passlab.worker.imports import when_imported


class CublasLt:
    """torch computes in its place. As in Triton's binding, `b` is given transposed."""

    def __init__(self, workspace: Any) -> None:
        pass

    def matmul(self, a: Any, b: Any, c: Any) -> None:
        c.copy_(a @ b.T if a.element_size() > 1 else a.float() @ b.float().T)

    def gemm(self, a: Any, b: Any, c: Any, d: Any, alpha: float, beta: float) -> None:
        d.copy_(alpha * (a.float() @ b.float().T) + beta * c.float())

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"passlab's stand-in for cuBLAS has `matmul` and `gemm`, and no `{name}`")


def install() -> None:
    from triton._C.libtriton import nvidia

    if hasattr(nvidia, "cublas"):
        nvidia.cublas.CublasLt = CublasLt
    when_imported("triton.profiler", _profile_nothing)


def _profile_nothing() -> None:
    """No file is written, so the viewer has nothing to show."""
    profiler: Any = sys.modules["triton.profiler"]
    native = sys.modules["triton._C.libproton"].proton
    for name in ("start", "activate", "activate_all", "deactivate", "deactivate_all", "finalize", "finalize_all"):
        setattr(native, name, lambda *args, **kwargs: 0)
    sys.modules["triton.profiler.viewer"] = profiler.viewer = viewer = types.ModuleType("triton.profiler.viewer")
    vars(viewer).update(
        parse=lambda metrics, *args, **kwargs: (None, metrics),
        print_tree=lambda *args, **kwargs: print("passlab: with no GPU, Proton has no profile"),
    )
