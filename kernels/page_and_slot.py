"""Splits addresses that all lie in one page into page and slot, with a helper that returns both."""
import torch
import triton
import triton.language as tl


@triton.jit
def page_and_slot(address):
    return address // 1024, address % 1024


@triton.jit
def split_addresses(addresses, pages, slots):
    i = tl.arange(0, 512)
    page, slot = page_and_slot(tl.load(addresses + i))
    tl.store(pages + i, tl.max_constancy(page, 512))
    tl.store(slots + i, slot)


addresses = torch.arange(2048, 2560, dtype=torch.int32, device="cuda")
pages, slots = torch.empty_like(addresses), torch.empty_like(addresses)
split_addresses[(1,)](addresses, pages, slots)
assert pages.tolist() == [2] * 512 and slots.tolist() == list(range(512))
