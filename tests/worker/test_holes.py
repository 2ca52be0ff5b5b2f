"""What stays unwritten of a storage, against a flag for each of its elements."""

import random

import torch

from passlab.worker.capture import holes

SHAPE = (5, 6, 7)


def random_view(rng):
    order = rng.sample(range(3), 3)
    slices = tuple(slice(rng.randrange(side), rng.choice([None, side - 1]), rng.choice([1, 1, 2])) for side in SHAPE)
    slices = tuple(rng.choice([each, slice(None)]) for each in slices)
    return lambda tensor: tensor.view(SHAPE)[slices].permute(order)


def flags_of(edges, size):
    flags = torch.zeros(size, dtype=torch.bool)
    for start, end in zip(edges[::2], edges[1::2]):
        flags[start // 4 : end // 4] = True
    return flags


def test_holes_are_the_elements_that_no_view_wrote():
    rng, tensor = random.Random(0), torch.empty(210)
    for _ in range(100):
        edges, unwritten = (0, 840), torch.ones(210, dtype=torch.bool)
        for _ in range(4):
            write, read = random_view(rng), random_view(rng)
            if edges and write(tensor).numel():
                edges = holes.left_by(edges, write(tensor))
                write(unwritten).fill_(False)
                assert flags_of(edges, 210).equal(unwritten)
                assert holes.overlap(edges, read(tensor)) == read(unwritten).any()


def test_beyond_the_first_few_no_written_element_is_taken_for_a_hole():
    tensor = torch.empty(4000)
    edges = holes.left_by((0, 16000), tensor[::2])
    assert edges[:4] == (4, 8, 12, 16) and not flags_of(edges, 4000)[::2].any()
    assert holes.left_by(edges, tensor[1::2]) == ()
