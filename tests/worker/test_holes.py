"""What capture takes for unwritten, against the elements that change when memory really holds rubbish."""

import contextlib
import random

import pytest
import torch

from passlab.worker.capture import marks
from passlab.worker.capture.checks import Checks
from passlab.worker.capture.large_tensors import SkipLargeOps

SIDE = 6
DATA = torch.arange(1.0, SIDE * SIDE + 1).view(SIDE, SIDE)


def following(max_elements=1 << 20):
    return SkipLargeOps(Checks(lambda origin: True), max_elements, contextlib.nullcontext)


def random_step(dice):
    part = tuple(slice(dice.randrange(SIDE - 1), None, dice.choice([1, 2])) for _ in range(2))
    rows, mask = torch.tensor(dice.sample(range(SIDE), 3)), dice.randrange(36) < DATA

    def writing(write):
        return lambda x: (write(x), x)[1]

    return dice.choice(
        [
            writing(lambda x: x[part].copy_(DATA[part])),
            writing(lambda x: x.t()[part].fill_(2)),
            writing(lambda x: x.__setitem__(rows, DATA[:3])),
            writing(lambda x: x.__setitem__(mask, 1.0)),
            writing(lambda x: x.__setitem__(rows, x[:3].clone())),
            writing(lambda x: torch.add(DATA[part], 1, out=x[part])),
            writing(lambda x: x[part].mul_(0)),
            writing(lambda x: x.index_add_(0, rows, DATA[:3])),
            writing(lambda x: torch._foreach_add_([x], 1)),
            lambda x: x.t().contiguous(),
            lambda x: x.tril(),
            lambda x: x.double().float(),
            lambda x: torch.where(mask, x, DATA),
            lambda x: x.cumsum(1),
            lambda x: x.sum(0) + DATA,
            lambda x: torch.addmm(x, DATA, DATA, beta=0),
        ]
    )


def unwritten(tensor):
    return torch.tensor([unwritten(each).tolist() for each in tensor] if tensor.dim() else marks.has_a_hole(tensor))


def test_the_holes_are_the_elements_that_rubbish_reaches():
    dice, mixed = random.Random(0), 0
    for _ in range(60):
        with following():
            followed = torch.empty(SIDE, SIDE)
        rubbish = torch.full((SIDE, SIDE), torch.nan)
        for step in [random_step(dice) for _ in range(5)]:
            with following():
                followed = step(followed)
            rubbish = step(rubbish)
            assert unwritten(followed).equal(rubbish.isnan())
            mixed += 0 < rubbish.isnan().sum() < SIDE * SIDE
    assert mixed > 50


@pytest.mark.parametrize(
    "step, flags",
    [
        (lambda x: x.int() // 16, [0, 0, 1, 1]),
        (lambda x: x > 0, [0, 0, 1, 1]),
        (lambda x: DATA[0][x], [1, 1, 1, 1]),
        (lambda x: x.new_ones(3), [0, 0, 0]),
        (lambda x: x.resize_(6), [0, 0, 1, 1, 1, 1]),
        (lambda x: x.new_ones(1).resize_(3), [0, 1, 1]),
        (lambda x: x.new_ones(0).resize_(2), [1, 1]),
        (lambda x: x.random_(5), [0, 0, 0, 0]),
    ],
)
def test_integers_carry_their_holes_too(step, flags):
    with following():
        x = torch.empty(4, dtype=torch.int64)
        x[:2] = 1
        result = step(x)
    assert unwritten(result).tolist() == flags


def test_no_filling_is_tried_where_it_would_crash_or_hang():
    image = DATA[None, None]
    with following():
        indices = torch.empty(1, 1, 3, 3, dtype=torch.int64)
        pooling = [2, 2], [2, 2], [0, 0], [1, 1], False
        gradient = torch.ops.aten.max_pool2d_with_indices_backward(torch.ones(1, 1, 3, 3), image, *pooling, indices)
        polynomial = torch.special.legendre_polynomial_p(DATA / 100, torch.empty(()))
    assert unwritten(gradient).all() and unwritten(polynomial).all()


def test_a_large_tensor_is_followed_only_while_all_of_it_is_unwritten():
    with following(max_elements=8):
        x = torch.empty(100)
        assert marks.has_a_hole(x[:4] + 1)
        x[0] = 1
        assert not marks.has_a_hole(x)
