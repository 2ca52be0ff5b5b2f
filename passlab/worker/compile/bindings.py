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

from passlab.model.errors import NotBound, PasslabError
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
_AMDS_BEFORE_3_3 = {
    "to_llvmir": "convert-triton-amdgpu-to-llvm arch ftz",
    "builtin_func_to_llvmir": "convert-builtin-func-to-llvm ftz",
    "insert_instruction_sched_hints": "insert-instruction-sched-hints",
    "lower_instruction_sched_hints": "lower-insert-instruction-sched-hints variant",
    "decompose_unsupported_conversions": "decompose-unsupported-amd-conversions arch",
    "optimize_lds_usage": "optimize-amd-lds-usage target-arch lds-limit",
    "accelerate_matmul": "tritonamdgpu-accelerate-matmul arch-generation-name matrix-instruction-size kPack",
    "convert_to_buffer_ops": "tritonamdgpu-convert-buffer-ops",
    "stream_pipelinev2": "tritonamdgpu-stream-pipeline-v2 num_stages",
}
# What triton-opt uses for an option that is left out, where that is not zero, false or empty.
_DEFAULTS = {
    "num-stages": "3",
    "num_stages": "2",
    "num-warps": "4",
    "threads-per-warp": "32",
    "num-ctas": "1",
    "compute-capability": "80",
    "ptx-version": "80",
    "hoist-layout-conversion": "true",
    "producer-reg-dec": "40",
    "consumer-reg-inc": "232",
    "ftz": "true",
    "kPack": "1",
    "allow-buffer-atomics": "true",
    "max-shared-mem-size": "32768",
    "scratch-mem-size": "32768",
    "scratch-mem-alignment": "128",
    "granularity": "warp",
    "buffer-type": "shared",
}
# The passes that have another default than that.
_OWN_DEFAULTS = {
    ("triton-nvidia-gpu-fence-insertion", "compute-capability"): "90",
    ("nvgpu-warp-specialization", "num-stages"): "0",
    ("tritongpu-ping-pong-sync", "num-consumer-groups"): "1",
    ("triton-nvidia-gpu-proxy-fence-insertion", "compute-capability"): "90",
    ("tritonamdgpu-block-pingpong", "num-stages"): "2",
    ("lower-insert-instruction-sched-hints", "variant"): "default",
    ("triton-amdgpu-insert-instruction-sched-hints", "variant"): "none",
}
_TAKES_A_MANAGER = re.compile(r"\(\w+: [\w.:]*pass_manager\b")
_MARK = 7001


@dataclass(frozen=True)
class Binding:
    add: Callable[..., None]
    name: str
    kinds: tuple[str, ...]  # The type of each argument after the pass manager.
    options: tuple[str | None, ...]  # The option that each argument sets.
    fixed: dict[str, str] = field(default_factory=dict)  # Options that no argument reaches.
    choices: dict[str, dict[str, Any]] = field(default_factory=dict)  # For an option that is an enum, by their words.

    def flag(self, arguments: tuple[Any, ...]) -> str:
        settings = {option: _text(value) for option, value in zip(self.options, arguments) if option}
        return join_flag(self.name, settings)

    def arguments(self, settings: dict[str, str]) -> list[Any]:
        for option, value in settings.items():
            if option not in self.options and self.fixed.get(option) != value:
                offered = ", ".join(filter(None, self.options)) or "none"
                is_a_slip = difflib.get_close_matches(
                    option.lower(), [(each or "").lower() for each in self.options], cutoff=0.85
                )
                raise (PasslabError if is_a_slip else NotBound)(
                    f"this wheel cannot set {option} of {self.name}; the options it binds: {offered}"
                )
        return [self._argument(kind, option or "", settings) for kind, option in zip(self.kinds, self.options)]

    def default(self, option: str) -> str | None:
        return _OWN_DEFAULTS.get((self.name, option), _DEFAULTS.get(option))

    def _argument(self, kind: str, option: str, settings: dict[str, str]) -> Any:
        if (text := settings.get(option, self.default(option))) is None:
            return _blank(kind)
        if kind == "str":
            return text
        if kind == "bool" and text.lower() in ("true", "false", "1", "0"):
            return text.lower() in ("true", "1")
        if kind == "int" and re.fullmatch(r"-?\d{1,9}", text):
            return int(text)
        if text in (words := self.choices.get(option, {})):
            return words[text]
        wanted = " or ".join(words) or f"{'an' if kind == 'int' else 'a'} {kind}"
        raise PasslabError(f"option {option} of {self.name} takes {wanted}: {text!r}")


def _text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _members(kind: str) -> list[Any]:
    """Of one of Proton's enums. Any other kind has none."""
    from triton._C import libtriton

    enum = getattr(getattr(libtriton, "proton", None), kind, None)
    return list(enum.__members__.values()) if enum else []


def _blank(kind: str) -> Any:
    from triton._C.libtriton import nvidia

    plain = {"bool": False, "int": 0, "str": ""}
    return nvidia.ClusterInfo() if kind == "cluster" else plain.get(kind, next(iter(_members(kind)), None))


def adders() -> Iterator[tuple[types.ModuleType, str]]:
    """Each function that adds a pass to a manager, as its module and name."""
    from triton._C import libtriton

    backends = [getattr(libtriton, name).passes for name in ("amd", "nvidia") if hasattr(libtriton, name)]
    groups = [each for root in (libtriton.passes, *backends) for each in vars(root).values()]
    for module in (*groups, getattr(libtriton, "proton", None)):
        if isinstance(module, types.ModuleType):
            for name, function in list(vars(module).items()):
                if callable(function) and _TAKES_A_MANAGER.search(function.__doc__ or ""):
                    yield module, name


@functools.cache
def describe(module: types.ModuleType, name: str) -> Binding:
    from triton._C.libtriton import ir

    add = getattr(module, name)
    add = getattr(add, "__wrapped__", add)
    kinds = _kinds(add)
    short = name.removeprefix("add_")
    if hasattr(ir.pass_manager, "get_pipeline_str") and "other" not in kinds:
        return _discover(add, kinds, short)
    if ".amd." in module.__name__:
        known, prefix = _AMDS_BEFORE_3_3, "tritonamdgpu-"
    else:
        known, prefix = _BEFORE_3_3, "triton-" if module.__name__.endswith("ttir") else "tritongpu-"
    flag, *options = known.get(short, prefix + short.replace("_", "-")).split()
    return Binding(add, flag, kinds, (*options, *[None] * len(kinds))[: len(kinds)])


def _kinds(add: Any) -> tuple[str, ...]:
    signatures = re.findall(r"\((\w+: .*)\) ->", add.__doc__ or "")
    fullest = max(signatures, key=lambda signature: signature.count(": "), default="")
    return tuple(_kind(part) for part in fullest.split(", ")[1:] if ": " in part)


def _kind(parameter: str) -> str:
    annotation = parameter.split(": ")[1]
    if enum := re.search(r"\.proton\.(\w+)", annotation):
        return enum[1]
    return next((kind for kind in ("cluster", "bool", "str", "int") if kind in annotation.lower()), "other")


def _discover(add: Any, kinds: tuple[str, ...], short: str) -> Binding:
    blanks = [_blank(kind) for kind in kinds]
    name, plain = _printed(add, blanks)
    options: list[str | None] = []
    choices: dict[str, dict[str, Any]] = {}

    def printed_with(index: int, value: Any) -> dict[str, str]:
        return _printed(add, [*blanks[:index], value, *blanks[index + 1 :]])[1]

    for index, kind in enumerate(kinds):
        members = _members(kind)
        mark = members[-1] if members else {"bool": True, "int": _MARK, "str": str(_MARK)}.get(kind, blanks[index])
        marked = printed_with(index, mark)
        options.append(option := next((each for each in marked if marked[each] != plain.get(each)), None))
        if option and members:
            choices[option] = {printed_with(index, each)[option]: each for each in members}
    fixed = {option: value for option, value in plain.items() if option not in options}
    return Binding(add, name or short.replace("_", "-"), kinds, tuple(options), fixed, choices)


def _printed(add: Any, arguments: list[Any]) -> tuple[str, dict[str, str]]:
    from triton._C.libtriton import ir

    manager = ir.pass_manager(release.spare_context())
    add(manager, *arguments)
    found = re.search(r"([\w-]+(?:\{.*?\})?)[),]", manager.get_pipeline_str())
    return split_flag(found[1]) if found else ("", {})


@functools.cache
def table() -> dict[str, Binding]:
    """Of two bindings of one pass, that which sets more."""
    found = sorted((describe(module, name) for module, name in adders()), key=lambda binding: len(binding.options))
    return {binding.name: binding for binding in found}


def resolve(flag: str) -> tuple[Binding, list[Any]]:
    import triton

    name, settings = split_flag(flag)
    if name not in table() and name.startswith(("mlir-", "debug", "dump-")):
        raise NotBound(f"--{name} is a switch of triton-opt that no wheel binds")
    if name not in table():
        near = difflib.get_close_matches(name, table(), n=1, cutoff=0.8)
        hint = f"did you mean --{near[0]}?" if near else "`passlab opt --list-passes` shows those it binds"
        is_a_slip = "test" not in name and difflib.get_close_matches(name, table(), n=1, cutoff=0.95)
        raise (PasslabError if is_a_slip else NotBound)(
            f"--{name} is not a pass that the Triton {triton.__version__} wheel binds; {hint}"
        )
    return table()[name], table()[name].arguments(settings)
