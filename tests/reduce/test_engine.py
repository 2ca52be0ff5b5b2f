import pytest
from hypothesis import given
from hypothesis import strategies as st

from passlab.reduce.engine import Search, chunks

pytestmark = pytest.mark.quick


def drop(case):
    return [lambda run=run: case[: run.start] + case[run.stop :] for run in chunks(len(case))]


@given(st.sets(st.integers(0, 40), min_size=1, max_size=4), st.integers(1, 5))
def test_it_finds_exactly_what_the_test_needs(needed, width):
    def test(cases):
        return [case if needed <= set(case) else None for case in cases]

    search = Search(tuple(range(41)), len, lambda case: case, test, width)
    assert search.run([drop]) == tuple(sorted(needed)) and search.minimal


def test_a_deadline_keeps_the_start_and_claims_nothing():
    search = Search((1, 2, 3), len, lambda case: case, list, deadline=0)
    assert search.run([drop]) == (1, 2, 3) and not search.minimal
