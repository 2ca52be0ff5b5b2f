"""`cp.async`, `st.async`, and the groups in which asynchronous copies are waited for."""

from __future__ import annotations

import numpy as np

from passlab.emulator.decoding import Decoder, Reader, Run, decodes
from passlab.emulator.instructions.mbarriers import MBarriers
from passlab.emulator.instructions.moves import KINDS, PREFETCH_SIZES, VECTORS, packed_operands
from passlab.emulator.machine import Machine, Strand
from passlab.emulator.order import Queue
from passlab.emulator.regions import Access, Part
from passlab.emulator.shadow import Manner
from passlab.emulator.stops import Unmodelled
from passlab.emulator.values import DTYPES, UNITS, Array, packed
from passlab.model.emulation import Trouble

_BYTE = DTYPES["u8"]


def write_eventually(machine: Machine, target: Part, values: Array) -> None:
    """The write counts as under way from now until something has waited for its agent."""
    target.note_write(values)
    agents = np.broadcast_to(target.access.agent, (1, target.access.thread.shape[1]))
    acting = agents[np.broadcast_to(target.active.any(0), agents.shape)] if machine.schedule.late else agents
    machine.eventually(acting, lambda: target.write(values))


@decodes("cp.async")
def _copy(d: Decoder) -> Run:
    d.one_of(("ca", "cg"))
    d.one_of(("shared", "shared::cta"))
    d.need("global")
    d.choice(PREFETCH_SIZES)
    d.cache_policy()
    read_target, read_source, size = d.address(), d.address(), d.number()
    if size not in (4, 8, 16):
        raise Unmodelled("of that size")
    read_length = _length(d, size)

    def run(strand: Strand) -> None:
        machine, length = strand.machine, read_length(strand)
        machine.require(length <= size, strand.active, Trouble.COPY_TOO_LONG)
        agent = machine.order.agents(Queue.COPY, machine.batch.warp)
        target = Access(
            d.instruction, read_target(strand), size, strand.active, machine.batch.thread, agent, Manner.COPY
        )
        values = _read_start(machine, read_source(strand), size, length, strand.active)
        write_eventually(machine, machine.memory.locate("shared", target)[0], values)

    return run


def _length(d: Decoder, size: int) -> Reader:
    """How many bytes are read. The rest become zeros."""
    if d.operands and d.names.registers.get(str(d.operands[0])) == 1:
        read_is_ignored = d.source("pred")
        return lambda strand: np.where(read_is_ignored(strand), 0, size)
    return d.source("u32") if d.operands else d.reader(size, "u32")


def _read_start(machine: Machine, address: Array, size: int, length: Array, active: Array) -> Array:
    """The source is read at once. Only a race of the kernel's own could change it before the copy ends."""
    values = np.zeros((1, 1), UNITS[size])
    if (whole := active & (length == size)).any():
        loaded = machine.load("global", machine.access(address, size, whole))
        values = loaded if (whole == active).all() else np.where(whole, loaded, values)
    if (partial := active & (length > 0) & (length < size)).any():
        machine.require(address % size == 0, partial, Trouble.MISALIGNED)
        pieces = [_read_byte(machine, address + at, partial & (length > at)) for at in range(size)]
        values = np.where(partial, packed(pieces), values)
    return values


def _read_byte(machine: Machine, address: Array, active: Array) -> Array:
    return (
        machine.load("global", machine.access(address, 1, active)) * active if active.any() else np.zeros((1, 1), _BYTE)
    )


@decodes("st.async")
def _store_to_another_block(d: Decoder) -> Run:
    d.has("weak")
    d.has("shared::cluster")
    d.need("mbarrier::complete_tx::bytes")
    d.choice(VECTORS)
    kind, read_address = d.one_of(KINDS), d.address()
    readers, read_barrier = [d.reader(each, kind) for each in d.vector()], d.address()
    size, d.synchronises = len(readers) * DTYPES[kind].itemsize, True

    def run(strand: Strand) -> None:
        machine = strand.machine
        for barrier, threads in machine.part(MBarriers).live("cluster", read_barrier(strand), strand.active):
            agent = np.array([[barrier.agent]])
            access = Access(
                d.instruction, read_address(strand), size, threads, machine.batch.thread, agent, Manner.COPY
            )
            write_eventually(machine, machine.memory.locate("cluster", access)[0], packed_operands(strand, readers))
            barrier.deliver_bytes(threads, size)

    return run


def committing(*queues: Queue) -> Run:
    def run(strand: Strand) -> None:
        for queue in queues:
            strand.machine.order.commit(queue, strand.machine.batch.warps_of(strand.active))

    return run


def waiting(left_pending: int, *queues: Queue) -> Run:
    def run(strand: Strand) -> None:
        for queue in queues:
            strand.machine.order.wait(queue, strand.machine.batch.warps_of(strand.active), left_pending)

    return run


@decodes("cp.async.commit_group")
def _commit(d: Decoder) -> Run:
    return committing(Queue.COPY)


@decodes("cp.async.wait_group")
def _wait(d: Decoder) -> Run:
    return waiting(d.number(), Queue.COPY)


@decodes("cp.async.wait_all")
def _wait_for_all(d: Decoder) -> Run:
    commit, wait = committing(Queue.COPY), waiting(0, Queue.COPY)
    return lambda strand: commit(strand) or wait(strand)


@decodes("cp.async.bulk.commit_group")
def _commit_bulk(d: Decoder) -> Run:
    return committing(Queue.BULK_READ, Queue.BULK_WRITE)


@decodes("cp.async.bulk.wait_group")
def _wait_for_bulk(d: Decoder) -> Run:
    return waiting(d.number(), Queue.BULK_READ, *([] if d.has("read") else [Queue.BULK_WRITE]))
