"""The user's own Triton: how it is told from a release, and that installing passlab leaves it alone."""

import re
import subprocess
import sys

import pytest
from support import ROOT

from passlab.toolchain import releases
from passlab.toolchain.releases import Toolchain

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("files", "is_release"),
    [
        (["triton-3.6.0.dist-info/RECORD"], True),
        (["triton-3.6.0+git1234abcd.dist-info/RECORD"], False),
        (["pytorch_triton-3.6.0.dist-info/RECORD"], False),
        (["triton-3.6.0.dist-info/RECORD", "pytorch_triton-3.6.0+git1234abcd.dist-info/RECORD"], False),
        (["triton-3.6.0.dist-info/RECORD", "triton-3.6.0.dist-info/direct_url.json"], False),
        ([], False),
    ],
)
def test_only_the_indexs_wheel_is_the_release(files, is_release, tmp_path, monkeypatch):
    """Nothing is compiled with these packages; only their records are read."""
    for name in ("triton/__init__.py", *files):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("triton/__init__.py,,\n" if "RECORD" in name else "__version__ = '3.6.0'")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "triton", raising=False)
    default, named = releases.resolve([]) + releases.resolve(["3.6.0"])
    expected = (Toolchain(), Toolchain()) if is_release else (Toolchain(python=sys.executable), Toolchain("3.6.0"))
    assert (default, named) == expected


def test_neither_triton_nor_torch_is_required():
    required = re.search(r"^dependencies = \[(.*?)^\]", (ROOT / "pyproject.toml").read_text(), re.M | re.S)[1]
    assert "numpy" in required and not re.search(r'"(triton|torch)\b', required)


def test_pytest_can_start_after_passlab_is_imported(tmp_path):
    """pytest marks the packages of a plugin's wheel for rewriting, which an editable install hides."""
    (tmp_path / "conftest.py").write_text("import pytest\npytest.register_assert_rewrite('passlab')\n")
    (tmp_path / "test_it.py").write_text("def test_it(): pass\n")
    program = "import passlab, pytest; raise SystemExit(pytest.main(['-W', 'error']))"
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
