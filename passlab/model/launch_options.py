"""Kernel parameters that are named like launch options.

In `kernel[grid](..., num_stages=2)` Triton gives the value to the compiler, and also to a parameter of that name.
So a cell with another `num_stages` has another value of that parameter too.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

from passlab.model.launch import Launch

VARIED = ("num_warps", "num_stages", "num_ctas")
# The keywords that mean something to a launch on some release.
KEYWORDS = frozenset(
    {
        *VARIED,
        *("grid", "warmup", "device", "device_type", "stream"),
        *("allow_fp8e4b15", "allow_fp8e4nv", "allowed_dot_input_precisions", "arch", "backend_name", "clc"),
        *("cluster_dims", "debug", "default_dot_input_precision", "deprecated_fp8_dot_operand_dtypes"),
        *("deprecated_fp8_dtypes", "enable_fp_fusion", "enable_reflect_ftz", "extern_libs"),
        *("fpsan_homomorphic_casts", "instrumentation_mode", "ir_override", "launch_cooperative_grid"),
        *("launch_pdl", "max_num_imprecise_acc_default", "maxnreg", "min_shared_mem", "num_buffers_warp_spec"),
        *("num_consumer_groups", "ptx_options", "ptx_version", "reg_dec_producer", "reg_inc_consumer"),
        *("sanitize_overflow", "sched4reg", "supported_fp8_dtypes", "warp_size"),
        *("allow_flush_denorm", "instruction_sched_variant", "kpack", "llvm_fn_attrs", "matrix_instr_nonkdim"),
        *("schedule_hint", "waves_per_eu"),
    }
)


def with_parameters(launch: Launch, values: Mapping[str, int]) -> Launch:
    """Gives those values to the compile-time parameters of those names, if the kernel has any."""
    parameters = tuple(
        dataclasses.replace(each, constant=str(values[each.name]))
        if each.name in values and each.constant is not None
        else each
        for each in launch.parameters
    )
    return launch if parameters == launch.parameters else dataclasses.replace(launch, parameters=parameters)


def launched_with(launch: Launch, warps: int | None, stages: int | None) -> Launch:
    """None, or the launch's own value, changes nothing."""
    wanted = {"num_warps": warps, "num_stages": stages}
    changed = {name: value for name, value in wanted.items() if value is not None and value != getattr(launch, name)}
    return with_parameters(launch, changed)
