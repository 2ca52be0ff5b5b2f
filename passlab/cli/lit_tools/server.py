"""Run by `lit_format`, with the release as its argument. It says what it holds, and serves until its input closes."""

from __future__ import annotations

import contextlib
import functools
import json
import marshal
import shlex
import socket
import sys
import traceback
from pathlib import Path

from passlab.cli.console import Console
from passlab.cli.lit_tools import client
from passlab.cli.lit_tools.tools import TOOLS
from passlab.model.errors import Error, PasslabError
from passlab.model.messages import Errand, Ready
from passlab.model.wire import Channel
from passlab.toolchain import releases
from passlab.toolchain.lab import Host, Lab
from passlab.toolchain.listener import Listener
from passlab.toolchain.progress import Progress

# LLVM's, which with --crash wants an end by a signal. lit has its own for the plain form.
_NOT = """\
[ "$1" = --crash ] && { shift; "$@"; [ $? -gt 128 ]; exit; }
! "$@"
"""


_TRITON_OPT = """\
{served}
status=$?
[ $status = {declined} ] && exec {alone} "$@"
exit $status
"""


class _Notes(Progress):
    def announce(self, text: str) -> None:
        print(text, file=sys.stderr)


def serve(chosen: list[str]) -> None:
    toolchain, *others = releases.resolve(chosen)
    if others:
        raise PasslabError("-Dtriton takes one release")
    with Lab(progress=_Notes()) as lab:
        host, gpu = lab.host(toolchain, torch=False), lab.gpu()
        host.process.request(Errand.WARM_UP_FOR_PASSES, Ready)
        with Listener(lab, functools.partial(_attend, lab, host)) as listener:
            named = [toolchain.python or chosen[0]] if chosen else []
            _write_programs(listener.folder, named)
            held = {"version": host.release.version, "folder": str(host.folder), "gpu": gpu and str(gpu.arch)}
            print(json.dumps({**held, "programs": str(listener.folder), "named": named}), flush=True)
            sys.stdin.read()


def _write_programs(folder: Path, release: list[str]) -> None:
    def calling(name: str) -> str:
        return shlex.join([sys.executable, "-IS", client.__file__, str(folder), name]) + ' "$@"'

    alone = shlex.join([sys.executable, "-m", "passlab", "opt", *(f"--triton={each}" for each in release)])
    programs = {name: f"exec {calling(name)}\n" for name in TOOLS} | {"not": _NOT}
    programs["triton-opt"] = _TRITON_OPT.format(
        served=calling("triton-opt"), declined=client.RUN_IT_YOURSELF, alone=alone
    )
    for name, body in programs.items():
        (folder / name).write_text(f"#!/bin/sh\n{body}")
        (folder / name).chmod(0o755)


def _attend(lab: Lab, host: Host, channel: Channel, pid: int) -> None:
    with contextlib.suppress(OSError), channel.socket as connection:
        descriptors = socket.recv_fds(connection, 1, 3)[1]
        with connection.makefile("rb") as request:
            (tool, *arguments), folder, environment = marshal.load(request)
        status = 1
        with contextlib.suppress(BrokenPipeError), contextlib.ExitStack() as streams:
            stdin = streams.enter_context(open(descriptors[0], "rb"))
            stdout, stderr = (streams.enter_context(open(each, "w", encoding="utf-8")) for each in descriptors[1:])
            status = _run(lab, host, Console(stdin, stdout, stderr, Path(folder), environment), tool, arguments)
        connection.sendall(bytes([status]))


def _run(lab: Lab, host: Host, console: Console, tool: str, arguments: list[str]) -> int:
    try:
        with console.telling_lit_of_lacks():
            return TOOLS[tool](lab, host, console, arguments)
    except Error as error:
        print(f"passlab: {error}", file=console.stderr)
    except Exception:  # A process boundary, for the RUN line.
        traceback.print_exc(file=console.stderr)
    return 2


if __name__ == "__main__":
    try:
        serve(sys.argv[1:])
    except (Error, OSError) as failure:
        print(json.dumps({"error": str(failure)}))
    except KeyboardInterrupt:
        pass
