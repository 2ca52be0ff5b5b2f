"""Fetching releases, with pip pointed at a folder of small wheels or at a closed port on this machine."""

import os
import resource
import socket
import subprocess
import zipfile

import pytest
from support import PASSLAB, assert_refused, passlab


@pytest.fixture
def index(tmp_path):
    """The wheel is only something to unpack; nothing is compiled with it."""
    with zipfile.ZipFile(tmp_path / "triton-3.1.7-py3-none-any.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.writestr("triton/__init__.py", "#" * (4 << 20))
        wheel.writestr("triton-3.1.7.dist-info/METADATA", "Metadata-Version: 2.1\nName: triton\nVersion: 3.1.7\n")
        wheel.writestr("triton-3.1.7.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("triton-3.1.7.dist-info/RECORD", "")
    settings = {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path)}
    return {"PASSLAB_CACHE": str(tmp_path / "cache"), "PIP_EXTRA_INDEX_URL": "", **settings}


def folders(tmp_path):
    return [path.name for path in tmp_path.glob("cache/releases/*/*") if path.is_dir()]


def test_two_installs_at_once_then_list_and_remove(tmp_path, index):
    both = [subprocess.Popen([*PASSLAB, "toolchain", "add", "3.1.7"], env={**os.environ, **index}) for _ in range(2)]
    assert [process.wait() for process in both] == [0, 0] and folders(tmp_path) == ["3.1.7"]
    assert "3.1.7    cached" in passlab("toolchain", "list", env=index).out
    assert passlab("toolchain", "remove", "3.1.7", env=index).status == 0 and folders(tmp_path) == []
    assert_refused(passlab("toolchain", "remove", "3.1.7", env=index), "not in the cache")


def test_no_wheel(tmp_path, index):
    assert_refused(passlab("toolchain", "add", "3.99.0", env=index), "no such release for Python", "3.1.7")
    assert folders(tmp_path) == []


def test_no_network(tmp_path, index):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        index |= {"PIP_NO_INDEX": "0", "PIP_INDEX_URL": f"http://127.0.0.1:{closed.getsockname()[1]}/simple"}
        assert_refused(passlab("toolchain", "add", "3.1.8", env=index), "cannot be reached")
    assert folders(tmp_path) == []


def test_no_room(tmp_path, index):
    done = subprocess.run(
        [*PASSLAB, "toolchain", "add", "3.1.7"],
        env={**os.environ, **index},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2 and "no space left" in done.stderr and folders(tmp_path) == []
