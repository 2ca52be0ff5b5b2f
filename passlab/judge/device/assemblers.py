"""The same PTX through other assemblers, which tells a bug of ptxas from one of the lowering."""

from __future__ import annotations

import dataclasses
import functools
import re
import shutil
import subprocess
import uuid
from pathlib import Path

from passlab.model.compiled import DISABLE_PTXAS_OPT, Alternative, Binary
from passlab.toolchain import releases
from passlab.toolchain.lab import Lab


def other_assemblers(lab: Lab) -> dict[str, tuple[str, str]]:
    """By version, a path and where users get it: those of the installed and cached releases, and a CUDA toolkit's."""

    def find() -> dict[str, tuple[str, str]]:
        homes = {version: releases.releases_folder() / version / "triton" for version in releases.cached()}
        if (installed := releases.installed_version()) and (folder := releases.installed_folder()):
            homes[installed] = folder
        found: dict[str, tuple[str, str]] = {}
        tools = [
            (str(path), f"Triton {version}'s {path.name}")
            for version, home in homes.items()
            for path in sorted(home.glob("backends/nvidia/bin/ptxas*"))
        ]
        for path, origin in [*tools, *((path, "the CUDA toolkit's ptxas") for path in [shutil.which("ptxas")] if path)]:
            banner = subprocess.run([path, "--version"], capture_output=True, text=True, check=False).stdout
            if version := re.search(r"V(\d[\d.]+)", banner):
                found.setdefault(version[1], (path, origin))
        return found

    return lab.once("assemblers", find, lasting=True)


def with_alternatives(lab: Lab, binary: Binary, thorough: bool = True) -> Binary:
    """Its own ptxas without optimisation; and if `thorough`, every other version that accepts the PTX."""
    if binary.alternatives or not binary.ptxas_path or not Path(binary.ptxas_path).exists():
        return binary
    assemblers = [("no optimisation", f"{DISABLE_PTXAS_OPT}=1", [binary.ptxas_path, "--opt-level", "0"])]
    for version, (path, origin) in other_assemblers(lab).items() if thorough else ():
        if version != binary.ptxas:
            assemblers.append((f"ptxas {version}", f"{binary.ptxas_variable} set to {origin}", [path]))
    found = []
    for name, setting, command in assemblers:
        key = ("assembled", binary.ptx, binary.fuses, binary.ptxas_flags, *command)
        if cubin := lab.once(key, functools.partial(_assemble, lab, binary, command)):
            found.append(Alternative(name, setting, cubin))
    return dataclasses.replace(binary, alternatives=tuple(found))


def _assemble(lab: Lab, binary: Binary, command: list[str]) -> str | None:
    output = lab.scratch / f"{uuid.uuid4().hex}.cubin"
    flags = [
        gpu_name_flag(lab.blobs.text(binary.ptx)),
        *([] if binary.fuses else ["--fmad=false"]),
        *binary.ptxas_flags,
        "-o",
        str(output),
    ]
    try:
        with lab.slots:
            subprocess.run(
                [*command, *flags, str(lab.blobs.path(binary.ptx))],
                capture_output=True,
                check=True,
                timeout=lab.limits.compile_seconds,
            )
    except (subprocess.SubprocessError, OSError):
        return None
    return lab.blobs.put(output.read_bytes())


def gpu_name_flag(ptx: str) -> str:
    target = re.search(r"\.target (sm_\w+)", ptx)
    return f"--gpu-name={target[1] if target else ''}"
