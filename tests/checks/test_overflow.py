"""Each kernel has one interesting line, marked with what must be said of it."""

import re

import pytest
from support import IMPORTS, NEW, passlab, write

KERNELS = """
BIG = torch.empty(1 << 33, dtype=torch.float16, device="cuda")
ROWS = 1 << 16
RELEASE = tuple(map(int, triton.__version__.split(".")[:2]))

def run(kernel, *args, grid=(ROWS,)):
    kernel[grid](BIG, *args)

@triton.jit
def program_id(x, stride):
    tl.store(x + tl.program_id(0) * stride, 0.0)  # int32-overflow
run(program_id, 32769)

@triton.jit
def just_fits(x, stride):
    tl.store(x + tl.program_id(0) * stride + tl.arange(0, 32768), 0.0)
run(just_fits, 32768)

@triton.jit
def late_cast(x, stride):
    tl.store(x + (tl.program_id(0) * stride).to(tl.int64), 0.0)  # int32-overflow
    tl.store(x + tl.program_id(0).to(tl.int64) * stride, 0.0)
run(late_cast, 65536)

@triton.jit
def narrowed(x, stride):
    wide = tl.program_id(0).to(tl.int64) * stride
    tl.store(x + wide.to(tl.int32), 0.0)  # int32-overflow
run(narrowed, 65536)

@triton.jit
def unsigned(x, stride):
    row = tl.program_id(0)
    tl.store(x + (row.to(tl.uint32) * 65536).to(tl.int64), 0.0)
    tl.store(x + 8 + (row - 1).to(tl.uint32).to(tl.int64), 0.0)  # int32-overflow
run(unsigned, 0)

@triton.jit
def masked_off(x, stride, rows):
    row = tl.program_id(0)
    tl.store(x + row * stride, 0.0, mask=row < rows)
run(masked_off, 65536, 32768)

@triton.jit
def mask_wraps(x, stride, end):
    tl.store(x, 0.0, mask=tl.program_id(0) * stride < end)  # int32-overflow
run(mask_wraps, 65536, 1000)

@triton.jit
def early_return(x, stride, only):
    row = tl.program_id(0)
    if row > only:
        return
    tl.store(x + row * stride, 0.0)
run(early_return, 65536, 32767)

@triton.jit
def one_program(x, stride, only):
    row = tl.program_id(0)
    if row != only:
        return
    tl.store(x + row * stride, 0.0)  # int32-overflow
run(one_program, 65536, 40001)

@triton.jit
def cancels(x, stride):
    row = tl.program_id(0)
    tl.store(x + ((row + 1) * stride - row * stride), 0.0)
run(cancels, 65536)

@triton.jit
def never_used(x, stride):
    unused = tl.load(x + tl.program_id(0) * stride)
    tl.store(x, (tl.program_id(0) * stride).to(tl.float16))
run(never_used, 65536)

@triton.jit
def counter(x, n, stride):
    for i in range(n):
        tl.store(x + i * stride, 0.0)  # int32-overflow
run(counter, 1 << 30, 4, grid=(1,))

@triton.jit
def carried(x, n, stride):
    at = tl.arange(0, 16)
    moving = x + at
    for i in range(n):
        tl.store(x + at, 0.0)
        tl.store(moving, 0.0)
        at += stride  # int32-overflow
        moving += stride
run(carried, 32769, 65536, grid=(1,))

@triton.jit
def last_step_unused(x, n, stride):
    at = tl.arange(0, 16)
    for i in range(n):
        tl.store(x + at, 0.0)
        at += stride
run(last_step_unused, 32768, 65536, grid=(1,))

@triton.jit
def while_loop(x, n, stride):
    i = 0
    while i < n:
        tl.store(x + i, 0.0)
        tl.store(x + i * stride, 0.0)  # int32-overflow
        i += 128
run(while_loop, 1 << 20, 4096, grid=(1,))

@triton.jit
def start_of(row, stride):
    return row * stride  # int32-overflow

@triton.jit
def through_helper(x, stride):
    tl.store(x + start_of(tl.program_id(0), stride), 0.0)
run(through_helper, 65536)

@triton.jit
def from_table(x, small, large, stride):
    tl.store(x + tl.load(small + tl.program_id(0)) * stride, 0.0)
    tl.store(x + tl.load(large + tl.program_id(0)) * stride, 0.0)  # int32-overflow
table = lambda peak: torch.tensor([0] * 700 + [peak] + [5] * 299, dtype=torch.int32, device="cuda")
run(from_table, table(32767), table(32768), 65536, grid=(1000,))

@triton.jit
def fill(x, table):
    tl.store(table, 7)

@triton.jit
def from_a_kernel(x, table, stride):
    tl.store(x + tl.load(table) * stride, 0.0)  # undecided
made = table(0)
run(fill, made)
run(from_a_kernel, made, 65536)

@triton.jit
def past_the_end(x, small, n):
    i = tl.arange(0, 128)
    tl.store(small + i, 0.0, mask=i < n)
    tl.store(small + i, 0.0, mask=i <= n)  # out-of-bounds
run(past_the_end, torch.empty(100, device="cuda"), 100)

@triton.jit
def hints(x, n):
    i = tl.max_contiguous(tl.multiple_of(tl.program_id(0) * 64 + tl.arange(0, 64), 64), 64)
    tl.store(x + i, 0.0)
    tl.store(x + tl.max_contiguous(i % n, 64), 0.0)  # misaligned
run(hints, 100, grid=(4,))
"""
# A wrap upstream of something that the analysis knows only in part; and types other than int32.
UPSTREAM = """
BYTES = torch.empty(1 << 33, dtype=torch.int8, device="cuda")

def ints(*values, dtype=torch.int32):
    return torch.tensor(values, dtype=dtype, device="cuda")

def run(kernel, *args, grid=(4096,)):
    kernel[grid](BYTES, *args)

@triton.jit
def through_a_sum(x, stride):
    r = tl.arange(0, 4096)
    tl.store(x + tl.sum(tl.where(r == tl.program_id(0), r * stride, 0)), 0)  # int32-overflow
run(through_a_sum, 1 << 20)

@triton.jit
def the_sum_wraps(x, lengths):
    tl.store(x + tl.cumsum(tl.load(lengths + tl.arange(0, 4)), 0), 0)  # int32-overflow
run(the_sum_wraps, ints(1 << 30, 5, 1 << 30, 5), grid=(1,))

@triton.jit
def too_long_to_unroll(x, stride):
    tl.store(x + tl.max(tl.arange(0, 16384) * stride, 0), 0)  # undecided
run(too_long_to_unroll, 1 << 18)

@triton.jit
def after_while(x, stride):
    offset = 0
    k = 0
    while k < tl.program_id(0):
        offset += stride  # int32-overflow
        k += 1
    tl.store(x + offset, 0)
run(after_while, 1 << 20)

@triton.jit
def last_step_wraps(x, end, step):
    for i in range(0, end, step):  # int32-overflow
        tl.store(x, 0)
run(last_step_wraps, 2**31 - 1, 1 << 20, grid=(1,))

@triton.jit
def while_runs_on(x, end, step):
    i = 0
    while i < end:
        tl.store(x, 0)
        i += step  # int32-overflow
run(while_runs_on, 2**31 - 1, 1 << 20, grid=(1,))

@triton.jit
def binary_search(x, starts, count, stride):
    low = 0
    high = count
    while low < high:
        middle = (low + high) // 2
        if tl.load(starts + middle) <= tl.program_id(0):
            low = middle + 1
        else:
            high = middle
    tl.store(x + low * stride, 0)
run(binary_search, ints(0, 3, 9, 20, 50), 5, 1 << 28, grid=(64,))

@triton.jit
def through_a_float(x, stride, scale):
    tl.store(x + (tl.program_id(0) * scale).to(tl.int32) * 1024, 0)
    tl.store(x + (tl.program_id(0) * scale).to(tl.int32) * stride, 0)  # int32-overflow
run(through_a_float, 1 << 21, 0.3)

@triton.jit
def from_float_data(x, data):
    real = tl.load(data)
    tl.store(x + tl.minimum(tl.maximum(real, 0.0), 255.0).to(tl.int32) * 4, 0)
    tl.store(x + real.to(tl.int32), 0)  # undecided
run(from_float_data, torch.randn(4, device="cuda"))

@triton.jit
def tickets(x, counter, stride):
    ticket = tl.atomic_add(counter, 1)
    tl.store(x + ticket * 1024, 0)
    tl.store(x + ticket * stride, 0)  # undecided
run(tickets, ints(0), 1 << 20)

@triton.jit
def the_counter_wraps(x, counter, size):
    tl.store(x + tl.atomic_add(counter, size), 0)  # undecided
run(the_counter_wraps, ints(0), 1 << 20)

@triton.jit
def make_offsets(x, offsets, stride):
    tl.store(offsets + tl.program_id(0), tl.program_id(0) * stride)

@triton.jit
def use_offsets(x, fitting, wrapped):
    tl.store(x + tl.load(fitting + tl.program_id(0)), 0)
    tl.store(x + tl.load(wrapped + tl.program_id(0)), 0)  # undecided
fitting, wrapped = ints(*[0] * 4096), ints(*[0] * 4096)
run(make_offsets, fitting, 3)
run(make_offsets, wrapped, 1 << 20)
run(use_offsets, fitting, wrapped)

@triton.jit
def assembly(x, stride):
    row = tl.program_id(0)
    at = tl.inline_asm_elementwise("mul.lo.s32 $0, $1, $2;", "=r,r,r", [row, stride], tl.int32, True, 1)
    tl.store(x + at, 0)  # undecided
    tl.inline_asm_elementwise("ld.global.b32 $0, [$1];", "=r,l", [x + row * stride], tl.int32, False, 1)  # undecided
run(assembly, 1 << 20)

@triton.jit
def unpacks(x, packed, words):
    r = tl.arange(0, 2)
    tl.store(x + (tl.load(packed + r) >> 4), 0)
    tl.store(x + (tl.load(words + r).to(tl.uint32) >> 28).to(tl.int32), 0)
    tl.store(x + tl.load(packed + r).to(tl.int8).to(tl.int32) + 128, 0)
    tl.store(x + r, 0, mask=(r - 1).to(tl.uint32) < tl.full([], 5, tl.uint32))
run(unpacks, ints(7, 255, dtype=torch.uint8), ints(-5, 5), grid=(1,))

@triton.jit
def narrow(x, small):
    value = tl.load(small)
    tl.store(x + (value + tl.full([], 100, tl.uint8)).to(tl.int32), 0)
    tl.store(x + (value + value).to(tl.int32), 0)  # int32-overflow
run(narrow, ints(150, dtype=torch.uint8), grid=(1,))

@triton.jit
def sixty_four_bits(x, stride):
    tl.store(x + (tl.program_id(0).to(tl.int64) * stride >> 40), 0)  # int32-overflow
run(sixty_four_bits, 1 << 52)

@triton.jit
def sorts(x, index):
    tl.store(x + tl.sort(tl.load(index + tl.arange(0, 128))) * 4, 0)
if RELEASE >= (3, 4):
    run(sorts, ints(*range(128)), grid=(1,))

@triton.jit
def dropout(x, seed, stride):
    row = tl.program_id(0)
    tl.store(x + row, 0, mask=tl.rand(seed, row) > 0.5)
    tl.store(x + (tl.rand(seed, row) * 1000).to(tl.int32) * 4, 0)
    tl.store(x + (tl.randint(seed, row) & 255).to(tl.int32) * 4, 0)
    tl.store(x + row, 0, mask=tl.rand(seed, row * stride) > 0.5)  # undecided
run(dropout, 7, 1 << 20)
"""
# Wrapping that a kernel relies on, and the faults that look like it.
MEANT = """
@triton.jit
def int4_fields(x, words):
    word = tl.load(words)
    tl.store(x + 8 + ((word << 28) >> 28), 0)  # undecided
    tl.store(x + (word >> 8).to(tl.uint8), 0)  # undecided
    tl.store(x + (tl.program_id(0) << 20), 0)  # int32-overflow
run(int4_fields, ints(0x12345679))

@triton.jit
def hashes(x, table, stride):
    bucket = ((tl.program_id(0) * 1103515245 + 12345) >> 26) + 32
    tl.store(table + bucket, 0)  # undecided
    tl.store(x + bucket * stride, 0)  # int32-overflow
run(hashes, ints(*[0] * 64), 1 << 26)

@triton.jit
def ring(x, slots):
    tl.store(slots + tl.program_id(0).to(tl.uint8).to(tl.int32), 0)  # undecided
run(ring, ints(*[0] * 256))

@triton.jit
def odd_stride(x):
    tl.store(x + tl.program_id(0) * 1000003, 0)  # int32-overflow
run(odd_stride)

@triton.jit
def never_filled(x, table, stride):
    tl.store(x + tl.load(table) * stride, 0)  # undecided
run(never_filled, torch.empty(4, dtype=torch.int32, device="cuda"), 1 << 20)

@triton.jit
def tile_hints(x, stride):
    r = tl.arange(0, 16)
    tl.store(x + tl.multiple_of(r[:, None] * 64 + r, [16, 16]), 0)
    tl.store(x + tl.multiple_of(r[:, None] * stride + r, [16, 16]), 0)  # misaligned
run(tile_hints, 24, grid=(1,))
"""
OLD_ONLY = """
@triton.jit
def block_pointer(x, stride):
    row = tl.program_id(0)
    good = tl.make_block_ptr(x, (65536, stride), (stride, 1), (row, 0), (1, 16), (1, 0))
    tl.store(good, tl.zeros((1, 16), tl.float16), boundary_check=(0, 1))
    bad = tl.make_block_ptr(x, (1 << 33,), (1,), (row * stride,), (16,), (0,))  # int32-overflow
    tl.store(bad, tl.zeros((16,), tl.float16), boundary_check=(0,))
run(block_pointer, 65536)
"""
NEW_ONLY = """
@triton.jit
def descriptor(x, stride):
    tl.assume(stride < 100)  # misaligned
    row = x + tl.program_id(0) * stride  # int32-overflow
    tiles = tl.make_tensor_descriptor(row, [1, stride], [stride, 1], [1, 16])
    tiles.store([0, 0], tl.zeros((1, 16), tl.float16))
triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
run(descriptor, 65536)
"""


@pytest.mark.parametrize(
    ("release", "more"), [("3.0.0", OLD_ONLY), ("3.6.0", OLD_ONLY + NEW_ONLY), (NEW, NEW_ONLY)], ids=range(3)
)
def test_exactly_the_marked_lines_are_reported(tmp_path, release, more):
    script = write(tmp_path, KERNELS + more + UPSTREAM + MEANT, IMPORTS)
    ran = passlab("check", script, "--triton", release, "--arch", "sm_90", "--json", "-")
    lines = script.read_text().splitlines()
    marks = ((line, re.search(r"# ([a-z0-9-]+)$", line)) for line in lines)
    said = [(lines[each["location"]["line"] - 1], each["rule"]) for each in ran.json["findings"]]
    said += [(lines[each["location"]["line"] - 1], "undecided") for each in ran.json["undecided"]]
    assert sorted(said) == sorted((line, mark[1]) for line, mark in marks if mark) and ran.status == 1
    found = {each["kernel"]: each for each in ran.json["findings"]}
    assert found["one_program"]["witness"]["program_id"] == [40001, 0, 0]
    assert found["from_table"]["witness"]["program_id"] == [700, 0, 0]
    assert found["carried"]["witness"]["trips"][0]["trip"] == 32768
    assert "`tl.program_id(0).to(tl.int64) * stride`" in found["program_id"]["cure"]
    witness = found["program_id"]["witness"]
    assert (witness["operands"], witness["exact"], witness["wrapped"]) == ([65535, 32769], 2147516415, -2147450881)
    assert found["through_a_sum"]["witness"]["exact"] == found["through_a_sum"]["witness"]["program_id"][0] << 20
    assert found["narrow"]["message"] == "`value + value` is 300, which does not fit uint8 and becomes 44"
    assert found["last_step_wraps"]["witness"]["trips"][0]["trip"] == 2048
    assert "block_pointer" not in found or "must stay 32-bit" in found["block_pointer"]["cure"]
