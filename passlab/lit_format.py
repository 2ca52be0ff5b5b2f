"""Makes lit run Triton's style of test on a wheel. A suite's `lit.cfg.py` calls `configure(config, lit_config)`."""

from __future__ import annotations

import atexit
import contextlib
import copy
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lit.formats
import lit.Test

from passlab.ir.expectations import NOT_PRODUCED
from passlab.model.cases import FAILURES_VARIABLE, LACK, Bug, SeenFailure, directives, read_bugs
from passlab.model.cell import version_tuple
from passlab.model.codec import decode, digest
from passlab.model.errors import Error, PasslabError
from passlab.toolchain import cache
from passlab.toolchain.filecheck import filecheck_command

__all__ = ["configure"]

# FileCheck's words.
_CHECK_FAILED = r"error: .*(?:expected string not found|excluded string found|is not on the|is on the same|[Cc]ouldn't)"


def configure(config: Any, lit_config: Any) -> None:
    """`-Dtriton=V` picks the release; `-Dcontrol=1` runs each case's negative control in its place."""
    chosen = lit_config.params.get("triton")
    until_exit = contextlib.ExitStack()
    atexit.register(until_exit.close)
    try:
        held = until_exit.enter_context(_server(chosen))
        output = until_exit.enter_context(cache.lit_folder(digest(config.test_source_root, chosen)))
    except (Error, OSError) as error:
        lit_config.fatal(str(error))
    major, minor = version_tuple(held["version"])[:2]
    config.available_features |= {f"triton-{major}.{minor}", *([f"gpu-{held['gpu']}"] if held["gpu"] else [])}
    config.available_features |= {f"{'since' if each <= minor else 'before'}-{major}.{each}" for each in range(100)}
    config.test_format = _Format(held["version"], control=bool(lit_config.params.get("control")))
    config.suffixes = [".mlir", ".py", ".test", ".ll"]
    config.excludes = ["Inputs", "lit.cfg.py"]
    config.test_exec_root = str(output)
    config.environment.update(os.environ, PATH=os.pathsep.join([held["programs"], *os.get_exec_path()]))
    passlab = shlex.join([sys.executable, "-m", "passlab"])
    release = "".join(" " + shlex.join(["--triton", each]) for each in held["named"])
    tools = {
        **{f"passlab {verb}": f"{passlab} {verb}{release}" for verb in ("opt", "emit", "repro", "check")},
        "FileCheck": shlex.join(filecheck_command(Path(held["folder"]))),
    }
    old_names = r"sed -e 's/ttg[.]/triton_gpu./g' -e 's/ttng[.]/triton_nvidia_gpu./g'"
    config.substitutions.append(
        (r"(?:^|(?<=\))|(?<=&&)) +(?=[A-Z_]+=\S* )", " env ")
    )  # lit's own shell needs the word.
    config.substitutions.append(("%respell", "cat" if (major, minor) >= (3, 3) else old_names))
    config.substitutions += [(rf"(?<![\w/.'-]){name}(?![\w/.-])", command) for name, command in tools.items()]


@contextlib.contextmanager
def _server(release: str | None) -> Iterator[dict[str, Any]]:
    """A process of its own, since lit forks its workers. Yields what it holds."""
    command = [sys.executable, "-m", "passlab.cli.lit_tools.server", *filter(None, [release])]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdout
        held = json.loads(server.stdout.readline() or '{"error": "the stand-in for triton-opt did not start"}')
        if "error" in held:
            raise PasslabError(held["error"])
        try:
            yield held
        finally:
            server.send_signal(signal.SIGINT)  # A worker that lit has left behind may hold its input open.


class _Format(lit.formats.ShTest):
    """Like `XFAIL`, but a known bug must also fail in the way that its case declares."""

    def __init__(self, version: str, control: bool) -> None:
        super().__init__()
        self.version, self.control = version, control

    def execute(self, test: Any, lit_config: Any) -> Any:
        source = Path(test.getSourcePath()).read_text(encoding="utf-8")
        bugs = [bug for bug in read_bugs(source) if bug.lives_in(self.version)]
        if re.search(r"RUN:.*%shlib", source):
            return lit.Test.Result(lit.Test.UNSUPPORTED, "it loads a plugin from a build's folder")
        if self.control:
            return self._control(test, lit_config, source, bool(bugs))
        result, failures = self._run(test, lit_config)
        if not bugs or result.code not in (lit.Test.PASS, lit.Test.FAIL):
            return result
        declared = f"{bugs[0].guilty}: {bugs[0].text}"
        if result.code is lit.Test.PASS:
            return lit.Test.Result(lit.Test.XPASS, f"declared to fail on {self.version} ({declared}), but it passes")
        if any(_shows(bug, result.output, failures) for bug in bugs):
            return lit.Test.Result(lit.Test.XFAIL, result.output)
        return lit.Test.Result(lit.Test.FAIL, f"fails, but not as declared ({declared})\n{result.output}")

    def _run(self, test: Any, lit_config: Any) -> tuple[Any, list[SeenFailure]]:
        with tempfile.NamedTemporaryFile("r", encoding="utf-8") as file:
            test.config.environment[FAILURES_VARIABLE] = file.name  # Each of lit's processes runs one test at a time.
            result = super().execute(test, lit_config)
            failures = [decode(SeenFailure, json.loads(line)) for line in file]
        lack = next((each.text for each in failures if LACK in each.names), None)
        return lit.Test.Result(lit.Test.UNSUPPORTED, lack) if lack else result, failures

    def _control(self, test: Any, lit_config: Any, source: str, has_bug: bool) -> Any:
        """Applies the case's `CONTROL: old => new` outside its CHECK lines. FileCheck must then object."""
        edits = [line.partition("=>")[::2] for line in directives(source, "CONTROL")]
        if has_bug or (not edits and read_bugs(source)):
            return lit.Test.Result(lit.Test.UNSUPPORTED, "the releases with its bug are its control")
        for old, new in edits:
            lines = source.splitlines(keepends=True)
            source = "".join(line if "CHECK" in line else line.replace(old.strip(), new.strip()) for line in lines)
        here = Path(test.getSourcePath())
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, here.name)
            path.write_text(source.replace("%S", shlex.quote(str(here.parent))), encoding="utf-8")
            broken = copy.copy(test)
            broken.getSourcePath = lambda: str(path)
            result, failures = self._run(broken, lit_config)
        if result.code is lit.Test.UNSUPPORTED:
            return result
        objected = _only_a_check_failed(result.output, failures) or NOT_PRODUCED in result.output
        if result.code is lit.Test.FAIL and objected:
            return lit.Test.Result(lit.Test.PASS)
        return lit.Test.Result(lit.Test.FAIL, f"its CONTROL edit does not make a check fail\n{result.output}")


def _shows(bug: Bug, output: str, failures: list[SeenFailure]) -> bool:
    if bug.guilty == "FileCheck":  # The compiler succeeds and its output is wrong.
        return _only_a_check_failed(output, failures)
    return any(failure.is_as_declared(bug) for failure in failures)


def _only_a_check_failed(output: str, failures: list[SeenFailure]) -> bool:
    return bool(re.search(_CHECK_FAILED, output)) and not any(failure.in_compiling for failure in failures)
