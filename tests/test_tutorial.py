import os
import subprocess
import sys

from markdown_it import MarkdownIt
from support import ROOT


def test_its_commands_print_what_it_shows(tmp_path):
    blocks = [each for each in MarkdownIt().parse((ROOT / "docs" / "tutorial.md").read_text()) if each.type == "fence"]
    assert [each.info for each in blocks] == ["python", *["sh", "text"] * 3, "console"]
    (tmp_path / "flags.py").write_text(blocks[0].content)
    environment = os.environ | {"PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}
    for commands, shown in zip(blocks[1::2], blocks[2::2]):
        done = subprocess.run(
            commands.content, shell=True, capture_output=True, text=True, cwd=tmp_path, env=environment
        )
        for line in shown.content.splitlines():
            assert line in done.stdout, done.stdout + done.stderr
    assert "gh issue create --repo triton-lang/triton --title" in done.stdout
