"""A case as a kernel in the TTGIR of one release. Each program loads its tensors, applies the op, and stores."""

from __future__ import annotations

import math

from passlab.generate.lowerings.cases import ELEMENTS, POINTER, Shape, Tile, layouts_of, result_of, transposed
from passlab.layout import Blocked, DotOperand, Encoding, Mma, Slice
from passlab.layout.linear import log2
from passlab.layout.spelling import Version, attribute, dialect
from passlab.model.proof import Combine, LayoutCase, LayoutOp

COPIES_AGREE = "each thread that holds an element has the right value"


def kernel_text(case: LayoutCase, release: Version, checks_copies: bool = False) -> str:
    """Only one of the threads that hold an element stores it. With `checks_copies` all assert that it is `expected`."""
    kernel, result = _Kernel(case, release), result_of(case)
    source = Tile(case.shape, case.element, kernel.layouts["source"])
    value = kernel.from_element(kernel.apply(kernel.load("x", source), source, result), result)
    stored = _in_memory(result)
    kernel.write(f"tt.store {kernel.pointers('out', stored)}, {value} : {kernel.type(_pointers_to(stored))}")
    if checks_copies:
        kernel.assert_equal(value, kernel.load("expected", stored), stored)
    return kernel.module()


def _in_memory(tile: Tile) -> Tile:
    return tile._replace(element=ELEMENTS[tile.element].in_memory)


def _pointers_to(tile: Tile) -> Tile:
    return tile._replace(element=f"!tt.ptr<{tile.element}>")


class _Kernel:
    def __init__(self, case: LayoutCase, release: Version) -> None:
        self.case, self.release, self.layouts = case, release, layouts_of(case)
        self.gpu, self.nvidia = dialect(release), "ttng" if release >= (3, 3) else "triton_nvidia_gpu"
        self.aliases = {attribute(each, release): f"#{role}" for role, each in reversed(self.layouts.items())}
        self.arguments: list[str] = []
        self.lines = ["%program = tt.get_program_id x : i32"]
        self._offsets: dict[str, str] = {}

    def module(self) -> str:
        case, gpu = self.case, self.gpu
        numbers = {"num-ctas": case.ctas, "num-warps": case.warps, "threads-per-warp": 32}
        attributes = [f'"{gpu}.{name}" = {value} : i32' for name, value in numbers.items()]
        attributes.append(f'{gpu}.target = "cuda:{case.arch.capability}"')
        return "\n".join(
            [
                *(f"{alias} = {text}" for text, alias in reversed(self.aliases.items())),
                f"module attributes {{{', '.join(attributes)}}} {{",
                f"  tt.func public @{case.op.value}({', '.join(self.arguments)}) {{",
                *(f"    {line}" for line in (*self.lines, "tt.return")),
                "  }",
                "}\n",
            ]
        )

    def write(self, line: str) -> None:
        self.lines.append(line)

    def let(self, op: str) -> str:
        self.write(f"%{len(self.lines)} = {op}")
        return f"%{len(self.lines) - 1}"

    def spell(self, layout: Encoding) -> str:
        text = attribute(layout, self.release)
        if isinstance(layout, Slice) and text not in self.aliases:
            return f"#{self.gpu}.slice<{{dim = {layout.dim}, parent = {self.spell(layout.parent)}}}>"
        return self.aliases.setdefault(text, f"#layout{len(self.aliases)}")

    def type(self, tile: Tile) -> str:
        if tile.layout is None:
            return tile.element
        return f"tensor<{'x'.join(map(str, tile.shape))}x{tile.element}, {self.spell(tile.layout)}>"

    def shared_type(self, tile: Tile) -> str:
        space = f", #{self.gpu}.shared_memory" if self.release >= (3, 2) else ""
        contents = self.type(tile).removeprefix("tensor<")[:-1] + space + ", mutable" * self.case.stores_apart
        return f"!{'ttg' if self.release >= (3, 3) else 'tt'}.memdesc<{contents}>"

    def cast(self, op: str, value: str, old: Tile, new: Tile, details: str = "") -> str:
        return self.let(f"{op} {value}{details and f' {{{details}}}'} : {self.type(old)} -> {self.type(new)}")

    def constant(self, number: int, tile: Tile) -> str:
        text = f"{number}.0" if ELEMENTS[tile.element].is_float else str(number)
        return self.let(f"arith.constant {f'dense<{text}>' if tile.shape else text} : {self.type(tile)}")

    # Global memory, where each tensor lies in row-major order, one program's after another's.

    def offsets(self, shape: Shape, layout: Encoding) -> str:
        """Each sum has only the axes that it varies along, or its own lowering would have repeats to take out."""
        whole = Tile(shape, "i32", layout)
        if (key := self.type(whole)) not in self._offsets:
            total, covered = self._offsets_along(0, whole)
            for axis in range(1, len(shape)):
                wider = whole._replace(shape=(*shape[: axis + 1], *covered.shape[axis + 1 :]))
                terms = (total, covered), self._offsets_along(axis, whole)
                a, b = (each if old == wider else self.cast("tt.broadcast", each, old, wider) for each, old in terms)
                total, covered = self.let(f"arith.addi {a}, {b} : {self.type(wider)}"), wider
            self._offsets[key] = total
        return self._offsets[key]

    def _offsets_along(self, axis: int, whole: Tile) -> tuple[str, Tile]:
        side, others = whole.shape[axis], [each for each in range(len(whole.shape)) if each != axis]
        tiles = [whole._replace(shape=tuple(side if each == axis else 1 for each in range(len(whole.shape))))]
        for other in reversed(others):
            shape, _, layout = tiles[0]
            assert layout
            tiles.insert(0, Tile(shape[:other] + shape[other + 1 :], "i32", Slice(other, layout)))
        value = self.let(f"tt.make_range {{end = {side} : i32, start = 0 : i32}} : {self.type(tiles[0])}")
        for other, old, new in zip(others, tiles, tiles[1:]):
            value = self.cast("tt.expand_dims", value, old, new, f"axis = {other} : i32")
        if (stride := math.prod(whole.shape[axis + 1 :])) > 1:
            value = self.let(f"arith.muli {value}, {self.constant(stride, tiles[-1])} : {self.type(tiles[-1])}")
        return value, tiles[-1]

    def pointers(self, name: str, tile: Tile) -> str:
        pointers = _pointers_to(tile)
        scalar = Tile((), pointers.element, None)
        self.arguments.append(f"%{name}: {scalar.element} {{tt.divisibility = 16 : i32}}")
        start = self.let(f"arith.muli %program, {self.constant(math.prod(tile.shape), Tile((), 'i32', None))} : i32")
        first = self.let(f"tt.addptr %{name}, {start} : {scalar.element}, i32")
        if tile.layout is None:
            return first
        offsets, bases = self.offsets(tile.shape, tile.layout), self.cast("tt.splat", first, scalar, pointers)
        types = f"{self.type(pointers)}, {self.type(tile._replace(element='i32'))}"
        return self.let(f"tt.addptr {bases}, {offsets} : {types}")

    def load(self, name: str, tile: Tile) -> str:
        stored = _in_memory(tile)
        value = self.let(f"tt.load {self.pointers(name, stored)} : {self.type(_pointers_to(stored))}")
        if tile.element == "i1":
            return self.let(f"arith.trunci {value} : {self.type(stored)} to {self.type(tile)}")
        return self.cast("tt.int_to_ptr", value, stored, tile) if tile.element == POINTER else value

    def from_element(self, value: str, tile: Tile) -> str:
        if tile.element == "i1":
            return self.let(f"arith.extui {value} : {self.type(tile)} to {self.type(_in_memory(tile))}")
        return self.cast("tt.ptr_to_int", value, tile, _in_memory(tile)) if tile.element == POINTER else value

    def assert_equal(self, value: str, expected: str, tile: Tile) -> None:
        bits = tile._replace(element=f"i{ELEMENTS[tile.element].bits}")
        if bits != tile:
            value, expected = (self.cast("tt.bitcast", each, tile, bits) for each in (value, expected))
        same = self.let(f"arith.cmpi eq, {value}, {expected} : {self.type(bits)}")
        condition, place = tile._replace(element="i1"), ', "", "", 0' * (self.release < (3, 2))
        if tile.layout is None and self.release < (3, 2):  # Those assert only tensors.
            everywhere = Blocked([1], [32], [self.case.warps], [0], ((0,),) * log2(self.case.ctas))
            scalar, condition = condition, Tile((1,), "i1", everywhere)
            same = self.cast("tt.splat", same, scalar, condition)
        self.write(f'tt.assert {same}, "{COPIES_AGREE}"{place} : {self.type(condition)}')

    # The op.

    def apply(self, value: str, source: Tile, result: Tile) -> str:
        case = self.case
        if case.op is LayoutOp.DOT:
            return self.multiply(value, source, result)
        if "shared" in self.layouts:
            return self.through_shared(value, source, result)
        if case.op is LayoutOp.TRANS:
            return self.cast("tt.trans", value, source, result, self.order)
        if case.op is LayoutOp.RESHAPE:
            return self.cast("tt.reshape", value, source, result, "allow_reorder = false" * (self.release < (3, 2)))
        if case.op is LayoutOp.GATHER:
            indices = result._replace(element="i32")
            types = f"({self.type(source)}, {self.type(indices)}) -> {self.type(result)}"
            return self.let(
                f"tt.gather {value}[{self.load('indices', indices)}] {{axis = {case.axis} : i32}} : {types}"
            )
        if case.combine:
            return self.fold(value, source, result)
        return self.cast(f"{self.gpu}.convert_layout", value, source, result)

    @property
    def order(self) -> str:
        return f"order = array<i32: {', '.join(map(str, self.case.order))}>"

    def to_shared(self, value: str, source: Tile, shared: Tile) -> str:
        old, new = self.type(source), self.shared_type(shared)
        if not self.case.stores_apart:
            return self.let(f"{self.gpu}.local_alloc {value} : ({old}) -> {new}")
        memory = self.let(f"{self.gpu}.local_alloc : () -> {new}")
        self.write(f"{self.gpu}.local_store {value}, {memory} : {old} -> {new}")
        return memory

    def from_shared(self, memory: str, shared: Tile, result: Tile) -> str:
        return self.let(f"{self.gpu}.local_load {memory} : {self.shared_type(shared)} -> {self.type(result)}")

    def through_shared(self, value: str, source: Tile, result: Tile) -> str:
        layout = self.layouts["shared"]
        shared = source._replace(layout=layout)
        memory = self.to_shared(value, source, shared)
        if self.case.op is LayoutOp.TRANS:
            view = result._replace(layout=transposed(layout, source.shape, self.case.order))
            op = "ttg.memdesc_trans" if self.release >= (3, 3) else "tt.trans"
            memory = self.let(
                f"{op} {memory} {{{self.order}}} : {self.shared_type(shared)} -> {self.shared_type(view)}"
            )
            shared = view
        return self.from_shared(memory, shared, result)

    def fold(self, value: str, source: Tile, result: Tile) -> str:
        case, element = self.case, source.element
        is_float = ELEMENTS[element].is_float
        if case.combine is Combine.LATEST:
            body = [
                f"%zero = arith.constant 0 : {element}",
                f"%is_zero = arith.cmpi eq, %b, %zero : {element}",
                f"%c = arith.select %is_zero, %a, %b : {element}",
            ]
        else:
            ops = {Combine.SUM: ("addi", "addf"), Combine.MAX: ("maxsi", "maxnumf"), Combine.XOR: ("xori",)}
            assert case.combine
            body = [f"%c = arith.{ops[case.combine][is_float]} %a, %b : {element}"]
        reverse = f", reverse = {str(case.reverse).lower()}" if case.op is LayoutOp.SCAN else ""
        folded = self.let(f'"tt.{case.op.value}"({value}) <{{axis = {case.axis} : i32{reverse}}}> ({{')
        self.write(f"^bb0(%a: {element}, %b: {element}):")
        self.lines += [f"  {line}" for line in (*body, f"tt.{case.op.value}.return %c : {element}")]
        self.write(f"}}) : ({self.type(source)}) -> {self.type(result)}")
        return folded

    def multiply(self, left: str, source: Tile, result: Tile) -> str:
        right = Tile(self.case.second_shape, source.element, self.layouts["right"])
        is_wgmma = isinstance(result.layout, Mma) and result.layout.version == 3
        a, a_type = self.operand(0, left, source, self.layouts.get("shared"), is_wgmma)
        b, b_type = self.operand(1, self.load("y", right), right, self.layouts.get("right_shared"), is_wgmma)
        operands, types = f"{a}, {b}, {self.constant(0, result)}", f"{a_type} * {b_type} -> {self.type(result)}"
        if is_wgmma:
            self.write(f"{self.nvidia}.fence_async_shared {{bCluster = false}}")
        sums = [f"maxNumImpreciseAcc = {1 << 30} : i32"] * (source.element == "f8E5M2")
        if is_wgmma and self.release >= (3, 2):
            details = ", ".join(["inputPrecision = 0 : i32", *sums])  # That is tf32.
            return self.let(f"{self.nvidia}.warp_group_dot {operands} {{{details}}} : {types}")
        tf32 = ", inputPrecision = tf32" * isinstance(result.layout, Mma)
        return self.let(f"tt.dot {operands}{tf32}{''.join(f' {{{each}}}' for each in sums)} : {types}")

    def operand(self, side: int, value: str, source: Tile, shared: Encoding | None, is_wgmma: bool) -> tuple[str, str]:
        """With its type. `wgmma` reads shared memory by itself."""
        operand = source._replace(layout=DotOperand(side, self.layouts["result"], self.case.k_width))
        if shared is None:
            return self.cast(f"{self.gpu}.convert_layout", value, source, operand), self.type(operand)
        stored = source._replace(layout=shared)
        memory = self.to_shared(value, source, stored)
        if is_wgmma:
            return memory, self.shared_type(stored)
        return self.from_shared(memory, stored, operand), self.type(operand)
