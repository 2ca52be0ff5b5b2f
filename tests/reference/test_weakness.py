"""Which data is too weak to show a fault, and which is ordinary."""

from passlab.model.doubts import UniformInput, Weak, ZeroFactor

INPUTS = {
    "zeros": "torch.zeros(64)",
    "ones": "torch.ones(64)",
    "random": "torch.randn(64)",
    "nans": "torch.randn(64).where(torch.arange(64) > 0, torch.nan)",
    "order": "torch.randperm(64)",
}
# What a kernel stores, its inputs a and b, and what its output held before.
CASES = [
    ("tl.load(a + i) + 1", "zeros random random", UniformInput("a", zero=True)),
    ("tl.load(a + i) * i", "ones random random", UniformInput("a", zero=False)),
    ("tl.load(a + tl.load(b + i))", "ones order random", UniformInput("a", zero=False)),
    ("tl.exp(tl.load(out + i))", "random random zeros", UniformInput("out", zero=True)),
    ("tl.load(a) * 2", "zeros random random", UniformInput("a", zero=True)),
    ("times(tl.load(a + i), tl.load(b + i)) + i", "random zeros random", ZeroFactor("b")),
    ("tl.load(a + i) * tl.load(b) + i", "random zeros random", ZeroFactor("b")),
    ("tl.load(a + i) - tl.sum(tl.load(a + i))", "nans random random", Weak.ONLY_NAN),
    ("tl.load(out + i)", "random random random", Weak.NOTHING_CHANGES),
    ("3.0", "zeros zeros zeros", None),
    ("float('nan')", "zeros zeros zeros", None),
    ("tl.load(a) + i", "zeros zeros zeros", None),
    ("tl.load(out + i) + i", "zeros zeros zeros", None),
    ("tl.load(a + i) + 0.5 * tl.load(b + i)", "random zeros zeros", None),
    ("tl.load(a + i) * tl.load(b + i)", "random ones zeros", None),
    ("tl.load(out + i) * tl.load(a + i) + tl.load(b + i)", "random random zeros", None),
    ("tl.load(a + i) * 2", "nans zeros zeros", None),
]


def test_weak_and_ordinary_data(references_of):
    body = "@triton.jit\ndef times(x, y):\n    return x * y\n"
    for number, (value, inputs, _) in enumerate(CASES):
        arguments = ", ".join(f"{INPUTS[name]}.cuda()" for name in inputs.split())
        body += f"@triton.jit\ndef k{number}(a, b, out):\n    i = tl.arange(0, 64)\n    tl.store(out + i, {value})\n"
        body += f"k{number}[(1,)]({arguments})\n"
    found = references_of(body)
    assert [found[f"k{number}"][0].weakness for number in range(len(CASES))] == [case[-1] for case in CASES]
