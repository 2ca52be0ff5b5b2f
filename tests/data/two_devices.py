"""Uses of tensors on two devices. The kernel's TAG, and the output, list those that were not treated as expected."""

import json

import numpy
import torch
import triton
import triton.language as tl

REFUSED = [
    "gpu+host",
    "host*gpu",
    "gpu.clone().add_(host)",
    "gpu==host",
    "gpu@host",
    "torch.cat([gpu,host])",
    "torch.where(host>0,gpu,gpu)",
    "torch.allclose(gpu,host)",
    "torch.equal(gpu*2,host)",
    "torch.testing.assert_close(gpu,host)",
    "gpu.numpy()",
    "numpy.asarray(gpu)",
    "host[index]",
    "gpu.gather(0,index.cpu())",
    "torch.nn.Linear(4,4)(gpu)",
    "torch.nn.Linear(4,4).cuda()(host)",
    "host.cuda()-host",
    "torch.empty_like(gpu)+torch.empty_like(host)",
    "torch.from_numpy(numpy.ones(4))+gpu",
    "gpu[index]+torch.arange(4)",
]
ALLOWED = [
    "gpu+host[0]",
    "gpu+host.sum()",
    "gpu.clone().copy_(host)",
    "host.clone().copy_(gpu).numpy()",
    "gpu[index.cpu()]",
    "gpu.cpu()+host",
    "gpu.numpy(force=True)",
    "gpu.tolist()",
    "host.to(gpu)+gpu",
    "gpu.to(host)+host",
    "host.type_as(gpu)+gpu",
    "gpu.new_ones(4)+gpu",
    "torch.ones_like(host,device='cuda')+gpu",
    "torch.ones_like(gpu,device='cpu')+host",
    "gpu.new_tensor([1.0]*4)+gpu",
    "torch.nn.Linear(4,4).cuda()(gpu)",
    "torch.nn.Linear(4,4).to('cuda').cpu()(host)",
    "gradient(host)+host",
    "gradient(gpu)+gpu",
    "torch.testing.assert_close(gpu,host,check_device=False)",
    "torch.as_tensor(host,device='cuda')+gpu",
    "torch.tensor(gpu.tolist())+host",
    "host.expand_as(gpu)+host",
    "gpu.view_as(host)+gpu",
]


@triton.jit
def touch(x, TAG: tl.constexpr):
    tl.store(x, 1.0)


def gradient(tensor):
    leaf = tensor.clone().requires_grad_()
    (leaf.cuda() * 2).sum().backward()
    return leaf.grad


def is_refused(use):
    host, gpu, index = torch.ones(4), torch.ones(4, device="cuda"), torch.arange(4, device="cuda")
    try:
        eval(use, {**globals(), "numpy": numpy, "host": host, "gpu": gpu, "index": index})
    except (RuntimeError, TypeError, AssertionError):
        return True
    return False


surprises = json.dumps([use for use in REFUSED + ALLOWED if is_refused(use) != (use in REFUSED)])
touch[(1,)](torch.ones(1, device="cuda"), surprises)
print(surprises)
