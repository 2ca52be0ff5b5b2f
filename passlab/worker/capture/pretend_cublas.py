"""Triton's handle on cuBLAS, which its tutorials and tests compare with. torch computes in its place."""

from __future__ import annotations

from typing import Any


class CublasLt:
    """As in Triton's binding, `b` is given transposed."""

    def __init__(self, workspace: Any) -> None:
        pass

    def matmul(self, a: Any, b: Any, c: Any) -> None:
        c.copy_(a.float() @ b.float().T)

    def gemm(self, a: Any, b: Any, c: Any, d: Any, alpha: float, beta: float) -> None:
        d.copy_(alpha * (a.float() @ b.float().T) + beta * c.float())

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"passlab's stand-in for cuBLAS has `matmul` and `gemm`, and no `{name}`")


def install() -> None:
    from triton._C.libtriton import nvidia

    if hasattr(nvidia, "cublas"):
        nvidia.cublas.CublasLt = CublasLt
