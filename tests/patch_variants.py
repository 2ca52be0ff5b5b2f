"""For each patch that is a precaution, kernels on both sides of its bug. Each has small whole numbers as data."""

import itertools
import textwrap

HEAD = """\
import torch
import triton
import triton.language as tl


def numbers(dtype=torch.float32, most=3):
    return (torch.arange(1 << 15) * 7919 % 9973 % most + 1).to(dtype).cuda()
"""


def kernel(body, dtype="torch.float32", options="", most=3, out=None):
    return textwrap.dedent(body).strip(), dtype, out or dtype, options, most


def loop_reductions():
    updates = (
        "total + part",
        "tl.maximum(total, part)",
        "part - total",
        "total * 0.5 + part",
        "tl.abs(part)",
        "r + part",
    )
    endings = ("", "tl.store(y + r, total * 2)")
    for fold, update, peek, ending in itertools.product(("sum", "max"), updates, (False, True), endings):
        yield kernel(f"""
            r = tl.arange(0, 16)
            total = tl.full((16,), 1.0, tl.float32)
            for t in range(n):
                {"tl.store(y + 16 + t * 16 + r, total)" * peek}
                part = tl.{fold}(tl.load(x + t * 1024 + r[:, None] * 64 + tl.arange(0, 64)[None, :]), 1)
                total = {update}
            tl.store(out + r, total)
            {ending}
        """)
    for header in ("if t > 0:", "for _ in range(n):"):
        yield kernel(f"""
            r = tl.arange(0, 16)
            total = tl.zeros((16,), tl.float32)
            for t in range(n):
                part = tl.sum(tl.load(x + t * 4096 + r[:, None] * 256 + tl.arange(0, 256)[None, :]), 1)
                {header}
                    total += part
            tl.store(out + r, total)
        """)


def flattened_loops():
    news = ("0", "n", "row", "early", "inner", "a + 1", "b", "n + 1")
    starts = {"inner loop": "row", "prologue": "a", "epilogue": "0"}
    for first, second, read in itertools.product(news, ("b", "a", "inner + b"), starts):
        yield kernel(
            f"""
            a, b = n + 5, n + 7
            for row in tl.range(n, flatten=True):
                early, inner = row * 3, {starts[read]}
                for column in range(n + 1):
                    inner += tl.load(x + early + column) {"+ a" * (read == "inner loop")}
                tl.store(out + row, inner + b {"+ a" * (read == "epilogue")})
                a, b = {first}, {second}
            tl.store(y, a + b)
            """,
            "torch.int32",
        )


def atomics():
    shapes = (
        "if n > 1:\n    value = ATOMIC",
        "for _ in range(n):\n    value = ATOMIC",
        "if n > 1:\n    value = ATOMIC + 1",
        "if n > 1:\n    value = tl.reshape(tl.reshape(ATOMIC, (2, SIZE // 2)), (SIZE,))",
        "if n > 1:\n    value = tl.where(i < SIZE // 2, ATOMIC, value)",
    )
    ops = [
        ("add", "float32"),
        ("add", "float16"),
        ("add", "int32"),
        ("xchg", "int64"),
        ("max", "int32"),
        ("cas", "int32"),
    ]
    for shape, (op, dtype), size in itertools.product(shapes, ops, (128, 512)):
        atomic = f"tl.atomic_{op}(y + i, {'tl.full((SIZE,), 1, tl.int32), ' * (op == 'cas')}value)"
        body = f"i = tl.arange(0, SIZE)\nvalue = tl.load(x + i) + 1\n{shape}\ntl.store(out + i, value)"
        yield kernel(body.replace("ATOMIC", atomic).replace("SIZE", str(size)), f"torch.{dtype}")


def broadcast_products():
    forms = itertools.product(("float32", "float16"), (0, 1, 2), ((16, 16), (32, 16), (8, 16)))
    for dtype, axis, (rows, depth) in (*forms, *(("float32", 1, (16, depth)) for depth in (4, 1, 8))):
        yield kernel(
            f"""
            r, d, c = tl.arange(0, {rows}), tl.arange(0, {depth}), tl.arange(0, 16)
            a, b = tl.load(x + r[:, None] * {depth} + d[None, :]), tl.load(y + d[:, None] * 16 + c[None, :])
            total = tl.sum(a[:, :, None] * b[None, :, :], {axis})
            tl.store(out + tl.arange(0, total.shape[0])[:, None] * 32 + tl.arange(0, total.shape[1])[None, :], total)
            """,
            f"torch.{dtype}",
        )


def fp8_casts():
    kinds = {"float8_e5m2": "float8e5", "float8_e4m3fn": "float8e4nv", "float16": "float16"}
    for (old, _), (new, name) in itertools.permutations(kinds.items(), 2):
        body = f"i = tl.arange(0, 512)\ntl.store(out + i, tl.load(x + i).to(tl.{name}))"
        yield kernel(body, f"torch.{old}", most=400, out=f"torch.{new}")


def gathers():
    for levels, rows, columns, warps in itertools.product((4, 64), (4, 32, 256), (2, 32), (1, 4)):
        yield kernel(
            f"""
            c = tl.arange(0, {columns})[None, :]
            where = tl.arange(0, {rows})[:, None] * {columns} + c
            book = tl.load(x + tl.arange(0, {levels})[:, None] * {columns} + c)
            tl.store(out + where, tl.gather(book, tl.load(y + where).to(tl.int32), 0))
            """,
            options=f", num_warps={warps}",
        )


FAMILIES = {
    "loop-reduction": loop_reductions,
    "flattened-loop": flattened_loops,
    "atomic-result": atomics,
    "broadcast-product": broadcast_products,
    "fp8-cast": fp8_casts,
    "gather-layout": gathers,
}


def script(names=None):
    """With all kernels, or those of these names. Each is named for its family and its place there."""
    parts = [HEAD]
    for patch, family in FAMILIES.items():
        for number, (body, dtype, out, options, largest) in enumerate(family()):
            name = f"{patch.replace('-', '_')}_{number}"
            if names is not None and name not in names:
                continue
            parts.append(f"@triton.jit\ndef {name}(x, y, out, n):\n{textwrap.indent(body, '    ')}\n")
            parts.append(f"{name}[(1,)](numbers({dtype}, {largest}), numbers({dtype}), numbers({out}), 3{options})\n")
    return "\n\n".join(parts)
