"""Describes a compiled kernel: what launching it takes, and how it was assembled."""

from __future__ import annotations

import dataclasses
import os
import re
import subprocess
from pathlib import Path
from typing import Any

from passlab.model.compiled import Binary, Usage
from passlab.model.errors import PasslabError
from passlab.model.files import Blobs
from passlab.model.target import Target, threads_that_fit
from passlab.worker import release

_MOST_REGISTERS = 255


def usage(cubin: Path) -> Usage:
    command = [release.tool_path("cuobjdump"), "-res-usage", str(cubin)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    functions = re.findall(r"REG:(\d+) STACK:(\d+)", done.stdout)
    if not functions:
        raise PasslabError(f"cuobjdump cannot read a kernel's registers: {done.stderr.strip()}")
    return Usage(max(int(count) for count, _ in functions), max(int(stack) for _, stack in functions) // 4)


def usage_of(arch: Target, binary: Binary, blobs: Blobs) -> Usage:
    if not arch.is_amd:
        return usage(blobs.path(binary.cubin))
    stated = dict(re.findall(r"\.(vgpr_count|private_segment_fixed_size): +(\d+)", blobs.text(binary.ptx)))
    return Usage(int(stated["vgpr_count"]), int(stated["private_segment_fixed_size"]) // 4)


def with_usage(arch: Target, binary: Binary, blobs: Blobs) -> Binary:
    """A build from source may lack cuobjdump, or have one that is older than its ptxas."""
    try:
        return dataclasses.replace(binary, usage=usage_of(arch, binary, blobs))
    except (PasslabError, RuntimeError, FileNotFoundError):
        return binary


def describe_binary(
    arch: Target, metadata: dict[str, Any], made: dict[str, str | None], front: str | None, blobs: Blobs
) -> Binary:
    """It has no cubin if compiling stopped at the assembly."""
    threads = arch.warp_size * metadata["num_warps"]
    cubin, ptx = made.get(arch.binary_stage) or "", made[arch.assembly_stage] or ""
    if arch.is_amd:  # Nothing here launches it, and LLVM keeps to the registers that its threads can have.
        return Binary(metadata["name"], cubin, ptx, threads, metadata["shared"] or 0, ttir=front)
    # ptxas keeps to what a block of the declared size can have, unless it is given a limit of its own.
    may_not_fit = threads > threads_that_fit(_MOST_REGISTERS) and (
        ".maxnreg" in blobs.text(ptx) or bool(metadata.get("ptx_options"))
    )
    return Binary(
        name=metadata["name"],
        cubin=cubin,
        ptx=ptx,
        threads=threads,
        shared=metadata["shared"] or 0,
        cluster=tuple(metadata.get("cluster_dims") or (metadata["num_ctas"], 1, 1)),
        scratch=metadata.get("global_scratch_size") or 0,
        cooperative=bool(metadata.get("launch_cooperative_grid")),
        tensor_maps=tuple(metadata.get("tensordesc_meta") or ()),
        descriptor_flags=release.descriptor_flags(),
        ttir=front,
        fuses=bool(metadata["enable_fp_fusion"]),
        registers=usage(blobs.path(cubin)).registers if may_not_fit and cubin else None,
        tensor_memory=metadata.get("tmem_size") or 0,
        profile_scratch=metadata.get("profile_scratch_size") or 0,
        dependent_launch=bool(metadata.get("launch_pdl")),
        ptxas_flags=(*_tritons_ptxas_flags(), *(metadata.get("ptx_options") or "").split()),
        ptxas_variable=_ptxas_variable(arch),
    )


def _tritons_ptxas_flags() -> list[str]:
    constants = release.nvidia_compiler().CUDABackend.make_cubin.__code__.co_consts
    return [each for each in constants if isinstance(each, str) and each.startswith("--regAllocOptLevel")]


def _ptxas_variable(arch: Target) -> str:
    """From 3.6 a release has two assemblers, and which targets take the second has changed since."""
    if release.version() < (3, 6):
        return "TRITON_PTXAS_PATH"
    path = release.ptxas_path(arch)
    is_second = Path(path).name == "ptxas-blackwell" or path == os.environ.get("TRITON_PTXAS_BLACKWELL_PATH")
    return "TRITON_PTXAS_BLACKWELL_PATH" if is_second else "TRITON_PTXAS_PATH"
