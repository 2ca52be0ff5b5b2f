import os
import shutil
import subprocess
import threading
import time

import pytest

from passlab.model.errors import Cancelled, PasslabError
from passlab.toolchain.lab import GpuSearch, Lab


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
@pytest.mark.parametrize(
    ("code", "words"), [(803, "the driver is of another version"), (100, "no CUDA-capable device is detected")]
)
def test_a_driver_that_does_not_start_is_not_taken_for_no_gpu(code, words, tmp_path, monkeypatch):
    source = f"""
        int cuInit(int flags) {{ return {code}; }}
        int cuGetErrorString(int code, const char **text) {{ *text = "{words}"; return 0; }}
    """
    build = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(build, input=source, text=True, check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path), prepend=os.pathsep)
    with Lab() as lab:
        assert lab.ask_driver() == GpuSearch(device=None, trouble=None if code == 100 else words)


@pytest.mark.quick
def test_the_error_of_a_nested_map_is_not_hidden_by_the_work_that_it_cancels():
    begun, failed = threading.Barrier(3), threading.Event()

    def inner(item):
        begun.wait()
        if item == "fails":
            failed.set()
            raise PasslabError("the cause")
        time.sleep(0.3)  # Holds the cause back until the cancellation has reached the outer map.

    def outer(item):
        if item == "nested":
            return lab.map(inner, ["fails", "lingers"], width=2)
        begun.wait()
        failed.wait()
        raise Cancelled

    with Lab() as lab, pytest.raises(PasslabError, match="the cause"):
        lab.map(outer, ["cancelled", "nested"], width=2)
