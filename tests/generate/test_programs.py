import ast
import dataclasses
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from passlab.generate.dice import Dice
from passlab.generate.encodings import Layouts
from passlab.generate.novelty import ingredients
from passlab.generate.programs import generate
from passlab.generate.values import F16, I8
from passlab.model.cards import parse_arch
from passlab.model.codec import digest
from passlab.model.errors import PasslabError
from passlab.model.seed import BITS, GENERATOR, INDEX, KERNEL, LAYOUT, NEST, Seed
from passlab.model.target import SM_80, SM_90
from passlab.reduce.script import render

NEWEST = (3, 9)


def seeds(count, family=KERNEL, release=NEWEST, arch=SM_90):
    return [Seed(family, release, arch, (4, 8, 1, 4, 2)[n % 5], 3, (n,)) for n in range(count)]


def used(*args, **kwargs):
    programs = [generate(seed)[0] for seed in seeds(*args, **kwargs)]
    for program in programs:
        ast.parse(render(program))
    return set().union(*map(ingredients, programs))


def test_a_seed_keeps_its_program():
    programs = [render(generate(seed)[0]) for seed in (*seeds(150), *seeds(50, LAYOUT), *seeds(50, release=(3, 0)))]
    assert len(set(programs[:200])) == 200
    assert (GENERATOR, digest(programs)) == (1, "61c900ca2eda5ae0545ff2d5"), (
        "old seeds now give other programs: raise GENERATOR"
    )


def test_a_seed_of_a_nest_an_index_or_bits_keeps_its_program():
    programs = [render(generate(seed)[0]) for family in (NEST, INDEX, BITS) for seed in seeds(60, family)]
    assert (GENERATOR, digest(programs)) == (1, "f5cce9988631435433c288de"), "raise GENERATOR"


def test_every_kind_of_construct_is_generated():
    wanted = """dot dot_scaled mask where sum argmax cumsum associative_scan sort histogram for while if flatten
        noinline loop_unroll_factor reshape permute join split gather atomic_add atomic_cas make_tensor_descriptor
        warp_specialize num_ctas"""
    assert set(wanted.split()) <= used(800)
    assert {"convert_layout", "sum", "associative_scan", "allocate_shared_memory", "slice"} <= used(200, LAYOUT)
    assert {"dot", "for", "while", "if", "flatten", "loop_unroll_factor", "atomic_add"} <= used(100, NEST)


def test_a_program_uses_only_what_its_release_and_gpu_have():
    found = used(400, release=(3, 0), arch=SM_80)
    assert "make_block_ptr" in found
    found |= used(100, NEST, release=(3, 0), arch=SM_80)
    assert not found & {"gather", "flatten", "make_tensor_descriptor", "warp_specialize", "num_ctas", "dot_scaled"}


def test_a_child_starts_as_its_parent_does():
    changed = 0
    for seed in seeds(40):
        parent, draws = generate(seed)
        child, _ = generate(dataclasses.replace(seed, streams=(*seed.streams, 7), starts=(0, draws - 8)))
        assert next(iter(child.arguments)) == next(iter(parent.arguments))
        changed += child != parent
    assert changed > 10


@given(st.lists(st.integers(0, 1 << 40), min_size=1, max_size=4), st.sampled_from(["", "0a1b"]))
def test_seeds_are_read_as_they_are_written(streams, original):
    starts = tuple(range(0, 9 * len(streams), 9))
    seed = Seed("mutant" if original else KERNEL, (3, 10), SM_90, 16, 0, tuple(streams), starts, original)
    assert Seed.parse(str(seed)) == seed


@pytest.mark.parametrize("text", ["", "42", "g1:kernel:3.9:sm_90:w3:s3:5f", "g1:mutant:3.9:sm_90:w4:s3:5f"])
def test_what_is_no_seed_is_refused(text):
    with pytest.raises(PasslabError, match="is not the seed"):
        Seed.parse(text)


@given(
    st.integers(0, 1 << 30),
    st.lists(st.sampled_from([1, 2, 8, 16]), min_size=1, max_size=3),
    st.sampled_from([1, 4, 8]),
    st.sampled_from(["sm_90", "gfx942"]).map(parse_arch),
)
def test_random_layouts_fit_the_block_and_hold_every_element(stream, shape, warps, arch):
    layouts, shape = Layouts(Dice([stream]), warps, arch), tuple(shape)
    held = layouts.distributed(shape, F16.bits).to_linear(shape)
    assert (held.in_dims["lane"], held.in_dims["warp"]) == (arch.warp_size, warps) and held.is_surjective()
    stored = layouts.shared(shape, I8.bits, linear=math.prod(shape) > 1).to_linear(shape)
    assert stored.in_dims["offset"] == math.prod(shape) and stored.is_surjective()
