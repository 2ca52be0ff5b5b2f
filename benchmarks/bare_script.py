"""Compiles the launch of a generated script with Triton alone, as a fuzzer without passlab would: SCRIPT ARCH."""

import re
import sys
import types
from pathlib import Path

import triton
from triton.backends.compiler import GPUTarget

path, arch = Path(sys.argv[1]), int(sys.argv[2].removeprefix("sm_"))
driver = types.SimpleNamespace(
    get_current_device=lambda: 0,
    get_current_stream=lambda device: 0,
    get_current_target=lambda: GPUTarget("cuda", arch, 32),
)
triton.runtime.driver.set_active(driver)

text = re.sub(r"(['\"])cuda\1", "'cpu'", path.read_text())
text = re.sub(r"^kernel\[(.*?)\]\((.*)\)$", r"kernel.warmup(\2, grid=\1)", text, flags=re.M)
assert "warmup" in text
exec(compile(text, str(path), "exec"), {"__name__": "generated"})
