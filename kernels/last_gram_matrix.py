"""Takes the Gram matrix of each page in an unrolled loop, and stores the last through a descriptor."""

import torch
import triton
import triton.language as tl


@triton.jit
def last_gram(pages, out, count):
    gram = tl.zeros([64, 64], tl.float32)
    for page in tl.range(count, loop_unroll_factor=3):
        rows = tl.make_tensor_descriptor(pages + page * 4096, [64, 64], [64, 1], [64, 64]).load([0, 0])
        gram = tl.dot(rows, rows.T)
    tl.make_tensor_descriptor(out, [64, 64], [64, 1], [64, 64]).store([0, 0], gram)


triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device="cuda"))
pages = (torch.arange(8192, device="cuda") % 5).float().view(2, 64, 64)
out = torch.empty(64, 64, device="cuda")
last_gram[(1,)](pages, out, 2, num_warps=8, num_stages=2)
assert torch.equal(out, pages[1] @ pages[1].T)
