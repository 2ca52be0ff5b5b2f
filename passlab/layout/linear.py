"""Linear layouts.

A layout answers "which element does this place hold?". The place has named coordinates, such as register, lane and
warp; the element has named coordinates too, dim0 and dim1. All sizes are powers of two, and the map is linear over
GF(2): L(a ^ b) = L(a) ^ L(b). So it is fixed by its value at each single input bit, its *bases*. With

    lane bases (0, 1) (0, 2) (1, 0)        register bases (2, 0)

lane 5 = 0b101 holds, in register 1, the element (0, 1) ^ (1, 0) ^ (2, 0) = (3, 1). The map runs from hardware to
tensor because several places may hold one element (a zero basis is a broadcast), but never one place two.

Inside, the output coordinates are packed into one integer, first dimension in the low bits, and a layout is a tuple of
such integers, one for each input bit. Reshaping is then free, and solving is elimination on machine words.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from passlab.layout.gf2 import Span, combine
from passlab.model.errors import PasslabError

Dims = tuple[tuple[str, int], ...]  # Names with their widths in bits.
Sizes = Mapping[str, int] | Iterable[tuple[str, int]]
Bases = Mapping[str, Sequence[Sequence[int]]] | Iterable[tuple[str, Sequence[Sequence[int]]]]


class LayoutError(PasslabError, ValueError):
    """Raised wherever Triton would abort. The message shows both sides."""


def log2(size: int, what: str = "a size") -> int:
    if not isinstance(size, int) or size < 1 or size & (size - 1) or size > 1 << 30:
        raise LayoutError(f"{what} must be a power of two up to 2**30, not {size!r}")
    return size.bit_length() - 1


def _dims(sizes: Sizes) -> Dims:
    pairs = list(sizes.items() if isinstance(sizes, Mapping) else sizes)
    if len(dict(pairs)) < len(pairs):
        raise LayoutError(f"a dimension is named twice in {[name for name, _ in pairs]}")
    return tuple((name, log2(size, f"the size of {name}")) for name, size in pairs)


def _shifts(dims: Dims) -> dict[str, tuple[int, int]]:
    """Where each dimension starts, and its width."""
    places, at = {}, 0
    for name, width in dims:
        places[name] = at, width
        at += width
    return places


def _repack(rows: Iterable[int], old: Dims, new: Dims, lift: Mapping[str, int] | None = None) -> tuple[int, ...]:
    """Moves each coordinate to its place in `new`, dropping those that have none, and shifting it up by `lift`."""
    if old == new and not lift:
        return tuple(rows)
    target = _shifts(new)
    moves = [
        (start, (1 << width) - 1, target[name][0] + (lift or {}).get(name, 0))
        for name, (start, width) in _shifts(old).items()
        if name in target
    ]
    return tuple(sum((row >> start & mask) << to for start, mask, to in moves) for row in rows)


def _show(dims: Dims) -> str:
    return "[" + ", ".join(f"{name} {1 << width}" for name, width in dims) + "]"


def _width(dims: Dims) -> int:
    return sum(width for _, width in dims)


def _merge(first: Dims, second: Dims) -> Dims:
    """Both sets of names in an order that respects both, with the widths of shared ones added."""
    a, b = dict(first), dict(second)
    left, right, names = list(a), list(b), []
    while left or right:
        if left and left[0] not in b:
            names.append(left.pop(0))
        elif right[0] not in a:
            names.append(right.pop(0))
        elif left[0] == right.pop(0):
            names.append(left.pop(0))
        else:
            raise LayoutError(f"cannot multiply layouts whose dimensions are ordered differently: {list(a)}, {list(b)}")
    return tuple((name, a.get(name, 0) + b.get(name, 0)) for name in names)


@dataclass(frozen=True, slots=True, repr=False)
class LinearLayout:
    """Build one with `from_bases`, the `_1d` constructors and `*`, or from an encoding's `to_linear`."""

    _ins: Dims = ()
    _outs: Dims = ()
    _rows: tuple[int, ...] = ()

    @classmethod
    def from_bases(
        cls,
        bases: Bases,
        out_dim_names: Sequence[str],
        out_dim_sizes: Sequence[int] | None = None,
        require_surjective: bool = True,
    ) -> LinearLayout:
        """Without sizes, each is the least power of two that holds the bases."""
        listed = list(bases.items() if isinstance(bases, Mapping) else bases)
        vectors = [vector for _, group in listed for vector in group]
        for vector in [*vectors, *([out_dim_sizes] if out_dim_sizes is not None else [])]:
            if len(vector) != len(out_dim_names) or any(not isinstance(each, int) or each < 0 for each in vector):
                raise LayoutError(f"{list(vector)} is not one whole number for each of {list(out_dim_names)}")
        tops = [max((vector[axis] for vector in vectors), default=0) for axis in range(len(out_dim_names))]
        sizes = [1 << top.bit_length() for top in tops] if out_dim_sizes is None else out_dim_sizes
        outs = _dims(zip(out_dim_names, sizes))
        if any(top >= size for top, size in zip(tops, sizes)):
            raise LayoutError(f"the bases reach {tops}, outside {_show(outs)}")
        starts = [start for start, _ in _shifts(outs).values()]
        rows = tuple(sum(value << start for value, start in zip(vector, starts)) for vector in vectors)
        layout = cls(_dims((name, 1 << len(group)) for name, group in listed), outs, rows)
        if require_surjective and not layout.is_surjective():
            raise LayoutError(f"the bases reach {1 << layout.rank} of the {1 << _width(outs)} points of {_show(outs)}")
        return layout

    @classmethod
    def strided_1d(cls, size: int, stride: int, in_dim: str, out_dim: str) -> LinearLayout:
        """L(x) = stride * x."""
        width, step = log2(size), log2(stride, "a stride")
        return cls(((in_dim, width),), ((out_dim, width + step),), tuple(stride << bit for bit in range(width)))

    @classmethod
    def identity_1d(cls, size: int, in_dim: str, out_dim: str) -> LinearLayout:
        """L(x) = x."""
        return cls.strided_1d(size, 1, in_dim, out_dim)

    @classmethod
    def zeros_1d(cls, size: int, in_dim: str, out_dim: str, out_dim_size: int = 1) -> LinearLayout:
        """L(x) = 0."""
        return cls(((in_dim, log2(size)),), ((out_dim, log2(out_dim_size)),), (0,) * log2(size))

    @property
    def in_dims(self) -> dict[str, int]:
        return {name: 1 << width for name, width in self._ins}

    @property
    def out_dims(self) -> dict[str, int]:
        return {name: 1 << width for name, width in self._outs}

    @property
    def bases(self) -> dict[str, list[tuple[int, ...]]]:
        return {name: [self._unpack(row) for row in self.flat_bases(name)] for name, _ in self._ins}

    def flat_bases(self, in_dim: str) -> list[int]:
        """The bases of an input with the outputs flattened, the first varying fastest. A missing input has none."""
        start, width = _shifts(self._ins).get(in_dim, (0, 0))
        return list(self._rows[start : start + width])

    def _unpack(self, row: int) -> tuple[int, ...]:
        return tuple(row >> start & (1 << width) - 1 for start, width in _shifts(self._outs).values())

    def __repr__(self) -> str:
        return f"LinearLayout.from_bases({self.bases}, {list(self.out_dims)}, {list(self.out_dims.values())})"

    @property
    def rank(self) -> int:
        return Span(self._rows).rank

    def is_injective(self) -> bool:
        return self.rank == len(self._rows)

    def is_surjective(self) -> bool:
        return self.rank == _width(self._outs)

    def is_invertible(self) -> bool:
        return self.is_injective() and self.is_surjective()

    def apply(self, point: Mapping[str, int]) -> dict[str, int]:
        """Inputs that are left out are zero."""
        places, packed = _shifts(self._ins), 0
        for name, value in point.items():
            if name not in places or not 0 <= value < 1 << places[name][1]:
                raise LayoutError(f"{name}={value} is not a point of {_show(self._ins)}")
            packed |= value << places[name][0]
        return dict(zip(self.out_dims, self._unpack(combine(self._rows, packed))))

    def __mul__(self, outer: LinearLayout) -> LinearLayout:
        """Repeats this layout as `outer` says. In a dimension that both have, this one takes the low bits."""
        ins, outs = _merge(self._ins, outer._ins), _merge(self._outs, outer._outs)
        low = LinearLayout(self._ins, outs, _repack(self._rows, self._outs, outs))
        high = LinearLayout(outer._ins, outs, _repack(outer._rows, outer._outs, outs, dict(self._outs)))
        return LinearLayout(
            ins, outs, tuple(row for name, _ in ins for part in (low, high) for row in part.flat_bases(name))
        )

    def compose(self, outer: LinearLayout) -> LinearLayout:
        """R(x) = outer(self(x))."""
        _check_fit("compose", "the first layout's outputs", self._outs, "the second's inputs", outer._ins)
        points = _repack(self._rows, self._outs, outer._ins)
        return LinearLayout(self._ins, outer._outs, tuple(combine(outer._rows, point) for point in points))

    def invert(self) -> LinearLayout:
        """R(self(x)) = x."""
        if not self.is_invertible():
            raise LayoutError(
                f"cannot invert {_show(self._ins)} -> {_show(self._outs)}: it reaches {1 << self.rank} points"
            )
        return self.pseudoinvert()

    def pseudoinvert(self) -> LinearLayout:
        """self(R(y)) = y. Of several places that hold y, R gives the first."""
        identity = tuple(1 << bit for bit in range(_width(self._outs)))
        return LinearLayout(self._outs, self._outs, identity).invert_and_compose(self)

    def invert_and_compose(self, outer: LinearLayout) -> LinearLayout:
        """outer(R(x)) = self(x): where `outer` keeps what this layout holds at x.

        For registers and a shared layout, R is the offset of each register. An input that both layouts treat alike
        maps to itself, so that data which is broadcast stays where it is.
        """
        if self._outs != outer._outs:
            _check_fit("invert_and_compose", "the first layout's outputs", self._outs, "the second's", outer._outs)
        rows = _repack(self._rows, self._outs, outer._outs)
        ours, theirs = _shifts(self._ins), _shifts(outer._ins)
        found: list[int | None] = [None] * len(rows)
        usable = list(outer._rows)
        for name, (start, width) in theirs.items():
            at, size = ours.get(name, (0, -1))
            if size == width and rows[at : at + width] == outer._rows[start : start + width]:
                found[at : at + width] = [1 << bit for bit in range(start, start + width)]
                usable[start : start + width] = [0] * width
        solve = Span(usable).solve
        solved = [solve(row) if known is None else known for known, row in zip(found, rows)]
        if None in solved:
            solve = Span(outer._rows).solve
            solved = [solve(row) if known is None else known for known, row in zip(solved, rows)]
        if None in solved:
            lost = dict(zip(self.out_dims, self._unpack(self._rows[solved.index(None)])))
            raise LayoutError(f"the first layout holds {lost}, and the second, {outer}, does not")
        return LinearLayout(self._ins, outer._ins, tuple(solved))  # type: ignore[arg-type]

    def reshape_ins(self, sizes: Sizes) -> LinearLayout:
        return LinearLayout(_reshaped("inputs", self._ins, _dims(sizes)), self._outs, self._rows)

    def reshape_outs(self, sizes: Sizes) -> LinearLayout:
        return LinearLayout(self._ins, _reshaped("outputs", self._outs, _dims(sizes)), self._rows)

    def flatten_ins(self) -> LinearLayout:
        return self.reshape_ins({name: 1 << _width(self._ins) for name, _ in self._ins[:1]})

    def flatten_outs(self) -> LinearLayout:
        return self.reshape_outs({name: 1 << _width(self._outs) for name, _ in self._outs[:1]})

    def transpose_ins(self, names: Sequence[str]) -> LinearLayout:
        ins = _ordered(self._ins, names)
        return LinearLayout(ins, self._outs, tuple(row for name in names for row in self.flat_bases(name)))

    def transpose_outs(self, names: Sequence[str]) -> LinearLayout:
        outs = _ordered(self._outs, names)
        return LinearLayout(self._ins, outs, _repack(self._rows, self._outs, outs))

    def sublayout(self, in_dims: Iterable[str], out_dims: Iterable[str]) -> LinearLayout:
        """Sets the other inputs to zero and forgets the other outputs."""
        ins, outs = _chosen(self._ins, in_dims), _chosen(self._outs, out_dims)
        return LinearLayout(
            ins, outs, _repack((row for name, _ in ins for row in self.flat_bases(name)), self._outs, outs)
        )

    def sublayout_is_zero(self, in_dims: Iterable[str], out_dims: Iterable[str]) -> bool:
        return not any(self.sublayout(in_dims, out_dims)._rows)

    def divide_left(self, divisor: LinearLayout) -> LinearLayout | None:
        """The C with divisor * C = self, if there is one."""
        return self._divided(divisor, left=True)

    def divide_right(self, divisor: LinearLayout) -> LinearLayout | None:
        """The C with C * divisor = self, if there is one."""
        return self._divided(divisor, left=False)

    def _divided(self, divisor: LinearLayout, left: bool) -> LinearLayout | None:
        ins, outs = (_less(whole, part) for whole, part in ((self._ins, divisor._ins), (self._outs, divisor._outs)))
        if ins is None or outs is None:
            return None
        taken = dict(divisor._outs) if left else {}
        kept = {
            name: group[len(group) - width :] if left else group[:width]
            for (name, width), group in zip(ins, self.bases.values())
        }
        bases = {
            name: [
                [value >> taken.get(out, 0) & (1 << width) - 1 for value, (out, width) in zip(each, outs)]
                for each in group
            ]
            for name, group in kept.items()
        }
        rest = LinearLayout.from_bases(bases, list(self.out_dims), [1 << width for _, width in outs], False)
        aligned = divisor.transpose_ins([name for name in self.in_dims if name in divisor.in_dims])
        aligned = aligned.transpose_outs([name for name in self.out_dims if name in divisor.out_dims])
        return rest if (aligned * rest if left else rest * aligned) == self else None

    def is_trivial_over(self, names: Iterable[str]) -> bool:
        """Whether it is the identity on these dimensions, and they neither affect nor depend on the others."""
        names = list(names)
        ins, outs = _shifts(self._ins), _shifts(self._outs)
        if any(name not in ins or name not in outs or ins[name][1] != outs[name][1] for name in names):
            return False
        identity = all(
            self.flat_bases(name) == [1 << outs[name][0] + bit for bit in range(ins[name][1])] for name in names
        )
        return identity and self.sublayout_is_zero((name for name in ins if name not in names), names)

    def quotient(self, names: Iterable[str]) -> LinearLayout | None:
        """Without these dimensions, if it is trivial over them."""
        names = list(names)
        if not self.is_trivial_over(names):
            return None
        return self.sublayout(set(self.in_dims) - set(names), set(self.out_dims) - set(names))


def _check_fit(verb: str, first: str, ours: Dims, second: str, theirs: Dims) -> None:
    room = dict(theirs)
    if dict(ours).keys() != room.keys() or any(width > room[name] for name, width in ours):
        raise LayoutError(f"cannot {verb}: {first} are {_show(ours)} and {second} are {_show(theirs)}")


def _reshaped(side: str, old: Dims, new: Dims) -> Dims:
    if _width(old) != _width(new):
        have, want = 1 << _width(old), 1 << _width(new)
        raise LayoutError(f"cannot reshape {side} {_show(old)}, {have} points, to {_show(new)}, {want} points")
    return new


def _ordered(dims: Dims, names: Sequence[str]) -> Dims:
    widths = dict(dims)
    if sorted(names) != sorted(widths):
        raise LayoutError(f"{list(names)} is not an order of {list(widths)}")
    return tuple((name, widths[name]) for name in names)


def _chosen(dims: Dims, names: Iterable[str]) -> Dims:
    wanted = set(names)
    if not wanted <= dict(dims).keys():
        raise LayoutError(f"{sorted(wanted)} are not all among {_show(dims)}")
    return tuple(dim for dim in dims if dim[0] in wanted)


def _less(whole: Dims, part: Dims) -> Dims | None:
    have, taken = dict(whole), dict(part)
    if any(width > have.get(name, -1) for name, width in part):
        return None
    return tuple((name, width - taken.get(name, 0)) for name, width in whole)
