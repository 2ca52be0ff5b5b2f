"""Claims the next free row of a log with an atomic counter, and writes a record there."""

import torch
import triton
import triton.language as tl


@triton.jit
def append(cursor, record, log, WIDTH: tl.constexpr):
    row = tl.atomic_add(cursor + tl.arange(0, 1), 1, sem="relaxed")
    field = tl.arange(0, WIDTH)[None, :]
    tl.store(log + row[:, None] * WIDTH + field, tl.load(record + field))


record = torch.arange(1, 9)
cursor = torch.tensor([2], dtype=torch.int32).cuda()
log = torch.zeros(4, 8, dtype=torch.int64, device="cuda")
append[(1,)](cursor, record.cuda(), log, WIDTH=8)
expected = torch.zeros(4, 8, dtype=torch.int64)
expected[2] = record
torch.testing.assert_close(log.cpu(), expected)
