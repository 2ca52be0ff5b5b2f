import numpy as np
import pytest

from passlab.model.difference import Mismatch
from passlab.model.launch import Tensor
from passlab.model.problems import PassChangesResult
from passlab.reference.compare import compare
from passlab.reference.traits import Traits, read_traits
from passlab.report.wording.problems import problem_words

pytestmark = pytest.mark.quick


def differ(found, expected, coarsest="f32"):
    tensor = Tensor(expected.dtype.name, expected.shape, tuple(s // expected.itemsize for s in expected.strides), 0, 0)
    return compare(
        found.tobytes(), expected.tobytes(), tensor, Traits(coarsest, False, False).tolerance, bool(coarsest)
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
