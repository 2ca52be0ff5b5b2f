"""Forms that a GPU ends with an error, or never ends."""

from ptx_forms.collective import BARRIER, WAIT, tensor_load, tensor_map, tensor_store
from ptx_forms.form import MEET, Form

_BODIES = {
    "trap": "@%first trap;",
    "misaligned global load": "mad.wide.u32 %w1, %t, 4, %tile; ld.global.v2.b32 {%r2, %r1}, [%w1]; add.u32 %d0, %r1, %r2;",
    "misaligned shared store": "mad.lo.u32 %r1, %t, 2, %smem; st.shared.b32 [%r1], %t;",
    "misaligned ldmatrix": "mad.lo.u32 %r1, %t, 8, %smem; ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%d0}, [%r1];",
    "misaligned cp.async": "mad.wide.u32 %w1, %t, 4, %tile; cp.async.cg.shared.global [%smem], [%w1], 16; cp.async.wait_all;",
    "stray global load": "mul.wide.u32 %w1, %t, 8; ld.global.b32 %d0, [%w1];",
    "stray shared load": "mad.lo.u32 %r1, %t, 1024, %smem; ld.shared.b32 %d0, [%r1];",
    "load from a block beyond the cluster": "mapa.shared::cluster.u32 %r1, %smem, 3; ld.shared::cluster.b32 %d0, [%r1];",
    "barriers that wait for each other": "setp.lt.u32 %p1, %t, 64; @%p1 bra low; bar.sync 1, 128; bra end; low: bar.sync 2, 128; end:",
    "an mbarrier that nothing completes": f"@%first mbarrier.init.shared.b64 {BARRIER}, 1; {MEET} {WAIT}",
}
_AFTER_AN_EXIT = """setp.eq.u32 %p1, %block, 1; @%p1 exit; barrier.cluster.arrive; barrier.cluster.wait;
nanosleep.u32 1000000; nanosleep.u32 1000000; mapa.shared::cluster.u32 %r1, %smem, 1; ld.shared::cluster.b32 %d0, [%r1];"""


def forms():
    yield from (Form(name, ("b32",), (), body, "bits", faults=True) for name, body in _BODIES.items())
    yield Form("load from a block that has exited", ("b32",), (), _AFTER_AN_EXIT, "bits", cluster=2, faults=True)
    described = tensor_map(6, [80, 40], [192], [16, 8])
    yield tensor_load("from a misaligned origin", described, (3, 0), 256, faults=True)
    yield tensor_load("to a misaligned target", described, (0, 0), 256, target=16, faults=True)
    yield tensor_load("of fewer bytes than are expected", described, (0, 0), 512, faults=True)
    yield tensor_load("of another rank than its map", described, (0,), 256, faults=True)
    yield tensor_store("at a negative origin", described, (0, -1), faults=True)
    yield tensor_store("at a misaligned origin", described, (3, 0), faults=True)
    yield tensor_load("of a box over 256 long", tensor_map(0, [1024], [], [512]), (0,), 512, faults=True)
    yield tensor_load("of rows under 16 bytes", tensor_map(6, [80, 40], [192], [4, 8]), (0, 0), 64, faults=True)
    yield tensor_load(
        "of rows beyond the swizzle", tensor_map(6, [80, 40], [192], [64, 8], 1), (0, 0), 1024, faults=True
    )
    yield tensor_load(
        "of a misaligned tensor", tensor_map(6, [80, 40], [192], [16, 8], offset=2), (0, 0), 256, faults=True
    )
