"""One kernel of Inductor's, as people paste it: with its `triton_meta`, often with no imports, and with no launch.

Each torch spells that metadata in its own way, and for its own Triton, so it is spelled anew for those at hand.
"""

from __future__ import annotations

import ast
import sys
import types
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

_IMPORTS = """
import torch
import triton
import triton.language as tl
from torch._inductor.async_compile import AsyncCompile
from torch._inductor.runtime import triton_helpers, triton_heuristics
from torch._inductor.runtime.hints import AutotuneHint, DeviceProperties, ReductionHint, TileHint
from torch._inductor.runtime.triton_helpers import libdevice, math as tl_math
async_compile = AsyncCompile()
"""
_DESCRIPTORS = ("AttrsDescriptor", "instance_descriptor")
_RESPELLING = "passlab_respelled"


class _Hints(NamedTuple):
    """What Triton's `AttrsDescriptor` held, up to 3.2. Both list parameters by position."""

    divisible_by_16: Iterable[int] = ()
    equal_to_1: Iterable[int] = ()
    ids_of_folded_args: Iterable[int] = ()
    divisible_by_8: Iterable[int] = ()

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> _Hints:
        return cls(stored["arg_properties"]["tt.divisibility"], stored["arg_properties"]["tt.equal_to"])


def adapt(tree: ast.Module, main: types.ModuleType) -> None:
    if not {"triton_heuristics", "async_compile"} & {each.id for each in ast.walk(tree) if isinstance(each, ast.Name)}:
        return
    exec(_IMPORTS, vars(main))
    functions = (each for each in tree.body if isinstance(each, ast.FunctionDef))
    calls = (each for function in functions for each in function.decorator_list if isinstance(each, ast.Call))
    heuristics = [call for call in calls if any(each.arg == "triton_meta" for each in call.keywords)]
    if not heuristics or main.torch.__version__ < "2.7":  # An older one reads only its own spelling.
        return
    vars(main).update(dict.fromkeys(_DESCRIPTORS, _Hints), **{_RESPELLING: _respelled})
    for call in heuristics:
        call.func, call.args = ast.copy_location(ast.Name(_RESPELLING, ast.Load()), call), [call.func, *call.args]
    for statement in [each for each in tree.body if isinstance(each, ast.ImportFrom)]:
        statement.names = [each for each in statement.names if each.name not in _DESCRIPTORS]
        if not statement.names:
            tree.body.remove(statement)


def _respelled(heuristic: Any, *args: Any, triton_meta: dict[str, Any], **options: Any) -> Callable[[Any], Any]:
    import torch

    def decorate(kernel: Any) -> Any:
        if isinstance(sizes := options.get("size_hints"), list):  # Up to torch 2.5.
            axes = (name.removesuffix("numel") for name in kernel.arg_names if name.endswith("numel"))
            sizes = dict(zip(axes, sizes))
        if sizes:
            options["size_hints"] = {"r0_" if axis == "r" else axis: size for axis, size in sizes.items()}
        blocks = sum(f"{axis}BLOCK" in kernel.arg_names for axis in "XYZ")
        options["inductor_meta"] = {"grid_type": f"Grid{blocks or 1}D", **options.get("inductor_meta", {})}
        torch.version.hip = (torch.version.hip or "7.0.0") if triton_meta["device"].type == "hip" else None
        tuner = heuristic(*args, triton_meta=_for_this_triton(triton_meta, kernel), **options)(kernel)
        if "RBLOCK" in kernel.arg_names:  # Up to torch 2.6.
            tuner.inductor_meta["dynamic_scale_rblock"] = False
            for config in tuner.configs:
                config.kwargs = {name.replace("R0_", "R"): value for name, value in config.kwargs.items()}
        return tuner

    return decorate


def _for_this_triton(meta: dict[str, Any], kernel: Any) -> dict[str, Any]:
    from torch._inductor.runtime.hints import AttrsDescriptorWrapper
    from torch._inductor.utils import triton_version_uses_attrs_dict

    def by_name(values: dict[Any, Any]) -> dict[str, Any]:
        return {kernel.arg_names[key] if isinstance(key, int) else key: value for key, value in values.items()}

    signature, constants, (hints,) = by_name(meta["signature"]), by_name(meta["constants"]), meta["configs"]
    if triton_version_uses_attrs_dict():
        if isinstance(hints, dict):
            return meta
        passed = {name: kind for name, kind in signature.items() if name not in constants}
        signature = dict.fromkeys(kernel.arg_names, "constexpr") | passed
    elif isinstance(hints, dict):
        signature = {name: kind for name, kind in signature.items() if kind != "constexpr"}
        hints = _Hints([at for (at,), said in hints.items() if ["tt.divisibility", 16] in said])
    described = AttrsDescriptorWrapper(tuple(hints.divisible_by_16), tuple(hints.equal_to_1))
    return {**meta, "signature": signature, "constants": constants, "configs": [described]}


def compile_unlaunched(main: types.ModuleType) -> None:
    """With each config that Inductor's heuristics give it."""
    if heuristics := sys.modules.get("torch._inductor.runtime.triton_heuristics"):
        for kernel in list(vars(main).values()):
            if type(kernel) is heuristics.CachingAutotuner and not kernel.launchers:
                kernel.precompile()
