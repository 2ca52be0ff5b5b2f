"""Saves what some releases print on the scripts of `kernels/expected.json`, for tests/toolchain/test_signatures.py.

python scripts/save_compiler_output.py 3.9.0
"""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from passlab.model.cards import parse_arch
from passlab.model.files import write_file
from passlab.session.load import load
from passlab.session.session import open_session
from passlab.toolchain import releases
from passlab.toolchain.attempt import Attempt
from passlab.toolchain.lab import Host, Lab

ROOT = Path(__file__).resolve().parent.parent
EXPECTED = json.loads((ROOT / "kernels" / "expected.json").read_text())


def first_failure(lab: Lab, host: Host, name: str, arch: str) -> Attempt:
    with open_session(lab, host, load(str(ROOT / "kernels" / f"{name}.py")), parse_arch(arch)) as session:
        attempts = (session.compile(session.job(session.cell(launch))) for launch in session.capture.launches)
        return next(attempt for attempt in attempts if attempt.cause)


def outputs(lab: Lab, host: Host) -> Iterator[dict[str, str | None]]:
    def portable(text: str) -> str:
        text = text.replace(str(ROOT), "/home/user").replace(str(host.folder), "/site-packages/triton")
        return re.sub(r"/tmp/[\w-]+", "/tmp/file", text)

    for name, expected in EXPECTED.items():
        on = (failure["on"] for failure in expected["failures"] if failure["ends"] != "timeout")
        archs = [arch for failing in on for arch, versions in failing.items() if host.release.version in versions]
        if archs:
            failed = first_failure(lab, host, name, archs[-1])
            where = {"script": name, "arch": archs[-1], "stage": failed.step.stage, "pass": failed.step.name}
            yield {
                **where,
                "ending": failed.ending,
                "exception": portable(failed.exception),
                "log": portable(failed.log),
            }


def main() -> None:
    with Lab() as lab:
        for toolchain in releases.resolve(sys.argv[1:]):
            with lab.open_host(toolchain) as host:
                path = ROOT / "tests" / "data" / "compiler_output" / f"{host.release.version}.json"
                write_file(path, json.dumps(list(outputs(lab, host)), indent=1) + "\n")


if __name__ == "__main__":
    main()
