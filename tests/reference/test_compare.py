from fractions import Fraction

import numpy as np
import pytest

from passlab.model.difference import Mismatch
from passlab.model.launch import Tensor
from passlab.model.problems import PassChangesResult
from passlab.reference.compare import compare
from passlab.reference.numbers import rounded
from passlab.reference.traits import Traits, read_traits
from passlab.report.wording.problems import problem_words

pytestmark = pytest.mark.quick


def differ(found, expected, coarsest="f32", input_size=0.0):
    tensor = Tensor(expected.dtype.name, expected.shape, tuple(s // expected.itemsize for s in expected.strides), 0, 0)
    return compare(
        found.tobytes(),
        expected.tobytes(),
        tensor,
        Traits(coarsest, False, False).tolerance,
        bool(coarsest),
        input_size,
    )


def test_tolerance_follows_the_coarsest_type():
    expected = np.linspace(-1, 1, 64, dtype=np.float32).reshape(8, 8)
    assert differ(expected * 1.00001, expected) is None
    assert differ(expected * 1.002, expected).count > 0
    assert differ(expected * 1.002, expected, "bf16") is None


def test_the_first_wrong_element_is_named_and_nans_are_compared():
    expected = np.ones((4, 8), np.float32)
    expected[0, 0] = np.nan
    found = expected.copy()
    assert differ(found, expected) is None
    found[2, 5] = np.nan
    words = problem_words(PassChangesResult(Mismatch("out", differ(found, expected))))
    assert words.endswith("in out, 1 of 32 elements differ; [2, 5] is nan, not 1")


def test_a_few_integers_prove_nothing_where_floats_made_them():
    expected = np.zeros(1000, np.int32)
    found = np.eye(1, 1000, dtype=np.int32)[0]
    assert differ(found, expected, None).decisive and not differ(found, expected).decisive


def test_large_inputs_may_have_cancelled():
    expected = np.linspace(1, 2, 64, dtype=np.float32)
    assert differ(expected + 0.01, expected).decisive and differ(expected + 1, expected, input_size=1000).decisive
    assert not differ(expected + 0.01, expected, input_size=1000).decisive


def test_an_outlier_does_not_excuse_the_other_elements():
    expected = np.linspace(1, 2, 64, dtype=np.float32)
    expected[0] = 1e9
    found = expected + np.eye(1, 64, 9, np.float32)[0]
    assert differ(found, expected).index == (9,) and not differ(found, expected).decisive


@pytest.mark.parametrize(("element", "bits"), [("f64", 53), ("f32", 24), ("bf16", 8)])
@pytest.mark.parametrize("kind", [np.int32, np.int64, np.uint64])
def test_an_integer_is_rounded_once(element, bits, kind):
    def nearest(number):
        unit = 2 ** max(abs(number).bit_length() - bits, 0)
        return round(Fraction(number, unit)) * unit

    limits = np.iinfo(kind)
    ties = [2**top + odd * 2 ** (top - bits) for top in range(bits, 64) for odd in (1, 3)]
    numbers = [sign * (tie + step) for tie in ties for step in (-1, 0, 1) for sign in (1, -1)]
    numbers = [each for each in (*numbers, limits.min, limits.max) if limits.min <= each <= limits.max]
    assert [int(each) for each in rounded(np.array(numbers, kind), element)] == list(map(nearest, numbers))


def test_a_double_is_rounded_once():
    assert rounded(np.array([1 + 2**-8 + 2**-40, 1 + 2**-8]), "bf16").tolist() == [1 + 2**-7, 1]


@pytest.mark.parametrize(
    ("line", "coarsest"),
    [
        ("%buf16 = arith.addf %a, %b : tensor<4xf32>", "f32"),
        ("%0 = tt.dot %a, %b, %c, inputPrecision = tf32 : tensor<16x16xf32> * tensor<16x16xf32>", "tf32"),
        ("%0 = tt.dot %a, %b, %c, inputPrecision = tf32 : tensor<16x16xi8> * tensor<16x16xi8>", None),
        ("%0 = arith.truncf %a : tensor<4xf32> to tensor<4xbf16>", "bf16"),
    ],
)
def test_coarsest_type(line, coarsest):
    assert read_traits(line).coarsest == coarsest
