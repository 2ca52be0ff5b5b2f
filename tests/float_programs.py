"""Generated float programs, and right executions of them that share no code with the evaluator.

A program is a tree of ops on 16 x 16 tiles. `execute` makes each choice that an op's definition leaves open at random.
"""

import ml_dtypes
import numpy as np

F32, F64 = np.float32, np.float64
SOURCE = {
    "add": "({} + {})",
    "subtract": "({} - {})",
    "multiply": "({} * {})",
    "multiply_add": "({} * {} + {})",
    "half_multiply_add": "({}.to(tl.float16) * {}.to(tl.float16) + {}.to(tl.float16)).to(tl.float32)",
    "divide": "({} / {})",
    "exp": "tl.exp(-tl.abs({}))",
    "log": "tl.log(tl.abs({}))",
    "sqrt": "tl.sqrt(tl.abs({}))",
    "sin": "tl.sin({})",
    "floor": "tl.floor({})",
    "maximum": "tl.maximum({}, {})",
    "choose": "tl.where({} > {}, {}, 0.5)",
    "half": "{}.to(tl.float16).to(tl.float32)",
    "brain": "{}.to(tl.bfloat16).to(tl.float32)",
    "row_sum": "tl.broadcast_to(tl.sum({}, 1)[:, None], (16, 16))",
    "running_sum": "tl.cumsum({}, 1)",
    "ieee": "tl.dot({}, {}, input_precision='ieee')",
    "tf32": "tl.dot({}, {}, input_precision='tf32')",
    "bf16x3": "tl.dot({}, {}, input_precision='bf16x3')",
}


def program(dice, depth):
    if depth == 0 or (depth < 3 and dice.random() < 0.25):
        return str(dice.choice(list("abc")))
    name = str(dice.choice(list(SOURCE)))
    return (name, *(program(dice, depth - 1) for _ in range(SOURCE[name].count("{}"))))


def source(tree):
    return tree if isinstance(tree, str) else SOURCE[tree[0]].format(*map(source, tree[1:]))


def tile(dice):
    """Ordinary data, or data that cancels, has an outlier row, spans many magnitudes, is whole or is constant."""
    normal = dice.normal(size=(16, 16))
    kinds = [
        normal,
        normal + 1000,
        normal * np.where(np.arange(16) == 3, 1e5, 1)[:, None],
        normal * 2.0 ** dice.integers(-30, 30, (16, 16)),
        np.rint(normal * 3),
        np.full((16, 16), 0.1),
    ]
    return kinds[dice.choice(6, p=[0.5, 0.1, 0.1, 0.1, 0.1, 0.1])].astype(F32)


def execute(tree, inputs, dice):
    if isinstance(tree, str):
        return inputs[tree]
    name, operands = tree[0], [execute(each, inputs, dice) for each in tree[1:]]
    x, y, z = [*operands, None, None][:3]

    def roughly(exact):
        """Within two units in the last place."""
        return (exact * (1 + dice.uniform(-1, 1, exact.shape) * 2.0**-23)).astype(F32)

    def multiply_add(kind):
        a, b, c = (each.astype(kind) for each in operands)
        return (a * b + c if dice.random() < 0.5 else (a.astype(F64) * b + c).astype(kind)).astype(F32)

    def in_any_order(terms):
        return np.cumsum(terms[..., dice.permutation(terms.shape[-1])], -1, dtype=F32)[..., -1]

    def dot(*pairs):
        products = [a.astype(F64)[:, None, :] * b.T[None, :, :] for a, b in pairs]
        return in_any_order(np.concatenate(products, -1).astype(F32))

    def tf32(values):
        added, mask = [(0, 0x1FFF), (0x1000, 0x1FFF), (0, 0)][dice.integers(3)]  # Cut, rounded or kept whole.
        return np.where(np.isnan(values), values, ((values.view(np.int32) + added) & ~mask).view(F32))

    def brain(values):
        return values.astype(ml_dtypes.bfloat16).astype(F32)

    return {
        "add": lambda: x + y,
        "subtract": lambda: x - y,
        "multiply": lambda: x * y,
        "multiply_add": lambda: multiply_add(F32),
        "half_multiply_add": lambda: multiply_add(np.float16),
        "divide": lambda: roughly(x.astype(F64) / y),
        "exp": lambda: roughly(np.exp2((-np.abs(x) * F32(np.log2(np.e))).astype(F64))),
        "log": lambda: roughly(np.log(np.abs(x).astype(F64))),
        "sqrt": lambda: roughly(np.sqrt(np.abs(x).astype(F64))),
        "sin": lambda: roughly(np.sin(x.astype(F64))),
        "floor": lambda: np.floor(np.where(np.abs(x) < 2.0**-126, 0, x)),
        "maximum": lambda: np.fmax(x, y),
        "choose": lambda: np.where(x > y, z, F32(0.5)),
        "half": lambda: x.astype(np.float16).astype(F32),
        "brain": lambda: brain(x),
        "row_sum": lambda: np.repeat(in_any_order(x)[:, None], 16, 1),
        "running_sum": lambda: np.stack([in_any_order(x[:, : end + 1]) for end in range(16)], 1),
        "ieee": lambda: dot((x, y)),
        "tf32": lambda: dot((tf32(x), tf32(y))),
        "bf16x3": lambda: dot((brain(x), brain(y)), (brain(x - brain(x)), brain(y)), (brain(x), brain(y - brain(y)))),
    }[name]()
