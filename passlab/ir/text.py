"""What can be done to IR in its usual, custom form without parsing it."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass

from passlab.ir.parser import Aliases
from passlab.ir.scan import STRING, item_end
from passlab.model.flags import reproducers_passes
from passlab.model.target import AMD_PROCESSOR, Target

_LOCATION = re.compile(rf"{STRING}| loc\(")
_AMD_LAYOUTS = {
    **{("mfma", version): name for version, name in enumerate(("gfx908", "gfx90a", "gfx942", "gfx950"), 1)},
    **{("wmma", version): name for version, name in enumerate(("gfx1100", "gfx1201", "gfx1250"), 1)},
}


def without_locations(text: str) -> str:
    """As triton-opt prints by default."""
    text = re.sub(r"^#loc\d* = loc\(.*\n?", "", text, flags=re.M)
    pieces, at = [], 0
    while match := _LOCATION.search(text, at):
        if match[0] == " loc(":
            pieces.append(text[at : match.start()])
            at = match.end()
            while text[(at := item_end(text, at))] != ")":
                at += 1
            at += 1
        else:
            pieces.append(text[at : match.end()])
            at = match.end()
    return "".join(pieces) + text[at:]


def without_aliases(text: str) -> str:
    aliases = Aliases(text)
    body = re.sub(r"^[#!][A-Za-z_][\w$]* = .*\n", "", text, flags=re.M)
    return "".join(aliases.expand(line) for line in body.splitlines(keepends=True))


@dataclass(frozen=True)
class Header:
    """What a file of IR says about itself."""

    kernel: str | None
    arch: Target | None
    num_warps: int | None  # None for TTIR, which has no layouts yet.
    num_ctas: int
    run_flags: tuple[str, ...]  # The arguments of triton-opt on its first RUN line.
    foreign_target: str | None = None  # Such as `xpu`, where it is for neither NVIDIA nor AMD.
    parameters: tuple[str, ...] | None = None  # How each of the kernel's types begins. None for the generic form.
    states_a_call: bool = False


def read_header(text: str) -> Header:
    code = re.sub(r"^\s*//.*", "", text, flags=re.M)

    def number(pattern: str) -> int | None:
        found = re.search(pattern, code)
        return int(found[1]) if found else None

    kernel = re.search(r'(?:tt|llvm)\.func (?:public )?@"?([\w$.]+)|sym_name = "([^"]+)"', code)
    signature = re.search(r"tt\.func (?:public )?@(.*?)\{\s*$", code, re.M | re.S)
    stated = re.search(r'(?:ttg|triton_gpu)\.target"? = "([^"]+)"', code)
    arch = Target.named_in_ir(stated[1]) if stated else _implied_amd_target(text, code)
    return Header(
        kernel=kernel and (kernel[1] or kernel[2]),
        arch=arch,
        num_warps=number(r'num-warps" = (\d+)'),
        num_ctas=number(r'num-ctas" = (\d+)') or 1,
        run_flags=_run_flags(text),
        foreign_target=stated[1] if stated and not arch else None,
        parameters=tuple(re.findall(r"%[\w$.-]+ *: *([!\w.]+(?:<\w+)?)", signature[1])) if signature else None,
        states_a_call=re.search(r"^// *CALL: *v\d", text, re.M) is not None,
    )


def _implied_amd_target(text: str, code: str) -> Target | None:
    """Tests often name it only in their passes' options, and IR only by its layouts."""
    if named := re.search(rf"(?:RUN:|pipeline:).*[=:]({AMD_PROCESSOR})", text):
        return Target("hip", named[1])
    if layout := re.search(r"\.amd_(mfma|wmma)<\{version(?:Major)? = (\d)", code):
        return Target("hip", _AMD_LAYOUTS.get((layout[1], int(layout[2])), "gfx942"))
    return Target("hip", "gfx942") if re.search(r'\bamdg(?:pu)?\.\w|threads-per-warp" = 64', code) else None


def _run_flags(text: str) -> tuple[str, ...]:
    if line := re.search(r"^\s*// *RUN:.*?\btriton-opt ([^|\n]*)", text, re.M):
        try:
            return tuple(word for word in shlex.split(line[1]) if word.startswith("-") and word != "-")
        except ValueError:
            return ()
    return tuple(reproducers_passes(text))
