"""Forms in which threads act together, or on shared memory."""

from ptx_forms.form import MEET, TILE, Form, registers, spelled
from ptx_forms.operands import width

BARRIER = f"[%smem+{TILE}]"
WAIT = f"{{ again: mbarrier.try_wait.parity.shared.b64 %p1, {BARRIER}, 0; @!%p1 bra again; }}"
_SWIZZLE_BITS = {16: 0, 128: 1, 64: 2, 32: 3}
_HALF_OF_THE_WARP = "and.b32 %r1, %t, 16; shl.b32 %r1, 0xFFFF, %r1;"


def _warps():
    for mode in ("up", "down", "bfly", "idx"):
        body = f"shfl.sync.{mode}.b32 %d0|%d1, %a0, %a1, %a2, -1;"
        yield Form(f"shfl.sync.{mode}.b32", ("b32", "pred"), ("b32", "u32:64", "u32:8192"), body)
    for mask, label, before in (("-1", "", ""), ("%r1", " of half a warp", _HALF_OF_THE_WARP)):
        for mode in ("all.pred", "any.pred", "uni.pred", "ballot.b32"):
            body = f"{before} setp.ne.u32 %p1, %a0, 0; vote.sync.{mode} %d0, %p1, {mask}; vote.sync.{mode} %d1, !%p1, {mask};"
            yield Form(f"vote.sync.{mode}{label}", (mode.split(".")[1],) * 2, ("u32:20",), body)
        for name in spelled("redux.sync", "add|min|max", "u32|s32") + spelled("redux.sync", "and|or|xor", "b32"):
            yield Form(name + label, ("b32",), (name[-3:],), f"{before} {name} %d0, %a0, {mask};")
        yield Form(f"match.any{label}", ("b32",), ("b32:5",), f"{before} match.any.sync.b32 %d0, %a0, {mask};")
        body = f"{before} min.u32 %a0, %a0, 1; match.all.sync.b32 %d0|%d1, %a0, {mask};"
        yield Form(f"match.all{label}", ("b32", "pred"), ("b32:20",), body)
    yield Form("elect.sync", ("b32", "pred"), (), "elect.sync %d0|%d1, -1;")
    yield Form("movmatrix.sync.aligned.m8n8.trans.b16", ("b32",), ("b32",))
    specials = ["laneid", "ntid.x", "nctaid.x", "clusterid.x", "nclusterid.x", "cluster_ctaid.x", "cluster_nctaid.x"]
    specials += [
        "cluster_ctarank",
        "cluster_nctarank",
        *(f"lanemask_{each}" for each in ("eq", "lt", "le", "gt", "ge")),
    ]
    body = "".join(f"mov.u32 %d{at}, %{name};" for at, name in enumerate(specials))
    yield Form("special registers", ("b32",) * len(specials), (), body, tile="bits", cluster=2)


def _control():
    loop = "mov.b32 %d0, 0; { again: add.u32 %d0, %d0, %a0; sub.s32 %a0, %a0, 1; setp.gt.s32 %p1, %a0, 0; @%p1 bra again; }"
    yield Form(
        "a loop that threads leave apart", ("b32",) * 2, ("u32:9",), f"{loop} shfl.sync.bfly.b32 %d1, %d0, 1, 31, -1;"
    )
    table = "table: .branchtargets one, two, three; brx.idx %a0, table;"
    table += " one: mov.b32 %d0, 5; bra end; two: mov.b32 %d0, 6; bra end; three: mov.b32 %d0, 7; end:"
    yield Form("brx.idx", ("b32",), ("u32:3",), table)
    hand_over = "mad.lo.u32 %r1, %t, 4, %smem; setp.lt.u32 %p1, %t, 64; @%p1 bra give;"
    hand_over += " bar.sync 1, 128; ld.shared.b32 %d0, [%r1+-256]; bra end;"
    hand_over += " give: st.shared.b32 [%r1], %a0; bar.arrive 1, 128; mov.b32 %d0, 0; end:"
    yield Form("bar.arrive", ("b32",), ("b32",), hand_over, tile="bits")


def _mma():
    shapes = [("m16n8k8|m16n8k16", "f32.f16.f16.f32|f16.f16.f16.f16|f32.bf16.bf16.f32")]
    shapes += [("m16n8k4|m16n8k8", "f32.tf32.tf32.f32"), ("m8n8k4|m16n8k4|m16n8k8|m16n8k16", "f64.f64.f64.f64")]
    shapes += [("m8n8k16|m16n8k16|m16n8k32", "s32.s8.s8.s32|s32.u8.s8.s32|satfinite.s32.s8.u8.s32")]
    shapes += [("m16n8k32", "f32.e4m3.e5m2.f32|f32.e5m2.e4m3.f32")]
    for name in (each for shape, types in shapes for each in spelled("mma.sync.aligned", shape, "row.col", types)):
        m, n, k = map(int, name.split(".")[3].replace("n", "k")[1:].split("k"))
        result, left, right, _ = name.split(".")[-4:]
        word = "b64" if result == "f64" else "b32"
        a, b, c = (
            size * width(kind) // (32 * width(word)) for size, kind in ((m * k, left), (n * k, right), (m * n, result))
        )
        kinds = [
            kind if kind == "s32" else "b32" if "8" in kind else f"{word}:small:{kind}"
            for kind in (left, right, result)
        ]
        body = f"{name} {registers('d', 0, c)}, {registers('a', 0, a)}, {registers('a', a, b)}, {registers('a', a + b, c)};"
        yield Form(name, (word,) * c, (*[kinds[0]] * a, *[kinds[1]] * b, *[kinds[2]] * c), body)


def _shared():
    row = "mul.lo.u32 %r1, %t, 37; and.b32 %r1, %r1, 127; mad.lo.u32 %r1, %r1, 48, %smem;"
    for count in (1, 2, 4):
        for rest in spelled("sync.aligned.m8n8", f"x{count}", "|trans", "shared.b16"):
            yield Form(
                f"ldmatrix.{rest}",
                ("b32",) * count,
                (),
                f"{row} ldmatrix.{rest} {registers('d', 0, count)}, [%r1];",
                "bits",
            )
            yield Form(
                f"stmatrix.{rest}",
                (),
                ("b32",) * count,
                f"{row} stmatrix.{rest} [%r1], {registers('a', 0, count)};",
                "bits",
            )
    for cache, size in (("ca", 4), ("ca", 8), ("cg", 16)):
        for label, length, kind in (
            ("", "", "b32"),
            (" of part", ", %a0", f"u32:{size + 1}"),
            (" or zeros", ", %a0", "pred"),
        ):
            body = (
                f"{row} mad.wide.u32 %w1, %t, 32, %tile; cp.async.{cache}.shared.global [%r1], [%w1], {size}{length};"
            )
            yield Form(
                f"cp.async {size}{label}", (), (kind,), f"{body} cp.async.commit_group; cp.async.wait_group 0;", "bits"
            )
    generic = f"{row} cvt.u64.u32 %w1, %r1; cvta.shared.u64 %w1, %w1; selp.b64 %w2, %w1, %tile, %a0; ld.b32 %d0, [%w2];"
    generic += " isspacep.shared %d1, %w2; isspacep.global %d2, %w2; cvta.to.shared.u64 %d3, %w1;"
    yield Form("generic addresses", ("b32", "pred", "pred", "b64"), ("pred",), generic, "bits")
    remote = f"{row} st.shared.b32 [%r1], %a0; {MEET} mapa.shared::cluster.u32 %d1, %r1, %a1; ld.shared::cluster.b32 %d0, [%d1];"
    yield Form("mapa", ("b32",) * 3, ("b32", "u32:4"), f"{remote} mov.u32 %d2, %smem;", "bits", cluster=4)
    start = f"@%first mbarrier.init.shared.b64 {BARRIER}, 128; {MEET}"
    test = f"bar.sync 0; mbarrier.test_wait.parity.shared.b64 %d{{0}}, {BARRIER}, {{1}}; bar.sync 0;"
    arrive = f"mbarrier.arrive.shared.b64 %w1, {BARRIER};"
    body = start + test.format(0, 0) + test.format(1, 1) + arrive + test.format(2, 0) + test.format(3, 1)
    body += f"mbarrier.test_wait.shared.b64 %d4, {BARRIER}, %w1;"
    yield Form("mbarrier phases", ("pred",) * 5, (), body, "bits")
    copy = f"{row} cp.async.ca.shared.global [%r1], [%tile], 4; cp.async.mbarrier.arrive.noinc.shared.b64 {BARRIER};"
    yield Form("cp.async.mbarrier.arrive", (), (), f"{start} {copy} {WAIT}", "bits")
    send = f"{row} xor.b32 %r2, %block, 1; mapa.shared::cluster.u32 %r3, %r1, %r2; mapa.shared::cluster.u32 %r4, %smem, %r2;"
    send += f" st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v2.b32 [%r3], {{%a0, %a1}}, [%r4+{TILE}];"
    body = f"{start} mbarrier.arrive.expect_tx.shared.b64 _, {BARRIER}, 8; {send} {WAIT}"
    yield Form("st.async", (), ("b32",) * 2, body, "bits", cluster=2)


def descriptor(register, start, swizzle, base=0, leading=2048, stride=1024):
    fields = leading >> 4 << 16 | stride >> 4 << 32 | base << 49 | _SWIZZLE_BITS[swizzle] << 62
    return f"add.u32 %r1, %smem, {start}; shr.u32 %r1, %r1, 4; cvt.u64.u32 {register}, %r1; or.b64 {register}, {register}, {fields};"


def _product(types, swizzle, n=32, transposed=(0, 0), start=0, base=0, in_registers=False, scales="1, 1", adds=1):
    result, left, _ = types.split(".")[-3:]
    count, is_whole = n * width(result) // 8, result == "s32"
    name = f"wgmma.mma_async.sync.aligned.m64n{n}k{32 // width(left)}.{types}"
    tail = [] if is_whole else [scales]
    tail += map(str, transposed[in_registers:]) if width(left) == 2 else []
    body = descriptor("%w1", start, swizzle, base) + descriptor(
        "%w2", 8192 + start, swizzle, base, 1024 if n > 64 else 512
    )
    body += "".join(f"mov.b32 %d{at}, %a{4 + at % 4};" for at in range(count)) + f"setp.ne.u32 %p1, {adds}, 0;"
    operands = [registers("d", 0, count), registers("a", 0, 4) if in_registers else "%w1", "%w2", "%p1", *tail]
    body += f"wgmma.fence.sync.aligned; {name} {', '.join(operands)};"
    body += " wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
    label = f"{name} swizzle {swizzle} {transposed} at {start}+{base} {'registers' * in_registers} {scales} {adds}"
    kinds = ["b32" if is_whole else f"b32:small:{kind}" for kind in (left, result)]
    return Form(label, ("b32",) * count, (*[kinds[0]] * 4, *[kinds[1]] * 4), body, "bits" if is_whole else left)


def _wgmma():
    for swizzle in _SWIZZLE_BITS:
        for transposed in ((0, 0), (0, 1), (1, 0), (1, 1)):
            for start, base in ((0, 0), (32, 0), (128, 0), (384, 3), (0, 1)):
                yield _product("f32.f16.f16", swizzle, 32, transposed, start, base)
        yield _product("f32.bf16.bf16", swizzle, 128, (0, 1), in_registers=True)
        for types in (
            "f16.f16.f16",
            "f32.tf32.tf32",
            "f32.e4m3.e4m3",
            "f16.e5m2.e5m2",
            "s32.s8.u8",
            "satfinite.s32.s8.s8",
        ):
            yield from (_product(types, swizzle, 24, in_registers=each) for each in (False, True))
    yield from (_product("f32.f16.f16", 128, 8, scales="-1, 1"), _product("f32.f16.f16", 128, 8, adds=0))


def tensor_map(element, shape, strides, box, swizzle=0, nan=0, offset=0):
    """Makes one of the tile, whose address it leaves in %w3. All blocks make the same."""
    fields = [f"rank.shared::cta.b1024.b32 [%r2], {len(shape) - 1}", "global_address.shared::cta.b1024.b64 [%r2], %w4"]
    for name, values in (("global_dim", shape), ("box_dim", box), ("element_stride", [1] * len(shape))):
        fields += [f"{name}.shared::cta.b1024.b32 [%r2], {at}, {value}" for at, value in enumerate(values)]
    fields += [f"global_stride.shared::cta.b1024.b64 [%r2], {at}, {value}" for at, value in enumerate(strides)]
    for name, value in (("elemtype", element), ("swizzle_mode", swizzle), ("fill_mode", nan), ("interleave_layout", 0)):
        fields.append(f"{name}.shared::cta.b1024.b32 [%r2], {value}")
    return (
        f"add.u32 %r2, %smem, {TILE + 128}; add.u64 %w3, %tile, {TILE}; add.u64 %w4, %tile, {offset}; setp.lt.u32 %p2, %t, 32;"
        "mad.lo.u32 %r3, %t, 4, %r2; @%p2 st.shared.b32 [%r3], 0; bar.sync 0;"
        + "".join(f"@%first tensormap.replace.tile.{each};\n" for each in fields)
        + "bar.sync 0; @%p2 tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned"
        f" [%w3], [%r2], 128; {MEET} fence.proxy.tensormap::generic.acquire.gpu [%w3], 128;"
    )


def _box(origin):
    return f"[%w3, {{{', '.join(map(str, origin))}}}]"


def tensor_load(label, described, origin, size, target=0, multicast="", **more):
    body = f"{described} @%first mbarrier.init.shared.b64 {BARRIER}, 1; {MEET}"
    body += (
        f" @%first mbarrier.arrive.expect_tx.shared.b64 _, {BARRIER}, {size}; setp.eq.and.u32 %p3, %block, 0, %first;"
    )
    body += f" @%p3 cp.async.bulk.tensor.{len(origin)}d.shared::cluster.global.mbarrier::complete_tx::bytes"
    body += f"{multicast and '.multicast::cluster'} [%smem+{target}], {_box(origin)}, {BARRIER}{multicast}; {WAIT}"
    return Form(f"TMA load {label}", (), (), body, "bits", **more)


def tensor_store(label, described, origin, operation="", tile="bits", **more):
    name = f"cp.{operation and 'reduce.'}async.bulk.tensor.{len(origin)}d.global.shared::cta{operation}.bulk_group"
    body = f"{described} @%first {name} {_box(origin)}, [%smem+16384]; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
    return Form(f"TMA store {label}", (), (), body, tile, **more)


def _tma():
    for swizzle, side in enumerate((24, 16, 32, 64)):
        described = tensor_map(6, [80, 40], [192], [side, 16], swizzle)
        for target in (0, 384):
            yield tensor_load(f"swizzle {swizzle} to {target}", described, (8, 3), side * 32, target)
        yield tensor_store(f"swizzle {swizzle}", described, (8, 3))
    for element, size in ((0, 1), (1, 2), (6, 2), (10, 2), (7, 4), (8, 4), (11, 4), (12, 4), (4, 8), (9, 8)):
        for nan in range(1 + (element > 5)):
            described = tensor_map(element, [48 // size + 1, 5], [128], [64 // size, 8], nan=nan)
            yield tensor_load(f"of type {element} over the edge, fill {nan}", described, (16 // size, -1), 512)
        yield tensor_store(f"of type {element} over the edge", described, (16 // size, 1))
    for rank in (1, 3, 4, 5):
        described = tensor_map(2, [12, 3, 3, 3, 3][:rank], [64, 256, 1024, 4096][: rank - 1], [8, 2, 2, 2, 2][:rank])
        yield tensor_load(f"of rank {rank}", described, (8, 1, 2, 0, 1)[:rank], 16 << rank)
        yield tensor_store(f"of rank {rank}", described, (8, 1, 2, 0, 1)[:rank])
    yield tensor_load(
        "to a cluster", tensor_map(6, [80, 40], [192], [64, 8], 3), (0, 1), 1024, multicast=", 3", cluster=2
    )
    reductions = [(each, 2, "bits") for each in ("add", "min", "max", "and", "or", "xor", "inc", "dec")]
    reductions += [("min", 3, "bits"), ("add", 7, "f32"), ("add", 6, "f16"), ("max", 10, "bf16")]
    for operation, element, tile in reductions:
        yield tensor_store(
            f"{operation} of type {element}",
            tensor_map(element, [32, 8], [128], [16, 4]),
            (8, 1),
            f".{operation}",
            tile,
        )


def forms():
    return [each for group in (_warps, _control, _mma, _shared, _wgmma, _tma) for each in group()]
