"""Each operation's defining equation."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from passlab.layout import LayoutError, LinearLayout

pytestmark = pytest.mark.quick


@st.composite
def layouts(draw, ins=("a", "b"), outs=None, onto=False):
    outs = outs or {name: 1 << draw(st.integers(0, 3)) for name in ("x", "y")}
    vector = st.tuples(*(st.integers(0, size - 1) for size in outs.values()))
    bases = {name: draw(st.lists(vector, max_size=3)) for name in ins}
    for axis, size in enumerate(outs.values() if onto else ()):
        for bit in range(size.bit_length() - 1):
            bases[draw(st.sampled_from(ins))].append([(1 << bit) * (each == axis) for each in range(len(outs))])
    return LinearLayout.from_bases(bases, list(outs), list(outs.values()), require_surjective=False)


def points(layout):
    every = itertools.product(*map(range, layout.in_dims.values()))
    return [dict(zip(layout.in_dims, point)) for point in itertools.islice(every, 0, 4096, 3)]


@given(layouts(), st.data())
def test_linearity(layout, data):
    p, q = (data.draw(st.sampled_from(points(layout))) for _ in range(2))
    expected = {name: layout.apply(p)[name] ^ layout.apply(q)[name] for name in layout.out_dims}
    assert layout.apply({name: p[name] ^ q[name] for name in p}) == expected


@given(layouts(), st.data())
def test_compose(inner, data):
    outer = data.draw(layouts(ins=("x", "y"), outs=inner.out_dims, onto=True))
    if all(outer.in_dims[name] >= size for name, size in inner.out_dims.items()):
        assert all(inner.compose(outer).apply(p) == outer.apply(inner.apply(p)) for p in points(inner))
    else:
        with pytest.raises(LayoutError, match="cannot compose"):
            inner.compose(outer)


@given(layouts(), st.data())
def test_invert_and_compose(first, data):
    second = data.draw(layouts(ins=("b", "c"), outs=first.out_dims, onto=True))
    assert first.invert_and_compose(second).compose(second) == first


@given(layouts(onto=True))
def test_inverses(layout):
    assert all(layout.apply(layout.pseudoinvert().apply(y)) == y for y in points(layout.pseudoinvert()))
    if layout.is_injective():
        assert layout.invert().invert() == layout
    else:
        with pytest.raises(LayoutError, match="cannot invert"):
            layout.invert()


@given(layouts(), layouts(), layouts())
def test_products_associate_and_divide(a, b, c):
    assert (a * b) * c == a * (b * c) and a * LinearLayout() == a
    assert (a * b).divide_left(a) == b and (a * b).divide_right(b) == a


@given(layouts())
def test_reshapes_and_transposes(layout):
    flat, width = layout.flatten_outs(), layout.out_dims["x"]
    assert all(flat.apply(p)["x"] == layout.apply(p)["x"] + width * layout.apply(p)["y"] for p in points(layout))
    assert flat.reshape_outs(layout.out_dims) == layout == layout.flatten_ins().reshape_ins(layout.in_dims)
    turned = layout.transpose_ins(["b", "a"]).transpose_outs(["y", "x"])
    assert all(turned.apply(p) == layout.apply(p) for p in points(layout))
    part = layout.sublayout(["b"], ["y"])
    assert all(part.apply(p)["y"] == layout.apply(p)["y"] for p in points(part))


@given(layouts())
def test_quotient_undoes_an_identity_factor(layout):
    assert (layout * LinearLayout.identity_1d(4, "w", "w")).quotient(["w"]) == layout
    assert (layout * LinearLayout.zeros_1d(4, "w", "w", 4)).quotient(["w"]) is None


def test_no_division_where_bases_mix():
    swizzled = LinearLayout.from_bases({"a": [[1], [3]]}, ["x"])
    assert swizzled.divide_left(LinearLayout.identity_1d(2, "a", "x")) is None


@pytest.mark.parametrize(
    ("mistake", "both_sides"),
    [
        (lambda unit: unit.reshape_outs({"x": 2}), "8 points, to .* 2 points"),
        (lambda unit: unit.apply({"a": 8}), "a=8 .*a 8"),
        (lambda unit: unit.transpose_ins(["b"]), "'b'.*'a'"),
        (lambda unit: unit.invert_and_compose(LinearLayout.identity_1d(4, "b", "x")), "x 8.*x 4"),
        (lambda unit: LinearLayout.identity_1d(6, "a", "x"), "power of two.* 6"),
        (lambda unit: LinearLayout.from_bases({"a": [[2]]}, ["x"]), "2 of the 4"),
    ],
)
def test_errors_where_triton_aborts(mistake, both_sides):
    with pytest.raises(LayoutError, match=both_sides):
        mistake(LinearLayout.identity_1d(8, "a", "x"))
