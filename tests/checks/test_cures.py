"""Each way of breaking a rule gets its own message and its own cure."""

from support import IMPORTS, NEW, passlab, write

HANDLES = """
@triton.jit
def fill(a, b, c, one, wide, even, fine):
    tl.store(a + one + wide + even + fine, 0.0, mask=False)

def tensor(dtype=torch.float32):
    return torch.empty(64, device="cuda", dtype=dtype)

handle = fill.warmup(tensor(), tensor(), 5, 1, 7, 32, 48, grid=(1,))
handle[(1, 1, 1)](tensor()[1:], tensor(torch.float16), tensor(), 2, 1 << 31, 33, 64)
"""
ADDRESSES = """
big = torch.empty(1 << 33, device="cuda", dtype=torch.int8)

@triton.jit
def narrowed(x, stride):
    tl.store(x + (tl.program_id(0).to(tl.int64) * stride).to(tl.int32), 0)
narrowed[(65536,)](big, 65536)

@triton.jit
def unsigned(x, stride):
    tl.store(x + (tl.program_id(0) - 1).to(tl.uint32).to(tl.int64), 0)
unsigned[(2,)](big[1:], 65536)

@triton.jit
def grows(x, stride):
    at = tl.program_id(0) * 30000
    at += stride
    tl.store(x + at, 0)
grows[(65536,)](big, 1 << 30)

@triton.jit
def carried(x, trips, stride):
    at = 0
    for i in range(trips):
        tl.store(x + at, 0)
        at = (i + 1) * stride
carried[(1,)](big, 65536, 65536)

@triton.jit
def of_arguments(x, a, b, c):
    tl.store(x + a * b * c, 0)
of_arguments[(1,)](big, 2048, 2048, 1024)

@triton.jit
def looked_up(x, ids, stride):
    tl.store(x + tl.load(ids + tl.program_id(0)) * stride, 0)
ids = torch.randint(0, 1000, (200_000,), device="cuda", dtype=torch.int32)
ids[77] = 600_000
looked_up[(200_000,)](big, ids, 4096)

@triton.jit
def outside(x):
    tl.store(x + tl.arange(0, 8), 0.0)
outside[(1,)](torch.empty(2, 3, device="cuda"))

@triton.jit
def padded(x, n):
    tl.store(x + tl.multiple_of(tl.program_id(0) * n, 16), 0)
padded[(2,)](big, 100)

@triton.jit
def pointer(x):
    tl.store(tl.multiple_of(x + tl.program_id(0) * 16, 16), 0)
pointer[(2,)](big[3:])

@triton.jit
def described(x, stride):
    tl.make_tensor_descriptor(x, [8, 16], [stride, 1], [8, 16]).store([0, 0], tl.zeros([8, 16], tl.int8))
described[(1,)](big, 36)

@triton.jit
def constant(x):
    tl.store(x + tl.max_constancy(tl.arange(0, 8) // 2, 4), 0)
constant[(1,)](big)
"""


def findings(tmp_path, script):
    ran = passlab("check", write(tmp_path, script, IMPORTS), "--triton", NEW, "--arch", "sm_80", "--json", "-")
    assert ran.status == 1, ran.err
    return ran.json["findings"]


def test_a_handle_is_stale_for_each_thing_that_it_took_for_granted(tmp_path):
    found = {each["expression"]: each for each in findings(tmp_path, HANDLES)}
    assert {name: (each["witness"]["compiled_for"], each["witness"]["value"]) for name, each in found.items()} == {
        "a": ("aligned to 16 bytes", "a view 4 bytes into its storage"),
        "b": ("of type float32", "float16"),
        "c": ("of type i32", "a tensor"),
        "one": ("equal to 1", 2),
        "wide": ("of type i32", 1 << 31),
        "even": ("divisible by 16", 33),
    }
    cures = {"a": "`a.clone()`", "one": "`do_not_specialize`", "wide": "tl.int64", "even": "pad it to 48"}
    assert all(cure in found[name]["cure"] for name, cure in cures.items()), found


def test_a_bad_address_is_told_with_its_values_and_its_cure(tmp_path):
    found = {each["kernel"]: f"{each['message']}; {each['cure']}" for each in findings(tmp_path, ADDRESSES)}
    wanted = {
        "narrowed": ("4294901760, which does not fit int32 and becomes -65536", "drop the narrowing"),
        "unsigned": ("is -1, which does not fit uint32 and becomes 4294967295", "straight from the signed value"),
        "grows": ("`at += stride`", "make `at` tl.int64"),
        "carried": ("`(i + 1).to(tl.int64) * stride`", "tl.int64 before the loop"),
        "of_arguments": ("is 4294967296", "`tl.cast(a * b, tl.int64) * c`"),
        "looked_up": ("is 2457600000", "`tl.load(ids + tl.program_id(0)).to(tl.int64) * stride`"),
        "outside": ("element 7 of `x`, outside that tensor (2x3)", "mask it, or mend its offset"),
        "padded": ("is 100, not a multiple of 16, with n=100", "pad `n` from 100 to 112"),
        "pointer": ("not a multiple of 16 bytes, with x 3 bytes into its storage", "drop the hint"),
        "described": ("a stride of `tl.make_tensor_descriptor", "multiples of 16 bytes"),
        "constant": ("not constant in groups of 4", "drop the hint"),
    }
    assert found.keys() == wanted.keys()
    for kernel, (fact, cure) in wanted.items():
        assert fact in found[kernel] and cure in found[kernel]
