"""Hashes two streams side by side from one seed, with twelve rounds of shifts for each word."""
import torch
import triton
import triton.language as tl


@triton.jit
def mix(x):
    for _ in tl.static_range(12):
        x ^= x << 13
        x ^= x >> 17
        x ^= x << 5
    return x


@triton.jit
def hash_both(out, left, right, count):
    a = tl.full([], 1, tl.uint32)
    b = tl.full([], 1, tl.uint32)
    for i in range(count):
        a = mix(a) ^ tl.load(left + i).to(tl.uint32)
        b = mix(b) ^ tl.load(right + i).to(tl.uint32)
    tl.store(out, a.to(tl.int64))
    tl.store(out + 1, b.to(tl.int64))


def hashed(words):
    x = 1
    for word in words:
        for _ in range(12):
            x ^= x << 13 & 0xFFFFFFFF
            x ^= x >> 17
            x ^= x << 5 & 0xFFFFFFFF
        x ^= word
    return x


words = torch.tensor([[1, 2, 3, 4], [5, 6, 7, 8]], dtype=torch.int32, device="cuda")
out = torch.empty(2, dtype=torch.int64, device="cuda")
hash_both[(1,)](out, words[0], words[1], 4)
assert out.tolist() == [hashed(row) for row in words.tolist()]
