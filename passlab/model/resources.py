"""Whether a binary fits on a GPU."""

from __future__ import annotations

from passlab.model.cards import typical_device
from passlab.model.compiled import Binary
from passlab.model.problems import Excess, TooManyRegisters, TooManyThreads, TooMuchSharedMemory, TooMuchTensorMemory
from passlab.model.target import MAX_THREADS, Target, tensor_memory_columns, threads_that_fit

# What ptxas says of a kernel that is too large for the GPU.
TOO_BIG = r"too much shared data|[Ii]nsufficient registers|[Rr]egister allocation failed|too much .* memory"


def excess(arch: Target, binary: Binary) -> Excess | None:
    limit = typical_device(arch).shared_bytes
    if limit is not None and binary.shared > limit:
        return TooMuchSharedMemory(binary.shared, arch, limit)
    if binary.tensor_memory > tensor_memory_columns(arch):
        return TooMuchTensorMemory(binary.tensor_memory, tensor_memory_columns(arch))
    if binary.threads > MAX_THREADS:
        return TooManyThreads(binary.threads, MAX_THREADS)
    if binary.registers and binary.threads > threads_that_fit(binary.registers):
        return TooManyRegisters(binary.registers, binary.threads, threads_that_fit(binary.registers))
    return None
