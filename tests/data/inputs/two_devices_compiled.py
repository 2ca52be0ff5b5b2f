"""What torch's compilers make of devices. It passes on a GPU."""

import pytest
import torch


def with_a_table(x):
    table = torch.ones(3)
    y = x + (1 if table.is_cuda else 100) + torch.arange(4).to(x.device) + torch.tensor(2.0)
    return torch.asarray(y), (y * 2).cpu(), table


x = torch.zeros(4, device="cuda")
y, doubled, table = torch.compile(with_a_table)(x)
assert (y.is_cuda, doubled.is_cuda, table.is_cuda) == (True, False, False)
assert y.tolist() == [102, 103, 104, 105] and doubled.numpy().tolist() == [204, 206, 208, 210]
with pytest.raises(RuntimeError, match="device"):
    torch.compile(lambda x: x.sin() + torch.arange(4))(x)

for devices in (("cpu", "cuda"), ("cuda", "cpu")):
    torch.compiler.reset()
    by_place = torch.compile(lambda x: x + (1 if x.is_cuda else 1000))
    results = {device: by_place(torch.zeros(1, device=device)) for device in devices}
    assert [(each.device.type, each.item()) for each in map(results.get, ("cpu", "cuda"))] == [
        ("cpu", 1000),
        ("cuda", 1),
    ]


@torch.jit.script
def by_device(x):
    return x + (1 if x.is_cuda else 1000)


assert by_device(x).tolist() == [1] * 4
assert x[1:].data_ptr() - x.untyped_storage().data_ptr() == 4

halve = torch.library.custom_op("test::halve", lambda x: x / 2, mutates_args=(), schema="(Tensor x) -> Tensor")
halve.register_fake(torch.empty_like)
halve.register_autograd(lambda context, gradient: gradient / 2)
torch.library.opcheck(halve, (torch.ones(4, device="cuda", requires_grad=True),))
