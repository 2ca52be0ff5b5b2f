"""Prints the types that CUDA's autocast gives. With no GPU, real or pretended, torch's own is run on fake tensors."""

import contextlib
import itertools
import json

import torch
import torch.nn.functional as F
from torch._subclasses import FakeTensorMode

STEPS = """
    x@x F.linear(x,x) x.mv(v) x.addmm(x,x) x.addr(v,v) torch.einsum("ij,jk",x,x) torch.linalg.multi_dot([x,x,x])
    torch.linalg.vecdot(x,x) F.conv1d(x.view(1,4,4),x.view(4,4,1)) F.prelu(x,v) F.bilinear(x,x,x.view(1,4,4))
    F.softmax(x,1) x.log_softmax(1) F.softplus(x) F.layer_norm(x,[4]) F.rms_norm(x,[4]) F.group_norm(x,2) F.normalize(x)
    x.norm() torch.linalg.norm(x) F.cosine_similarity(x,x) torch.cdist(x,x) F.mse_loss(x,x) x.sum(1) x.mean(1) x.prod(1)
    x.sum(dtype=x.dtype) x.cumsum(1) x.logsumexp(1) x.exp() x.log() x**2 2**x x.rsqrt() x.sqrt() 1/x x*x x.amax(1)
    F.gelu(x) F.silu(x) x.sigmoid() x.tanh() v.dot(v) v.dot(v.float()) x.addcmul(x,x) x.atan2(x.float())
    torch.tensordot(x,x) torch.cat([x,x]) F.pad(x.view(1,4,4),(1,1),"reflect") F.avg_pool3d(x.view(1,1,4,4),1)
    F.interpolate(x.view(1,4,4),8) x.double().exp() x.long().sum() host@host host.half().exp()
"""
types = {}
with contextlib.nullcontext() if torch.cuda.is_available() else FakeTensorMode():
    torch.set_autocast_enabled("cuda", True)
    for lower, is_narrow in itertools.product((torch.float16, torch.bfloat16), (True, False)):
        torch.set_autocast_dtype("cuda", lower)
        x = torch.ones(4, 4, device="cuda", dtype=lower if is_narrow else torch.float32)
        names = {"torch": torch, "F": F, "x": x, "v": x.select(0, 0), "host": torch.ones(4, 4)}
        with torch.autocast("cpu", enabled=False):
            types |= {f"{step} of {x.dtype} under {lower}": str(eval(step, names).dtype) for step in STEPS.split()}
print(json.dumps(types))
