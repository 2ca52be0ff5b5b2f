"""Mistakes of the user's that show only after the front end, where they look like failures of the compiler."""

from __future__ import annotations

import re

from passlab.ir.tree import unescape
from passlab.model.files import Blobs
from passlab.model.jobs import ASSEMBLY_STAGES, CompileJob
from passlab.model.launch import Launch
from passlab.model.problems import Quoted
from passlab.toolchain.attempt import Attempt

_ASSEMBLY = re.compile(r'(?:tt\.elementwise_inline_asm |asm_string = )"((?:[^"\\]|\\.)*)"')
_OPERAND = re.compile(r"\$\d+|\$\{[^}]*\}")
# What LLVM and Triton's lowering say of constraints and operands that do not fit.
_ABOUT_ASSEMBLY = re.compile(r"(?i)inline ?_?asm|constraint")
_AMD_ASSEMBLER = re.compile(r"(<inline asm>|assembler):\d+:\d+: error.*\n\s*(\S*)")
_OTHER_MAKERS_FUNCTION = "please, update your source program"
_NVIDIAS_OP = re.compile(r"failed to legalize operation '((?:ttng\.|tt\.grid_dependency)[\w.]*)'")
# Gluon names instructions and widths itself, and these say that the card has none such.
_NOT_ON_THIS_CARD = re.compile(
    r"cannot lower '[\w.]+' to a direct-to-LDS|Cannot select: intrinsic %llvm\.amdgcn\.[mw]\w+a\."
)
_BAD_OPTION = re.compile(r"Unknown option|is not defined for option|Invalid value .* for option")


def is_users_mistake(blobs: Blobs, launch: Launch, job: CompileJob, failed: Attempt) -> bool:
    if failed.cause is None or not isinstance(failed.cause.problem, Quoted) or "frontend" not in failed.made:
        return False
    said, stage, source = failed.cause.problem.text, failed.step.stage, blobs.text(failed.made["frontend"])
    if stage == "ttir" and not job.generic and '"builtin.module"' in source:
        return True  # Only invalid IR prints so. Newer front ends verify it, and refuse the kernel themselves.
    if stage == "cubin" and ("ptx" in launch.overridden or _BAD_OPTION.search(said)):
        return said.startswith("ptxas")
    if stage in ASSEMBLY_STAGES and "llir" in launch.overridden and not failed.cause.crashed:
        return True
    if job.arch.is_amd and _is_not_for_this_card(said, source):
        return True
    assembly = [unescape(text) for text in _ASSEMBLY.findall(source)]
    if stage == "cubin":
        return any(
            _is_from(text, block) for block in _blamed(blobs.text(failed.made["ptx"]), failed) for text in assembly
        )
    if stage in ("amdgcn", "hsaco") and (error := _AMD_ASSEMBLER.search(failed.log + failed.exception)):
        return any(
            error[1] != "assembler" or error[2] in re.split(r"[\s;]+", text) or error[2] in text.split()
            for text in assembly
        )
    return bool(assembly) and stage in ("llir", *ASSEMBLY_STAGES) and _ABOUT_ASSEMBLY.search(said) is not None


def _is_not_for_this_card(said: str, source: str) -> bool:
    op, is_gluon = _NVIDIAS_OP.search(said), 'num-warps" = ' in source
    return bool(
        _OTHER_MAKERS_FUNCTION in said or (op and op[1] in source) or (is_gluon and _NOT_ON_THIS_CARD.search(said))
    )


def dropped_assembly(compiled: Attempt) -> Quoted | None:
    """Newer releases print what is wrong with inline assembly, and go on without it."""
    errors = re.findall(r"^error: (.*)", compiled.log, re.M)
    return next((Quoted(each) for each in errors if _ABOUT_ASSEMBLY.search(each)), None)


def lowers_no_kernel(blobs: Blobs, job: CompileJob, failed: Attempt) -> bool:
    """The lowering wants one public function, which returns nothing. IR that tests a pass is seldom so."""
    if not job.ir or job.passes or failed.step.stage not in ("llir", *ASSEMBLY_STAGES):
        return False
    signatures = re.findall(r"^[^/\n]*\btt\.func +(?:public +)?@.*", blobs.text(job.ir), re.M)
    return len(signatures) > 1 or any(re.search(r"\) *-> *[^)]", each) for each in signatures)


def _blamed(ptx: str, failed: Attempt) -> list[str]:
    """The inline assembly at ptxas's first error. A missing semicolon or brace is noticed only after its end."""
    error = re.search(r"ptxas\S* .*?, line (\d+); (?:error|fatal) *: (.*)", failed.exception)
    if error is None:
        return []
    position = sum(map(len, ptx.splitlines(keepends=True)[: int(error[1])]))
    blocks = re.finditer(r"// begin inline asm\n(.*?)// end inline asm", ptx, re.S)
    begun = [block for block in blocks if block.start() < position]
    is_syntax = "syntax error" in error[2]
    return [block[1] for block in begun[-1:] if position <= block.end() or is_syntax]


def _is_from(assembly: str, block: str) -> bool:
    """Triton's own lowerings write inline assembly too."""
    pieces = ("".join(piece.split()) for piece in _OPERAND.split(assembly))
    written = re.sub(r"\.loc\s.*|\s", "", block)
    return re.fullmatch(r"[^,;]*?".join(map(re.escape, pieces)), written) is not None
