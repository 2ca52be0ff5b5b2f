"""Programs for torch.compile, each checked against eager torch. Name some, or all are run.

benchmarks/inductor_agreement.py runs it on a GPU and under passlab.
"""

import sys
import traceback

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import nn

PROGRAMS = {}


def program(function):
    PROGRAMS[function.__name__] = function


def rand(*shape, dtype=torch.float32, grad=False):
    return torch.randn(*shape, device="cuda", dtype=dtype, requires_grad=grad)


def compare(function, *inputs, tolerance=1e-3, **options):
    """With the gradients of whatever has one."""
    leaves = [*inputs, *(function.parameters() if isinstance(function, nn.Module) else ())]
    leaves = [each for each in leaves if getattr(each, "requires_grad", False)]
    results = []
    for run in (torch.compile(function, **options), function):
        out = run(*inputs)
        weights = torch.linspace(0, 1, out.numel(), device="cuda").view(out.shape)
        results.append((out, torch.autograd.grad((out * weights).sum(), leaves) if out.requires_grad else ()))
    torch.testing.assert_close(*results, atol=tolerance, rtol=tolerance)


@program
def softmax():
    compare(lambda x: (x * 2).softmax(-1), rand(64, 256))


@program
def mlp_inference():
    model = nn.Sequential(nn.LayerNorm(128), nn.Linear(128, 256), nn.GELU(), nn.Linear(256, 64), nn.Softmax(-1))
    with torch.no_grad():
        compare(model.to("cuda", torch.bfloat16), rand(32, 128, dtype=torch.bfloat16), tolerance=0.03)


@program
def mlp_training():
    model = nn.Sequential(nn.LayerNorm(128), nn.Linear(128, 256), nn.GELU(), nn.Linear(256, 64), nn.Softmax(-1))
    compare(model.cuda(), rand(32, 128, grad=True))


@program
def half_layer_norm_training():
    compare(nn.LayerNorm(256).cuda().half(), rand(16, 256, dtype=torch.float16, grad=True), tolerance=0.05)


@program
def rms_norm_training():
    compare(nn.RMSNorm(256).cuda(), rand(16, 256, grad=True))


@program
def embedding_and_loss():
    def loss(table, head, tokens):
        return F.cross_entropy(F.embedding(tokens, table) @ head, tokens.roll(1))

    compare(loss, rand(100, 32, grad=True), rand(32, 100, grad=True), torch.arange(48, device="cuda") % 40)


@program
def rotary():
    def rotate(x):
        angle = torch.arange(x.shape[1], device=x.device)[:, None] * torch.linspace(0, 1, 16, device="cuda")
        low, high = x[..., :16], x[..., 16:]
        return torch.cat([low * angle.cos() - high * angle.sin(), high * angle.cos() + low * angle.sin()], -1)

    compare(rotate, rand(2, 24, 32, grad=True))


@program
def autocast():
    layer = nn.Linear(64, 64).cuda()

    def block(x):
        with torch.autocast("cuda", torch.bfloat16):
            return layer(x).relu().softmax(-1)

    compare(block, rand(16, 64, grad=True), tolerance=0.03)


@program
def autocast_around():
    with torch.autocast("cuda", torch.bfloat16):
        compare(nn.Sequential(nn.Linear(64, 10), nn.ReLU()).cuda(), rand(32, 64), tolerance=0.03)


@program
def dynamic_shapes():
    compiled = torch.compile(lambda x: (x - x.mean(0)).relu().sum(1))
    for rows in (8, 24, 40):
        x = rand(rows, 48)
        torch.testing.assert_close(compiled(x), (x - x.mean(0)).relu().sum(1), atol=1e-3, rtol=1e-3)


@program
def graph_break():
    def steps(x, scale):
        assert x.is_cuda
        y = x.sin() * scale
        torch._dynamo.graph_break()
        return (y + torch.ones(y.shape, device="cuda")).cumsum(-1)

    compare(steps, rand(4, 128, grad=True), 1.5)


@program
def scalar_on_the_host():
    compare(lambda x, scale: (x * scale).tanh(), rand(512, grad=True), torch.tensor(0.5))


@program
def to_and_from_the_host():
    x = torch.randn(256)
    out = torch.compile(lambda x: (x.cuda().exp() + 1).cpu())(x)
    torch.testing.assert_close(torch.from_numpy(out.numpy()), x.exp() + 1)


@program
def constants():
    compare(lambda x: x * torch.tensor([1.0, 2.0, 3.0] * 4, device="cuda") + torch.tensor(2.0), rand(8, 12))


@program
def dropout():
    x = rand(4096, grad=True)
    out = torch.compile(lambda x: F.dropout(x.exp(), 0.25))(x)
    out.sum().backward()
    assert 0.2 < (out == 0).float().mean() < 0.3
    torch.testing.assert_close(x.grad, out)


@program
def convolution():
    model = nn.Sequential(nn.Conv2d(4, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2))
    compare(model.cuda(), rand(2, 4, 10, 10, grad=True), tolerance=0.05)


@program
def attention():
    def attend(q, k, v):
        return F.scaled_dot_product_attention(q * 0.5, k, v, is_causal=True).sigmoid()

    compare(attend, *(rand(1, 2, 64, 32, dtype=torch.float16, grad=True) for _ in range(3)), tolerance=0.03)


@program
def flex_attention():
    from torch.nn.attention.flex_attention import flex_attention

    q, k, v = (rand(1, 1, 128, 32, dtype=torch.float16, grad=True) for _ in range(3))
    out = torch.compile(flex_attention)(q, k, v, lambda score, batch, head, row, column: score * 0.5)
    expected = F.scaled_dot_product_attention(q * 0.5, k, v)
    results = [(each, torch.autograd.grad(each.sum(), (q, k, v))) for each in (out, expected)]
    torch.testing.assert_close(*results, atol=0.03, rtol=0.03)


@program
def max_autotune():
    a, b = rand(32, 32, dtype=torch.float16), rand(32, 32, dtype=torch.float16)
    options = {"max_autotune": True, "max_autotune_gemm_backends": "TRITON"}
    compare(lambda a, b: (a @ b).relu(), a, b, tolerance=0.03, options=options)


@program
def reduce_overhead():
    compare(lambda x: x.sigmoid() * x, rand(300, grad=True), mode="reduce-overhead")


@program
def optimiser():
    weights = [rand(200, grad=True), rand(8, 8, grad=True)]
    before = [each.detach().clone() for each in weights]
    for each in weights:
        each.grad = torch.ones_like(each)
    torch.compile(torch.optim.Adam(weights, lr=0.5).step)()
    torch.testing.assert_close([each.detach() + 0.5 for each in weights], before, atol=1e-4, rtol=0)


@triton.jit
def double(x, y):
    at = tl.program_id(0) * 128 + tl.arange(0, 128)
    tl.store(y + at, 2 * tl.load(x + at))


@program
def own_kernel():
    def around(x):
        y = torch.empty_like(x)
        double[(2,)](x.cos(), y)
        return y + 1

    compare(around, rand(256))


if __name__ == "__main__":
    failed = False
    for name in sys.argv[1:] or PROGRAMS:
        torch.manual_seed(0)
        torch._dynamo.reset()
        try:
            PROGRAMS[name]()
        except Exception:
            traceback.print_exc()
            print(f"{name}: fails", flush=True)
            failed = True
        else:
            print(f"{name}: right", flush=True)
    sys.exit(failed)
