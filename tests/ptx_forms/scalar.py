"""Forms in which each thread computes by itself."""

import math

from ptx_forms.form import Form, spelled

SIGNED, UNSIGNED, BITS = "s16|s32|s64", "u16|u32|u64", "b16|b32|b64"
INTEGERS, HALVES, MODES = f"{SIGNED}|{UNSIGNED}", "f16|bf16|f16x2|bf16x2", "rn|rz|rm|rp"
WHOLE_MODES = "rni|rzi|rmi|rpi"
ORDERED = "eq|ne|lt|le|gt|ge"
ANY_ORDER = f"{ORDERED}|equ|neu|ltu|leu|gtu|geu|num|nan"


def _of(signature, *choices, **more):
    """In the signature, T stands for a name's last type, S for the one before, and W for T twice as wide."""
    for name in spelled(*choices):
        *_, before, last = name.split(".")
        stands_for = {"T": last, "S": before, "W": f"{last[0]}{2 * int(last[1:])}" if last[1:].isdigit() else None}
        results, operands = ([stands_for.get(each, each) for each in side.split()] for side in signature.split("="))
        body = {"body": more["body"].replace("NAME", name)} if "body" in more else {}
        yield Form(name, tuple(results), tuple(operands), **more | body)


def _integers():
    yield from _of("T = T T", "add|sub|mul.lo|mul.hi|div|rem|min|max", INTEGERS)
    yield from _of("T = T T", "add.sat|sub.sat|min.relu|max.relu", "s32")
    yield from _of("T = T T", "add|min|max", "s16x2|u16x2")
    yield from _of("T = T T T", "mad.lo|mad.hi|sad", INTEGERS)
    yield from _of("T = T T T", "mad.hi.sat|mad24.hi.sat", "s32")
    yield from _of("T = T T", "mul24", "lo|hi", "s32|u32")
    yield from _of("T = T T T", "mad24", "lo|hi", "s32|u32")
    yield from _of("W = T T", "mul.wide", "s16|s32|u16|u32")
    yield from _of("W = T T W", "mad.wide", "s16|s32|u16|u32")
    yield from _of("T = T", "abs|neg", SIGNED)
    yield from _of("u32 = S T u32", "dp4a|dp2a.lo|dp2a.hi", "s32|u32", "s32|u32")
    for kind in ("u32", "s32", "u64"):
        for first, second in (("add.cc", "addc"), ("sub.cc", "subc")):
            body = f"{first}.{kind} %d0, %a0, %a1; NAME %d1, %a2, %a3; {second}.{kind} %d2, 0, 0;"
            yield from _of("T T T = T T T T", f"{second}.cc", kind, body=body)
        body = f"mad.lo.cc.{kind} %d0, %a0, %a1, %a2; NAME %d1, %a0, %a1, %a3; addc.{kind} %d2, 0, 0;"
        yield from _of("T T T = T T T T", "madc", "lo|hi", "cc", kind, body=body)


def _bits():
    yield from _of("T = T T", "and|or|xor", f"pred|{BITS}")
    yield from _of("T = T", "not", f"pred|{BITS}")
    yield from _of("T = T", "cnot", BITS)
    yield from _of("T = T u32", "shl", BITS)
    yield from _of("T = T u32", "shr", f"{BITS}|{INTEGERS}")
    yield from _of("T = T T u32:70", "shf", "l|r", "wrap|clamp", "b32")
    yield from _of("b32 = b32 b32 b32", "prmt.b32", "|f4e|b4e|rc8|ecl|ecr|rc16")
    yield from _of("T = T u32:70 u32:70", "bfe", "u32|s32|u64|s64")
    yield from _of("T = T T u32:70 u32:70", "bfi", "b32|b64")
    yield from _of("T = u32:70 u32:70", "bmsk", "wrap|clamp", "b32")
    yield from _of("T = T u32:70", "szext", "wrap|clamp", "u32|s32")
    yield from _of("u32 = T", "popc|clz", "b32|b64")
    yield from _of("T = T", "brev", "b32|b64")
    yield from _of("u32 = T", "bfind", "|shiftamt", "u32|s32|u64|s64")
    for table in (0x00, 0x1A, 0x96, 0xCA, 0xEA, 0xFF):
        yield Form(f"lop3.b32 {table}", ("b32",), ("b32",) * 3, f"lop3.b32 %d0, %a0, %a1, %a2, {table};")
    yield Form("mov.b32 packing", ("b32",), ("b16",) * 2, "mov.b32 %d0, {%a0, %a1};")
    yield Form("mov.b64 packing", ("b64",), ("b16",) * 4, "mov.b64 %d0, {%a0, %a1, %a2, %a3};")
    yield Form("mov.b64 unpacking", ("b32",) * 2, ("b64",), "mov.b64 {%d0, %d1}, %a0;")
    by_bytes = "{ .reg .b8 b<4>; mov.b32 {b0, b1, b2, b3}, %a0; mov.b32 %d0, {b3, b1, b0, b2}; cvt.s32.s8 %d1, b2; }"
    yield Form("mov.b32 by bytes", ("b32",) * 2, ("b32",), by_bytes)


def _floats():
    for count, opcodes, modes in ((2, "add|sub|mul", f"|{MODES}"), (3, "fma|mad", MODES)):
        signature = "T =" + " T" * count
        yield from _of(signature, opcodes, modes, "|ftz", "|sat", "f32")
        yield from _of(signature, opcodes, modes, "f64")
    yield from _of("T = T T", "add|sub|mul", "|rn", HALVES)
    yield from _of("T = T T", "add|sub|mul", "ftz|sat", "f16|f16x2")
    yield from _of("T = T T T", "fma.rn", "|relu", HALVES)
    yield from _of("T = T T T", "fma.rn", "ftz|sat", "f16|f16x2")
    yield from _of("T = T T", "div", MODES, "f32|ftz.f32|f64")
    yield from _of("T = T", "rcp|sqrt", MODES, "f32|ftz.f32|f64")
    yield from _of("T = T", "abs|neg", f"f32|ftz.f32|f64|ftz.f16|{HALVES}")
    yield from _of("T = T T", "copysign", "f32|f64")
    yield from _of("T = T T", "min|max", "f64|ftz.f32|ftz.f16")
    yield from _of("T = T T", "min|max", "|NaN", "|xorsign.abs", f"f32|{HALVES}")
    yield from _of("pred = T", "testp", "finite|infinite|number|notanumber|normal|subnormal", "f32|f64")


def _approximate():
    close = 2.0**-21, 2.0**-148
    yield from _of("T = T T", "div", "full|approx", "f32|ftz.f32", error=close)
    yield from _of("T = T", "rcp|sqrt|rsqrt|ex2", "approx", "f32|ftz.f32", error=close)
    yield from _of("T = T", "lg2.approx", "f32|ftz.f32", error=(2.0**-21, 2.0**-22))
    yield from _of("T = T", "sin|cos", "approx", "f32|ftz.f32", error=(0, 2.0**-20), domain=math.pi)
    yield from _of("T = T", "tanh.approx", "f32", error=(2.0**-10, 0))
    yield from _of("T = T", "tanh|ex2", "approx", "f16|f16x2", error=(2.0**-9, 2.0**-23))
    yield from _of("T = T", "tanh.approx|ex2.approx.ftz", "bf16|bf16x2", error=(2.0**-6, 0))
    yield from _of("T = T", "rcp.approx.ftz|rsqrt.approx.ftz", "f64", error=(2.0**-19, 0))
    yield from _of("T = T", "rsqrt.approx", "f64", error=(2.0**-50, 0))


def _comparisons():
    yield from _of("pred = T T", "setp", ORDERED, INTEGERS)
    yield from _of("pred = T T", "setp", "eq|ne", BITS)
    yield from _of("pred = T T", "setp", "lo|ls|hi|hs", "u32")
    yield from _of("pred = T T", "setp", ANY_ORDER, "f16|bf16|f32|ftz.f32|f64")
    yield from _of("pred pred = T T", "setp", ANY_ORDER, "f16x2|bf16x2", body="NAME %d0|%d1, %a0, %a1;")
    yield from _of("pred pred = T T pred", "setp.lt", "and|or|xor", "s32|f32", body="NAME %d0|%d1, %a0, %a1, !%a2;")
    yield from _of("S = T T", "set", "lt", "u32|s32|f32", "s32|u64|f32|f64")
    yield from _of(
        "S = T T", "set", "gt|nan", "f16x2.f16x2|bf16x2.bf16x2|u32.f16x2|u32.bf16x2|f16.f16|u16.f16|u32.bf16"
    )
    yield from _of("T = T T pred", "selp", f"{BITS}|s32|f32|f64")
    yield from _of("S = S S T", "slct", "b32.s32|b64.f32|ftz.b32.f32")


def _conversions():
    integers, floats = f"u8|s8|{INTEGERS}", ("f16", "bf16", "f32", "f64")
    yield from _of("S = T", "cvt", integers, integers)
    yield from _of("S = T", "cvt.sat", "u8.s32|s8.s16|u16.s16|s16.u16|s32.u64|u32.s64|u64.s32|s64.u64")
    for name in spelled("cvt", "s8.s32|u8.u32|s16.s32|s32.s8|u32.u16"):
        yield Form(f"{name} in wide registers", ("b32",), ("b32",), f"{name} %d0, %a0;")
    yield from _of("S = T", "cvt", MODES, "f16|f32|f64", integers)
    yield from _of("S = T", "cvt", MODES, "bf16", INTEGERS)
    yield from _of("S = T", "cvt", WHOLE_MODES, integers, "f16|f32|f64")
    yield from _of("S = T", "cvt", WHOLE_MODES, INTEGERS, "bf16")
    yield from _of(
        "S = T",
        "cvt",
        WHOLE_MODES,
        "ftz.s32.f32|sat.s32.f32|ftz.f32.f32|" + "|".join(f"{each}.{each}" for each in floats),
    )
    yield from _of("S = T", "cvt", MODES, "f16.f32|bf16.f32|f16.f64|bf16.f64|f32.f64|f16.bf16|bf16.f16|ftz.f32.f64")
    yield from _of("S = T", "cvt", "f32.f16|f32.bf16|f64.f16|f64.bf16|f64.f32|ftz.f64.f32|sat.f32.f32|ftz.f32.f32")
    yield from _of("S = T", "cvt", "rn|rz", "relu|satfinite|relu.satfinite", "f16|bf16", "f32")
    yield from _of("S = T T", "cvt", "rn|rz", "|relu", "|satfinite", "f16x2|bf16x2", "f32")
    yield from _of("S = T", "cvt", "rna|rna.satfinite|rn|rz|rn.relu", "tf32.f32")
    yield from _of("S = T T", "cvt.rn.satfinite", "|relu", "e4m3x2|e5m2x2", "f32")
    yield from _of("S = T", "cvt.rn.satfinite", "|relu", "e4m3x2|e5m2x2", "f16x2")
    yield from _of("S = T", "cvt.rn", "|relu", "f16x2", "e4m3x2|e5m2x2")


def _atomics():
    """Each thread has a cell of its own. The second result is what that holds afterwards."""
    names = spelled("add|min|max", "u32|s32|u64") + spelled("min|max", "s64") + spelled("inc|dec", "u32")
    names += spelled("and|or|xor|exch|cas", "b32|b64") + [
        "cas.b16",
        "add.f32",
        "add.f64",
        *spelled("add.noftz", HALVES),
    ]
    for name in names:
        kind = name.rpartition(".")[2]
        bits, operands = "b32" if kind.endswith("x2") else f"b{kind[-2:]}", "%a1, %a2" if "cas" in name else "%a1"
        for space, cell in (("global", "%out"), ("shared", "%r0")):
            own = (
                ""
                if space == "global"
                else "{ .shared .align 8 .b8 cells[1024]; mov.u32 %r0, cells; mad.lo.u32 %r0, %t, 8, %r0; }"
            )
            body = f"{own} st.{space}.{bits} [{cell}], %a0; atom.{space}.{name} %d0, [{cell}], {operands};"
            yield Form(f"atom.{space}.{name}", (kind,) * 2, (kind,) * 3, f"{body} ld.{space}.{bits} %d1, [{cell}];")
    for name, kind in (("add.v2.f32", "f32"), ("add.noftz.v2.f16x2", "f16x2"), ("max.noftz.v2.bf16x2", "bf16x2")):
        body = f"st.global.v2.b32 [%out], {{%a0, %a2}}; red.global.{name} [%out], {{%a1, %a3}};"
        body += " ld.global.v2.b32 {%d0, %d1}, [%out]; st.global.b64 [%out], 0;"
        yield Form(f"red.global.{name}", (kind,) * 2, (kind,) * 4, body)
    for kind in ("s8", "u8", "s16", "u16", "s32"):
        yield Form(f"ld.global.{kind}", ("b64",), ("b64",), f"ld.global.{kind} %d0, [%in];")


def forms():
    return [
        each
        for group in (_integers, _bits, _floats, _approximate, _comparisons, _conversions, _atomics)
        for each in group()
    ]
