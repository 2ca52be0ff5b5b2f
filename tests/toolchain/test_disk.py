"""What passlab leaves on disk, and what it does with no room. Each test has a cache and a TMPDIR of its own."""

import contextlib
import os
import resource
import subprocess
import tempfile
import time
import zipfile

import pytest
from support import OLD, PASSLAB, assert_refused, passlab, repro, write

from passlab.cli.main import main
from passlab.model import scratch
from passlab.model.bundle import MANIFEST
from passlab.model.errors import PasslabError
from passlab.model.files import claim_folder, size_of
from passlab.model.flags import read_opt_flags
from passlab.model.jobs import OptJob
from passlab.toolchain import cache, releases
from passlab.toolchain.attempt import follow_compile
from passlab.toolchain.lab import Lab

CRASH = """
// RUN: triton-opt %s --convert-triton-gpu-to-llvm=compute-capability=90
#mma = #triton_gpu.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [8, 1], instrShape = [16, 32, 8]}>
#shared = #triton_gpu.shared<{vec = 8, perPhase = 1, maxPhase = 8, order = [1, 0], hasLeadingOffset = true}>
module attributes {"triton_gpu.num-ctas" = 1 : i32, "triton_gpu.num-warps" = 8 : i32, triton_gpu.shared = 32768 : i32} {
  tt.func public @store(%tile: tensor<64x64xbf16, #mma>) {
    %0 = triton_gpu.local_alloc %tile {allocation.offset = 0 : i32}
      : (tensor<64x64xbf16, #mma>) -> !tt.memdesc<64x64xbf16, #shared, #triton_gpu.shared_memory>
    tt.return
  }
}
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    for variable, name in (("PASSLAB_CACHE", "cache"), ("TMPDIR", "tmp")):
        (tmp_path / name).mkdir()
        monkeypatch.setenv(variable, str(tmp_path / name))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return tmp_path


def save(number, size=10):
    content = str(number).encode().ljust(size)
    path = cache.save_failure(cache.saved_name("kernel", "mlir", content), content)
    os.utime(path, (number, number))
    return path


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.quick
def test_the_oldest_failures_make_room(home, monkeypatch):
    monkeypatch.setattr(cache, "MOST_FAILURES", 3)
    monkeypatch.setattr(cache, "MOST_FAILURE_BYTES", 100)
    saved = [save(number) for number in range(5)]
    assert [path.exists() for path in saved] == [False, False, True, True, True]
    large = save(5, size=85)
    assert names(cache.failures_folder()) == sorted([saved[4].name, large.name])


@pytest.mark.quick
def test_only_the_last_used_lit_folders_stay(home, monkeypatch):
    monkeypatch.setattr(cache, "MOST_LIT_FOLDERS", 2)
    for number in range(4):
        with cache.lit_folder(f"{number:024}") as folder:
            os.utime(folder, (number, number))
    assert names(home / "cache" / "lit") == [f"{number:024}" for number in (2, 3)]


@pytest.mark.quick
def test_clean_spares_what_is_in_use_or_not_passlabs(home, capsys):
    untouched, edited = save(1), save(2)
    edited.write_text("my own version")
    users = [edited, edited.with_name("notes-12345678.txt"), home / "tmp/passlab-clone/a", home / "cache/lit/mine/a"]
    unused_release, draft = releases.releases_folder() / "3.1.7", releases.releases_folder() / ".draft-3.1.8"
    used_release = unused_release.with_name("3.1.6")
    for path in (*users, draft / "a", *(each / "triton-3.dist-info/a" for each in (unused_release, used_release))):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    (used_release / "triton").mkdir()
    with cache.lit_folder("a" * 24) as old_lit:
        pass
    with Lab() as lab, cache.lit_folder("b" * 24) as live_lit:
        lab.fetch(releases.Toolchain("3.1.6"))
        killed = "import os; from passlab.toolchain.lab import Lab; lab = Lab(); os._exit(0)"
        subprocess.run([PASSLAB[0], "-c", killed], check=True)
        (abandoned,) = set(scratch.all_scratch()) - {lab.scratch}
        assert main(["clean"]) == 0 and unused_release.exists()
        assert main(["clean", "--releases"]) == 0
        assert all(path.exists() for path in (*users, lab.scratch, live_lit, used_release))
        assert not any(path.exists() for path in (untouched, abandoned, old_lit, draft, unused_release))
    assert "removed 1 temporary folder (0.0 MB); 1 in use" in capsys.readouterr().out


def test_endless_output_takes_no_room_and_a_kill_leaves_nothing(home):
    flood = """
        import itertools, os, pathlib, sys
        sys.stdout.reconfigure(encoding="latin-1")
        for count in itertools.count():
            os.write(1 + count % 2, b"x" * (1 << 20))
            if count == 100:
                pathlib.Path("flooded").touch()
    """
    process = subprocess.Popen([*PASSLAB, "repro", write(home, flood, ""), "--arch", "sm_90"], cwd=home)
    try:
        wait_for((home / "flooded").exists)
        assert list(scratch.all_scratch()) and size_of(home / "tmp") < 1 << 20
    finally:
        process.kill()
        process.wait()
    wait_for(lambda: not list((home / "tmp").glob("passlab-*")))


def test_an_unwritable_cache_does_not_lose_the_verdict(tmp_path):
    with Lab() as lab:
        lab.fetch(releases.Toolchain(OLD))
    (tmp_path / "releases").symlink_to(releases.releases_folder().parent)
    (tmp_path / "failures").write_text("a file in the folder's place")
    ran = repro(write(tmp_path, CRASH, "", "a.mlir"), "--triton", OLD, env={"PASSLAB_CACHE": str(tmp_path)})
    assert ran.status == 1 and [(row["confirmed"], row["ir"]) for row in ran.rows] == [(True, None)]
    with pytest.raises(PasslabError, match="Not a directory"):
        claim_folder(tmp_path / "failures" / "ir")


def test_a_full_disk_in_a_worker_is_not_the_fate_of_one_cell(home):
    """A limit on the size of files stands for the disk."""
    limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(PasslabError, match=r"no space left.*TMPDIR"), Lab() as lab:
        job = OptJob(lab.blobs.put("module {}" + " " * 5000), "a.mlir", read_opt_flags([]), 1 << 30)
        host = lab.host(releases.Toolchain(), torch=False)
        resource.prlimit(host.process.pid, resource.RLIMIT_FSIZE, (1, limit[1]))
        with contextlib.suppress(PasslabError), host.process.fork(job) as process:
            follow_compile(lab, process, 60)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("redirection", "status", "words"), [(">&-", 0, ""), (">&- 2>&- <&-", 0, ""), (">/dev/full", 2, "no space left")]
)
def test_standard_output_that_cannot_be_written(redirection, status, words):
    line = ["sh", "-c", f'"$@" {redirection}', "sh", *PASSLAB, "--help"]
    done = subprocess.run(line, stderr=subprocess.PIPE, text=True)
    assert done.returncode == status and words in done.stderr and len(done.stderr.splitlines()) == bool(words)


def test_a_manifest_that_inflates_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.bundle", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(MANIFEST, b" " * (129 << 20))
    assert_refused(passlab("run", tmp_path / "a.bundle"), "larger than 128 MB")
