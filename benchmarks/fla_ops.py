"""Runs ops of flash-linear-attention forward and backward: fla_ops.py OP[,OP...] B T H K."""

import importlib
import sys

import torch

B, T, H, K = map(int, sys.argv[2:6])


def rand(*shape, dtype=torch.bfloat16):
    return torch.randn(shape, dtype=dtype, device="cuda", requires_grad=True)


def heads(count):
    return [rand(B, T, H, K) for _ in range(count)]


def gate():
    return rand(B, T, H, dtype=torch.float32)


inputs = {
    "simple_gla": lambda: [*heads(3), gate()],
    "gla": lambda: heads(4),
    "gated_delta_rule": lambda: [*heads(3), gate(), rand(B, T, H)],
    "delta_rule": lambda: [*heads(3), rand(B, T, H)],
    "hgrn": lambda: [rand(B, T, H * K), rand(B, T, H * K)],
    "rwkv6": lambda: [*heads(4), rand(H, K)],
    "comba": lambda: [*heads(4), gate(), rand(B, T, H)],
}
for op in sys.argv[1].split(","):
    chunked = getattr(importlib.import_module(f"fla.ops.{op}"), f"chunk_{op}")
    out, _ = chunked(*inputs[op]())
    out.backward(torch.ones_like(out))
