"""Maps the `add_*` functions that a wheel binds to upstream's pass flags, in both directions.

From 3.3 a pass manager prints its pipeline, so names and options are discovered by adding each pass with marked
arguments. That also covers builds newer than passlab. Earlier releases need the table.
"""

from __future__ import annotations

import difflib
import functools
import re
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from passlab.model.errors import PasslabError
from passlab.model.flags import join_flag, split_flag
from passlab.worker import release

_BEFORE_3_3 = {
    "canonicalizer": "canonicalize",
    "cse": "cse",
    "inliner": "inline",
    "licm": "loop-invariant-code-motion",
    "sccp": "sccp",
    "symbol_dce": "symbol-dce",
    "arith_to_llvmir": "convert-arith-to-llvm",
    "cf_to_llvmir": "convert-cf-to-llvm",
    "index_to_llvmir": "convert-index-to-llvm",
    "scf_to_cf": "convert-scf-to-cf",
    "di_scope": "enable-line-info",
    "allocate_shared_memory": "allocate-shared-memory",
    "f32_dot_tc": "tritongpu-F32DotTC",
    "optimize_dot_operands": "tritongpu-optimize-dot-operands hoist-layout-conversion",
    "pipeline": "tritongpu-pipeline num-stages",
    "taskid_propagate": "triton-gpu-taskid-propagate num-consumer-groups",
    "ws_task_partition": "tritongpu-warp-spec-task-partition num-consumer-groups",
    "ws_data_partition": "tritongpu-warp-spec-data-partition num-consumer-groups",
    "ws_lowering": "tritongpu-warp-spec-lowering num-consumer-groups",
    "ws_code_partition": (
        "tritongpu-warp-spec-code-partition num-buffers num-consumer-groups producer-reg-dec consumer-reg-inc"
    ),
    "convert_to_ttgpuir": "convert-triton-to-tritongpu target num-warps threads-per-warp num-ctas",
    "decompose_unsupported_conversions": "decompose-unsupported-nvidia-conversions",
    "to_llvmir": "convert-triton-gpu-to-llvm compute-capability ptx-version",
    "fence_insertion": "triton-nvidia-gpu-fence-insertion",
    "nvgpu_to_llvm": "convert-nv-gpu-to-llvm",
    "plan_cta": "triton-nvidia-gpu-plan-cta",
    "tma_lowering": "triton-nvidia-tma-lowering",
}
# What triton-opt uses for an option that is left out, where that is not zero, false or empty.
_DEFAULTS: dict[str, Any] = {
    "num-stages": 3,
    "num-warps": 4,
    "threads-per-warp": 32,
    "num-ctas": 1,
    "compute-capability": 80,
    "ptx-version": 80,
    "hoist-layout-conversion": True,
    "producer-reg-dec": 40,
    "consumer-reg-inc": 232,
}
# The passes that have another default than that.
_OWN_DEFAULTS = {
    ("triton-nvidia-gpu-fence-insertion", "compute-capability"): 90,
    ("nvgpu-warp-specialization", "num-stages"): 0,
    ("tritongpu-ping-pong-sync", "num-consumer-groups"): 1,
    ("triton-nvidia-gpu-proxy-fence-insertion", "compute-capability"): 90,
}
_MARK = 7001


@dataclass(frozen=True)
class Binding:
    add: Callable[..., None]
    name: str
    kinds: tuple[str, ...]  # The type of each argument after the pass manager.
    options: tuple[str | None, ...]  # The option that each argument sets.
    fixed: dict[str, str] = field(default_factory=dict)  # Options that no argument reaches.

    def flag(self, arguments: tuple[Any, ...]) -> str:
        settings = {option: _text(value) for option, value in zip(self.options, arguments) if option}
        return join_flag(self.name, settings)

    def arguments(self, settings: dict[str, str]) -> list[Any]:
        for option, value in settings.items():
            if option not in self.options and self.fixed.get(option) != value:
                offered = ", ".join(filter(None, self.options)) or "none"
                raise PasslabError(f"this wheel cannot set {option} of {self.name}; the options it binds: {offered}")
        return [self._argument(kind, option, settings) for kind, option in zip(self.kinds, self.options)]

    def _argument(self, kind: str, option: str | None, settings: dict[str, str]) -> Any:
        if option not in settings:
            return _OWN_DEFAULTS.get((self.name, option or ""), _DEFAULTS.get(option or "", _blank(kind)))
        text = settings[option]
        if kind == "str":
            return text
        if kind == "bool" and text.lower() in ("true", "false", "1", "0"):
            return text.lower() in ("true", "1")
        if kind == "int" and re.fullmatch(r"-?\d{1,9}", text):
            return int(text)
        raise PasslabError(f"option {option} of {self.name} takes {'an' if kind == 'int' else 'a'} {kind}: {text!r}")


def _text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _blank(kind: str) -> Any:
    from triton._C.libtriton import nvidia

    return nvidia.ClusterInfo() if kind == "cluster" else {"bool": False, "int": 0, "str": ""}.get(kind)


def adders() -> Iterator[tuple[types.ModuleType, str]]:
    """Each `add_*` function of the NVIDIA pipeline, as its module and name."""
    from triton._C.libtriton import nvidia, passes

    for root in (passes, nvidia.passes):
        for module in vars(root).values():
            if isinstance(module, types.ModuleType):
                yield from ((module, name) for name in list(vars(module)) if name.startswith("add_"))


@functools.cache
def describe(module: types.ModuleType, name: str) -> Binding:
    from triton._C.libtriton import ir

    add = getattr(module, name)
    add = getattr(add, "__wrapped__", add)
    kinds = _kinds(add)
    short = name.removeprefix("add_")
    if hasattr(ir.pass_manager, "get_pipeline_str") and "other" not in kinds:
        return _discover(add, kinds, short)
    prefix = "triton-" if module.__name__.endswith("ttir") else "tritongpu-"
    flag, *options = _BEFORE_3_3.get(short, prefix + short.replace("_", "-")).split()
    return Binding(add, flag, kinds, (*options, *[None] * len(kinds))[: len(kinds)])


def _kinds(add: Any) -> tuple[str, ...]:
    signatures = re.findall(r"\((\w+: .*)\) ->", add.__doc__ or "")
    fullest = max(signatures, key=lambda signature: signature.count(": "), default="")
    return tuple(_kind(part) for part in fullest.split(", ")[1:] if ": " in part)


def _kind(parameter: str) -> str:
    annotation = parameter.split(": ")[1].lower()
    return next((kind for kind in ("cluster", "bool", "str", "int") if kind in annotation), "other")


def _discover(add: Any, kinds: tuple[str, ...], short: str) -> Binding:
    blanks = [_blank(kind) for kind in kinds]
    name, plain = _printed(add, blanks)
    options: list[str | None] = []
    for index, kind in enumerate(kinds):
        mark = {"bool": True, "int": _MARK, "str": str(_MARK)}.get(kind, blanks[index])
        marked = _printed(add, [*blanks[:index], mark, *blanks[index + 1 :]])[1]
        options.append(next((option for option in marked if marked[option] != plain.get(option)), None))
    fixed = {option: value for option, value in plain.items() if option not in options}
    return Binding(add, name or short.replace("_", "-"), kinds, tuple(options), fixed)


def _printed(add: Any, arguments: list[Any]) -> tuple[str, dict[str, str]]:
    from triton._C.libtriton import ir

    manager = ir.pass_manager(release.spare_context())
    add(manager, *arguments)
    found = re.search(r"([\w-]+(?:\{.*?\})?)[),]", manager.get_pipeline_str())
    return split_flag(found[1]) if found else ("", {})


@functools.cache
def table() -> dict[str, Binding]:
    return {binding.name: binding for binding in (describe(module, name) for module, name in adders())}


def resolve(flag: str) -> tuple[Binding, list[Any]]:
    import triton

    name, settings = split_flag(flag)
    if name not in table():
        near = difflib.get_close_matches(name, table(), n=1, cutoff=0.8)
        hint = f"did you mean --{near[0]}?" if near else "`passlab opt --list-passes` shows those it binds"
        raise PasslabError(f"--{name} is not a pass that the Triton {triton.__version__} wheel binds; {hint}")
    return table()[name], table()[name].arguments(settings)
