# ruff: noqa
# fmt: off
@triton_heuristics.reduction(
    size_hints=[64, 4096], reduction_hint=ReductionHint.INNER, filename=__file__,
    triton_meta={'signature': {0: '*fp32', 1: '*fp32', 2: 'i32', 3: 'i32'}, 'device': DeviceProperties(type='cuda', index=0, cc=90, major=9, regs_per_multiprocessor=65536, max_threads_per_multi_processor=2048, multi_processor_count=132), 'constants': {}, 'configs': [AttrsDescriptor(divisible_by_16=(0, 1, 2, 3), equal_to_1=())]},
    inductor_meta={'autotune_hints': set(), 'kernel_name': 'triton_red_0', 'mutated_arg_names': [], 'no_x_dim': False})
@triton.jit
def triton_(in_ptr0, out_ptr0, xnumel, rnumel, XBLOCK : tl.constexpr, RBLOCK : tl.constexpr):
    rows = tl.program_id(0) * XBLOCK + tl.arange(0, XBLOCK)[:, None]
    total = tl.zeros([XBLOCK, RBLOCK], tl.float32)
    for start in range(0, rnumel, RBLOCK):
        total += tl.load(in_ptr0 + rows * rnumel + start + tl.arange(0, RBLOCK)[None, :], rows < xnumel, other=0.0)
    tl.store(out_ptr0 + rows, tl.sum(total, 1)[:, None], rows < xnumel)
