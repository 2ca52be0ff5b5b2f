"""Scales each row of a narrow table by the running sum of a column of gates."""

import torch
import triton
import triton.language as tl


@triton.jit
def gate_rows(gates, table, out, pitch, T: tl.constexpr, D: tl.constexpr):
    t = tl.arange(0, T)[:, None]
    cell = t * pitch + tl.arange(0, D)[None, :]
    running = tl.cumsum(tl.load(gates + t), axis=0)
    tl.store(out + cell, running * tl.load(table + cell))


torch.manual_seed(0)
T, D, PITCH = 16, 8, 9
gates, table = torch.randint(1, 9, (T, 1)).float(), torch.randint(1, 9, (T, PITCH)).float()
out = torch.zeros(T, PITCH, device="cuda")
gate_rows[(1,)](gates.cuda(), table.cuda(), out, PITCH, T=T, D=D, num_warps=1)
torch.testing.assert_close(out.cpu()[:, :D], (gates.cumsum(0) * table)[:, :D], rtol=0, atol=0)
