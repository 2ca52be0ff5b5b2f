"""The programs that stand for a GPU's behaviour in other tests hold on a real one, and other inputs run there."""

import json
import subprocess
import sys

import pytest
from support import DATA, ROOT, passlab, repro, write

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("program", ["as_on_a_gpu.py", "two_devices_compiled.py"])
def test_what_exec_is_held_to_is_what_a_gpu_does(program):
    done = subprocess.run([sys.executable, DATA / "inputs" / program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_autocast_gives_the_types_that_it_gives_on_cuda():
    command = [sys.executable, DATA / "inputs" / "autocast_types.py"]
    assert json.loads(passlab("exec", "--", *command).out) == json.loads(subprocess.check_output(command))


def test_the_binaries_of_torch_compile_are_run():
    ran = repro(ROOT / "benchmarks" / "compiled_programs.py", "--", "rms_norm_training", run=True)
    assert {(row["ran"], row["verified"]) for row in ran.rows} == {(True, True)} and len(ran.rows) >= 3


def test_the_binaries_of_a_child_are_run(tmp_path):
    body = """
        import multiprocessing

        def work():
            launch(torch.randn(300, device="cuda"))

        if __name__ == "__main__":
            multiprocessing.get_context("spawn").Process(target=work).start()
    """
    ran = repro(write(tmp_path, body), run=True)
    assert [(row["ran"], row["verified"]) for row in ran.rows] == [(True, True)] and not ran.json["partial"]


def test_a_test_file_is_run(tmp_path):
    body = """
        def test_doubles():
            x = torch.randn(300, device="cuda")
            assert torch.equal(launch(x), 2 * x)
    """
    ran = repro(write(tmp_path, body, name="test_it.py"), run=True)
    assert (ran.status, [(row["ran"], row["verified"]) for row in ran.rows]) == (0, [(True, True)])
