"""Reads layout attributes as any release from 3.0 prints them."""

from __future__ import annotations

import dataclasses
import json
import re
from typing import Any

from passlab.ir.parser import Aliases
from passlab.ir.scan import MAX_DEPTH, MalformedIr, split_fields
from passlab.layout.amd import Mfma, PaddedShared, RotatingShared, Wmma
from passlab.layout.encodings import Blocked, DotOperand, Encoding, Linear, Mma, NvmmaShared, Slice, SwizzledShared
from passlab.layout.linear import LayoutError
from passlab.layout.tensor_memory import TensorMemory, TensorMemoryScales
from passlab.layout.tiling import Vectors, blocks_from_split

_ATTRIBUTE = re.compile(r"#?(?:\w+\.)?(\w+)\s*<\s*(?:\[[\d:+, ]*\]\s*)?\{(.*)\}\s*(?:,[^{}]*)?>", re.S)
_OF_TENSOR_MEMORY = re.compile(r"#?(?:\w+\.)?(tensor_memory\w*_encoding)\s*<(.*)>", re.S)


def parse_encoding(text: str, module: str = "", element_bits: int = 16) -> Encoding:
    """`module` is IR that defines any aliases in `text`. Early releases leave kWidth to the element type."""
    try:
        full = Aliases(module).expand(text.strip())
        if full.count("<") > MAX_DEPTH:
            raise LayoutError(f"layouts nest deeper than {MAX_DEPTH}")
        return _parse(full, element_bits)
    except MalformedIr as error:
        raise LayoutError(f"cannot read the layout {text[:80]!r}: {error}") from None


class _Fields:
    def __init__(self, kind: str, text: str) -> None:
        self.kind, self.texts = kind, split_fields(text)

    def text(self, name: str) -> str:
        if not self.texts.get(name):
            raise LayoutError(f"a {self.kind} layout needs {name}; this one has {', '.join(self.texts) or 'nothing'}")
        return self.texts[name] or ""

    def get(self, name: str, depth: int = 0, default: Any = None) -> Any:
        """A number or a boolean; or lists of numbers, `depth` deep."""

        def check(value: Any, depth: int) -> Any:
            if depth and isinstance(value, list):
                return tuple(check(item, depth - 1) for item in value)
            if depth or not isinstance(value, int) or value < 0:
                raise ValueError
            return value

        if default is not None and name not in self.texts:
            return default
        text = self.text(name)
        try:
            return check(json.loads(text), depth)
        except ValueError:
            raise LayoutError(f"cannot read {name} = {text} in a {self.kind} layout") from None

    def cga(self) -> Vectors:
        if "CTAsPerCGA" in self.texts:
            return blocks_from_split(*(self.get(name, 1) for name in ("CTAsPerCGA", "CTASplitNum", "CTAOrder")))
        return self.get("CGALayout", 2, ())


def _parse(text: str, bits: int) -> Encoding:
    match = _ATTRIBUTE.fullmatch(text.strip()) or _OF_TENSOR_MEMORY.fullmatch(text.strip())
    if match is None:
        problem = (
            "is an alias that is not defined" if re.fullmatch(r"#\w+", text) else "is not a layout that passlab knows"
        )
        raise LayoutError(f"{text[:80]!r} {problem}")
    kind, fields = match[1], _Fields(match[1], match[2])
    get = fields.get
    if kind == "blocked":
        return Blocked(
            get("sizePerThread", 1), get("threadsPerWarp", 1), get("warpsPerCTA", 1), get("order", 1), fields.cga()
        )
    if kind == "nvidia_mma":
        return Mma(get("versionMajor"), get("warpsPerCTA", 1), get("instrShape", 1), fields.cga())
    if kind == "slice":
        return Slice(get("dim"), _parse(fields.text("parent"), bits))
    if kind == "dot_op":
        parent = _parse(fields.text("parent"), bits)
        return DotOperand(get("opIdx"), parent, get("kWidth", 0, 0) or max(32 // bits, 1) * isinstance(parent, Mma))
    if kind in ("linear", "generic_linear", "shared_linear"):
        names = ("offset", "block") if kind == "shared_linear" else ("register", "lane", "warp", "block")
        return Linear({name: get(name, 2, () if name == "block" else None) for name in names})
    if kind == "nvmma_shared":
        transposed, padded = (bool(get(name, 0, False)) for name in ("transposed", "fp4Padded"))
        return NvmmaShared(get("swizzlingByteWidth"), get("elementBitWidth"), transposed, padded, fields.cga())
    if kind == "shared" and get("hasLeadingOffset", 0, False):
        return NvmmaShared(
            16 * get("maxPhase"), 128 // max(get("vec"), 1), get("order", 1)[:1] == (0,), cga=fields.cga()
        )
    if kind in ("shared", "swizzled_shared"):
        return SwizzledShared(get("vec"), get("perPhase"), get("maxPhase"), get("order", 1), fields.cga())
    if kind.startswith("tensor_memory"):
        return _in_tensor_memory(fields, bits)
    return _amds(fields, text)


def _in_tensor_memory(fields: _Fields, bits: int) -> Encoding:
    get = fields.get
    splits = [get(name, 0, 1) for name in ("CTASplitM", "CTASplitN")]
    cga = fields.cga() or blocks_from_split(splits, splits, [0, 1])
    if fields.kind == "tensor_memory_scales_encoding":
        if "mnThenK" not in (fields.texts.get("blockRepOrder") or "mnThenK"):
            raise LayoutError("scales in tensor memory are supported only in their usual order")
        return TensorMemoryScales(cga)
    stride = get("colStride", 0, 0) or (max(32 // bits, 1) if get("unpacked") else 1)
    return TensorMemory(
        get("blockM"), get("blockN"), stride, bool(get("twoCTAs", 0, 0)), bool(get("fp4Padded", 0, 0)), cga
    )


def _amds(fields: _Fields, text: str) -> Encoding:
    kind, get = fields.kind, fields.get
    version = get("version", 0, 0) or get("versionMajor", 0, 1)
    transposed = bool(get("isTransposed", 0, 0) or get("isTranspose", 0, 0))
    if kind == "amd_mfma":
        bits = 64 if "f64" in (fields.texts.get("elementType") or "") else get("elementBitWidth", 0, 32)
        warps, tiles = get("warpsPerCTA", 1), get("tilesPerWarp", 1, ())
        return Mfma(version, warps, get("instrShape", 1), transposed, tiles, bits, fields.cga())
    if kind == "amd_wmma":
        if "ctaLayout" in fields.texts:
            bases = _Fields(kind, fields.text("ctaLayout").strip()[1:-1])
            spread = Wmma(version, bases.get("warp", 2, ()), register_bases=bases.get("register", 2, ()))
        else:
            spread = Wmma.with_warps(version, get("warpsPerCTA", 1), get("tilesPerWarp", 1, ()))
        instruction = get("instrShape", 1, (16, 16, 16))
        return dataclasses.replace(spread, transposed=transposed, instr_shape=instruction, cga=fields.cga())
    if kind == "amd_rotating_shared":
        return RotatingShared(get("vec"), get("perPhase"), get("maxPhase"), get("order", 1), fields.cga())
    if kind == "padded_shared":
        padding = tuple((int(each), int(more)) for each, more in re.findall(r"(\d+) *: *\+(\d+)", text))
        if "offset" in fields.texts:
            return PaddedShared(padding, {"offset": get("offset", 2), "block": get("block", 2, ())})
        return PaddedShared.in_order(padding, get("shape", 1), get("order", 1), fields.cga())
    raise LayoutError(f"{kind} layouts are not supported")
