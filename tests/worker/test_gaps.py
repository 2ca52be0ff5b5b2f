"""Launches that capture misses, or may miss."""

from support import OLD, assert_refused, repro, write

GAPS = {
    "a thread stopped": "threading.Thread(target=lambda: 1 / 0).start()",
    "daemon thread": "threading.Thread(target=lambda: time.sleep(60), daemon=True).start()",
    "without passlab's PYTHONPATH": "subprocess.run([sys.executable, '-I', '-c', 'pass'])",
    "the process that the script starts": "subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(60)'])",
    "exit handler": "__import__('atexit').register(lambda: launch(x))",
    "pretended time": "launch(x, int(triton.testing.do_bench(lambda: None)))",
}
START = "import multiprocessing, os, subprocess, sys, threading, time\nx = torch.randn(4, device='cuda')\nlaunch(x)\n"


def test_each_gap_is_named(tmp_path):
    ran = repro(write(tmp_path, START + "\n".join(GAPS.values())), "--verify")
    assert (ran.status, ran.json["partial"], ran.rows[0]["verified"]) == (0, True, True)
    assert [sum(words in note for note in ran.json["notes"]) for words in GAPS] == [1] * len(GAPS)


def test_what_only_looks_like_a_gap(tmp_path):
    body = """
threading.Thread(target=lambda: (time.sleep(0.3), launch(x, 1))).start()
child = multiprocessing.get_context("fork").Process(target=print); child.start(); child.join()
subprocess.run(["true"])
subprocess.run([sys.executable, "-c", "pass"])
with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.EFFICIENT_ATTENTION):
    torch.nn.functional.scaled_dot_product_attention(*[torch.randn(1, 1, 4, 8, device="cuda")] * 3)
idle = torch.compile(lambda x: x + 1)
launch(x, x.numel() + int(x.isnan().sum()))
start, end = torch.cuda.Event(), torch.cuda.Event()
print(start.elapsed_time(end))
triton.runtime.driver.active.utils.set_printf_fifo_size(1 << 20)
"""
    ran = repro(write(tmp_path, START + body), "--strict")
    assert (ran.json["notes"], len(ran.rows), ran.status) == ([], 3, 0)


def test_a_script_that_dies_costs_its_own_rows_and_one_that_hangs_keeps_them(tmp_path):
    body = """
major = torch.cuda.get_device_capability()[0]
if major == 9:
    os.abort()
while major == 7:
    time.sleep(1)
"""
    ran = repro(write(tmp_path, START + body), "--script-timeout", 3, "--strict", arch="sm_75,sm_80,sm_90")
    assert (ran.statuses, ran.json["partial"], ran.status) == (["ok", "ok", "rejected"], True, 2)
    assert any("with a time-out: still running after 3 s" in note for note in ran.json["notes"])
    assert "SIGABRT" in ran.rows[2]["message"]


def test_a_script_that_launches_only_elsewhere_says_so(tmp_path):
    script = write(tmp_path, "import os, sys\nos.system(f'{sys.executable} -I -c pass')")
    assert_refused(repro(script, "--triton", OLD), "starts a Python at case.py")
