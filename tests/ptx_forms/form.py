"""A form, its kernel, and the comparison of what two machines make of it."""

import hashlib
import time
from dataclasses import dataclass

import numpy as np

from passlab.emulator.batch import Geometry
from passlab.emulator.launch import Launch
from passlab.emulator.program import Program
from ptx_forms.operands import FLOATS, noise, operand, small_whole, width

THREADS, TILE = 128, 32768
FAULT = b"fault"
_KERNEL = """.version 8.7
.target sm_90a
.address_size 64
.extern .shared .align 1024 .b8 smem[];
.visible .entry form(.param .u64 in, .param .u64 out, .param .u64 tile, .param .u64 dump) {{
.reg .b64 %in, %out, %tile, %dump, %w<8>;
.reg .b32 %t, %block, %smem, %r<16>;
.reg .pred %first, %p<4>;
{declarations}
mov.u32 %t, %tid.x; mov.u32 %block, %ctaid.x; mov.u32 %smem, smem; setp.eq.u32 %first, %t, 0;
ld.param.u64 %in, [in]; ld.param.u64 %out, [out]; ld.param.u64 %tile, [tile]; ld.param.u64 %dump, [dump];
mad.lo.u32 %r0, %block, 128, %t; mad.wide.u32 %in, %r0, 8, %in; mad.wide.u32 %out, %r0, 8, %out;
{loads}
{body}
{stores}
ret;
}}
"""
_EACH_PIECE = (
    "{{ mul.lo.u32 %r0, %t, 16; again: cvt.u64.u32 %w0, %r0; add.u32 %r1, %smem, %r0; {} add.u32 %r0, %r0, 2048;"
)
_EACH_PIECE += f" setp.lt.u32 %p0, %r0, {TILE}; @%p0 bra again; }}}}"
_FILL = _EACH_PIECE.format(
    "add.u64 %w0, %w0, %tile; ld.global.v2.b64 {%w1, %w2}, [%w0]; st.shared.v2.b64 [%r1], {%w1, %w2};"
)
_DUMP = _EACH_PIECE.format(
    f"add.u64 %w0, %w0, %dump; mad.wide.u32 %w0, %block, {TILE}, %w0;"
    " ld.shared.v2.b64 {%w1, %w2}, [%r1]; st.global.v2.b64 [%w0], {%w1, %w2};"
)
MEET = "fence.proxy.async; barrier.cluster.arrive; barrier.cluster.wait;"


@dataclass(frozen=True)
class Form:
    """The body has the operands in %a0, %a1, ..., and leaves the results in %d0, %d1, ...

    With a `tile`, shared memory starts as a copy of the global memory at %tile, and both count among the results.
    """

    name: str
    results: tuple = ()
    operands: tuple = ()
    body: str = ""
    tile: str | None = None  # "bits", or a type of which it has small whole numbers.
    cluster: int = 1
    error: tuple | None = None  # Relative and absolute, where the ISA allows one.
    domain: float = np.inf  # The largest operand for which that holds.
    faults: bool = False

    @property
    def blocks(self):
        return self.cluster if self.tile else 16 if self.error else 32

    @property
    def lanes(self):
        return self.blocks * THREADS

    @property
    def ptx(self):
        named = [(f"%a{at}", kind) for at, kind in enumerate(self.operands)]
        named += [(f"%d{at}", kind) for at, kind in enumerate(self.results)]
        loads = [_load(f"%a{at}", kind, at * 8 * self.lanes) for at, kind in enumerate(self.operands)]
        stores = [_store(f"%d{at}", kind, at * 8 * self.lanes) for at, kind in enumerate(self.results)]
        plain = f"{self.name} {', '.join(name for name, _ in sorted(named, key=lambda each: each[0][1] == 'a'))};"
        body = self.body or plain
        return _KERNEL.format(
            declarations="\n".join(f".reg .{_register(kind)} {name};" for name, kind in named),
            loads="\n".join(loads),
            body="\n".join([_FILL, MEET, body, MEET, _DUMP]) if self.tile else body,
            stores="\n".join(stores),
        )

    @property
    def shared(self):
        return TILE + 1024 if self.tile else 0

    def buffers(self):
        inputs = b"".join(operand(kind, at, self.lanes).tobytes() for at, kind in enumerate(self.operands))
        tile = (
            b""
            if not self.tile
            else noise("tile", TILE // 8).tobytes()
            if self.tile == "bits"
            else small_whole(self.tile, "tile", TILE)
        )
        return [
            inputs,
            bytes(8 * self.lanes * len(self.results)),
            tile + bytes(128 * bool(tile)),
            bytes(len(tile) * self.blocks),
        ]

    def answer(self, buffers):
        """What is to be the same on both machines, as bytes. NaNs whose bits the ISA leaves open are made alike."""
        results = np.frombuffer(buffers[1], np.uint64).reshape(len(self.results), self.lanes)
        parts = []
        for kind, row in zip(self.results, results):
            values = row.astype(f"uint{8 * width(kind)}")
            if (element := kind.removesuffix("x2")) in FLOATS:
                floats = values.view(FLOATS[element])
                with np.errstate(all="ignore"):
                    floats[np.isnan(floats)] = np.nan
            parts.append(values.tobytes())
        return b"".join([*parts, buffers[2][:TILE], buffers[3]])

    def summary(self, answer):
        """What is stored of Hopper's answer: a digest where every bit is fixed."""
        return answer if self.error or answer == FAULT else hashlib.sha256(answer).digest()[:8]

    def agrees(self, answer, summary):
        if not self.error or FAULT in (answer, summary):
            return self.summary(answer) == summary
        dtype, (relative, absolute) = FLOATS[self.results[0].removesuffix("x2")], self.error
        with np.errstate(all="ignore"):
            ours, theirs = (np.frombuffer(each, dtype).astype(np.float64) for each in (answer, summary))
            given = operand(self.operands[0], 0, self.lanes).astype(f"uint{8 * width(self.operands[0])}").view(dtype)
            is_open = np.isfinite(given) & (np.abs(given.astype(np.float64)) > self.domain)
            return bool((np.isclose(ours, theirs, relative, absolute, equal_nan=True) | is_open).all())

    def emulated(self):
        launch = Launch(Program(self.ptx, "form"), self._geometry(), self.shared, time.monotonic() + 60)
        launch.parameters = [launch.allocate("", each).to_bytes(8, "little") for each in self.buffers()]
        run = launch.run(range(self.blocks // self.cluster))
        return FAULT if run.fault else self.answer([each.contents() for each in run.buffers])

    def on_gpu(self, driver):
        """After a fault, the driver is of no further use in this process."""
        from passlab.worker.gpu.driver import CudaError

        function, buffers = driver.load(self.ptx.encode(), "form", self.shared, self.cluster), self.buffers()
        addresses = [driver.allocate(max(len(each), 1)) for each in buffers]
        for address, contents in zip(addresses, buffers):
            driver.upload(address, contents)
        geometry, parameters = self._geometry(), [each.to_bytes(8, "little") for each in addresses]
        try:
            driver.launch(function, geometry.grid, geometry.cluster, THREADS, self.shared, False, False, parameters)
            driver.wait(2)
        except CudaError as error:
            if not error.fault:
                raise
            return FAULT
        return self.answer([bytes(driver.download(address, len(each))) for address, each in zip(addresses, buffers)])

    def _geometry(self):
        return Geometry((self.blocks // self.cluster, 1, 1), (self.cluster, 1, 1), THREADS)


def _register(kind):
    return "pred" if kind == "pred" else f"b{max(8 * width(kind), 16)}"


def _load(name, kind, offset):
    if kind == "pred":
        return f"ld.global.b32 %r0, [%in+{offset}]; setp.ne.u32 {name}, %r0, 0;"
    return f"ld.global.{_register(kind)} {name}, [%in+{offset}];"


def _store(name, kind, offset):
    if kind == "pred":
        return f"selp.b32 %r0, 1, 0, {name}; st.global.b32 [%out+{offset}], %r0;"
    return f"st.global.{_register(kind)} [%out+{offset}], {name};"


def spelled(*choices):
    """Every name that takes one word from each choice. Words are parted by `|`, and may be empty."""
    names = [""]
    for choice in choices:
        names = [f"{name}.{word}".strip(".") for name in names for word in choice.split("|")]
    return names


def registers(prefix, start, count):
    return "{" + ", ".join(f"%{prefix}{at}" for at in range(start, start + count)) + "}"
