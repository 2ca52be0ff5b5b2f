"""Small kernels, written in PTX: what ends a run, what is a hazard, and what the emulator declines to judge."""

import math
import time

import numpy as np
import pytest

from passlab.emulator.batch import Geometry
from passlab.emulator.hazards import weigh_conflicts
from passlab.emulator.launch import Launch
from passlab.emulator.program import Program
from passlab.emulator.stops import GaveUp
from passlab.model.emulation import CannotEmulate, HazardKind, NotModelled, Trouble
from passlab.model.launch import Location

pytestmark = pytest.mark.quick

THREADS = 128
KERNEL = """.version 8.0
.target sm_90a
.address_size 64
.extern .shared .align 16 .b8 smem[];
.visible .entry kernel(.param .u64 source, .param .u64 target) {{
.reg .b64 %source, %target, %in, %out, %w<4>;
.reg .b32 %t, %block, %own, %far, %value, %r<4>;
.reg .pred %p<3>;
mov.u32 %t, %tid.x; mov.u32 %block, %ctaid.x; mad.lo.u32 %r0, %block, 128, %t;
ld.param.u64 %source, [source]; mad.wide.u32 %in, %r0, 4, %source;
ld.param.u64 %target, [target]; mad.wide.u32 %out, %r0, 4, %target;
mov.u32 %r0, smem; mad.lo.u32 %own, %t, 4, %r0; xor.b32 %r1, %t, 64; mad.lo.u32 %far, %r1, 4, %r0;
ld.global.b32 %value, [%in];
{}
st.global.b32 [%out], %value;
ret;
}}
.file 1 "case.py"
"""


def launch_of(*lines, blocks=2, seconds=30):
    """Each thread loads %value, runs the lines, and stores it. Line n of them claims to be line n of case.py."""
    body = "\n".join(f".loc 1 {number} 0\n{line}" for number, line in enumerate(lines, 1))
    program, geometry = Program(KERNEL.format(body), "kernel"), Geometry((blocks, 1, 1), (1, 1, 1), THREADS)
    launch = Launch(program, geometry, 4 * THREADS + 16, time.monotonic() + seconds)
    source = np.arange(1, blocks * THREADS + 1, dtype=np.uint32).tobytes()
    addresses = launch.allocate("source", source), launch.allocate("target", len(source))
    launch.parameters = [each.to_bytes(8, "little") for each in addresses]
    return launch


def weighed(*lines):
    launch = launch_of(*lines)
    run = launch.run(range(2))
    assert run.fault is None
    return weigh_conflicts(launch, run, range(2))


STORE, LOAD_FAR, BARRIER = "st.shared.b32 [%own], %value;", "ld.shared.b32 %value, [%far];", "bar.sync 0;"
COPY, LOAD_OWN = "cp.async.ca.shared.global [%own], [%in], 4; cp.async.commit_group;", "ld.shared.b32 %value, [%own];"
MBARRIER = "[%r0+512]"
NEW_MBARRIER = f"setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 {MBARRIER}, 128; bar.sync 0;"
ARRIVE = f"mbarrier.arrive.shared.b64 _, {MBARRIER};"
WAIT = f"again: mbarrier.try_wait.parity.shared.b64 %p1, {MBARRIER}, 0; @!%p1 bra again;"
LOAD_FAR_OUTPUT = "xor.b64 %w0, %out, 256; ld.global.b32 %r2, [%w0]; add.u32 %value, %value, %r2;"
# The lines, the position of the one that orders them, and without that the hazard and the lines of its accesses.
ORDERED = {
    "a read after a write": ([STORE, BARRIER, LOAD_FAR], 1, HazardKind.RACE, {1, 3}),
    "a write after a read": ([STORE, BARRIER, LOAD_FAR, BARRIER, STORE], 3, HazardKind.RACE, {3, 5}),
    "a copy": ([COPY, "cp.async.wait_group 0;", LOAD_OWN], 1, HazardKind.MISSING_WAIT, {1, 3}),
    "another warp's copy": ([COPY, "cp.async.wait_all;", BARRIER, LOAD_FAR], 2, HazardKind.RACE, {1, 4}),
    "an mbarrier": ([NEW_MBARRIER, STORE, ARRIVE, WAIT, LOAD_FAR], 3, HazardKind.RACE, {2, 5}),
    "unwritten memory": ([STORE, LOAD_OWN], 0, HazardKind.UNWRITTEN, {2}),
    "global memory": (
        ["st.global.b32 [%out], %value;", BARRIER, LOAD_FAR_OUTPUT, BARRIER],
        1,
        HazardKind.RACE,
        {1, 3},
    ),
}


@pytest.mark.parametrize("name", ORDERED)
def test_accesses_are_a_hazard_only_without_what_orders_them(name):
    lines, position, kind, witness = ORDERED[name]
    right = weighed(*lines)
    assert (right.hazard, right.unsettled, right.harmless) == (None, None, 0)
    hazard = weighed(*lines[:position], "", *lines[position + 1 :]).hazard
    assert hazard.kind is kind
    assert {each.location.line for each in (hazard.first, hazard.second) if each} == witness
    if kind is HazardKind.RACE:
        assert hazard.first.thread ^ hazard.second.thread == 64


def test_a_wait_that_leaves_the_newest_group_pending_does_not_cover_it():
    assert weighed(COPY, "cp.async.wait_group 1;", LOAD_OWN).hazard.kind is HazardKind.MISSING_WAIT
    assert weighed(COPY, "cp.async.commit_group; cp.async.wait_group 1;", LOAD_OWN).hazard is None


def test_threads_race_at_one_place_only_if_their_values_differ():
    read_back = [BARRIER, "ld.shared.b32 %value, [%r0];"]
    assert weighed("st.shared.b32 [%r0], %block;", *read_back).hazard is None
    assert weighed("st.shared.b32 [%r0], %t;", *read_back).hazard.kind is HazardKind.RACE


def test_a_race_whose_value_is_dropped_is_harmless():
    found = weighed(STORE, "ld.shared.b32 %r2, [%far];")
    assert (found.hazard, found.unsettled, found.harmless > 0) == (None, None, True)


def test_blocks_race_with_each_other():
    hazard = weighed("xor.b64 %w0, %out, 512; ld.global.b32 %r2, [%w0]; add.u32 %value, %value, %r2;").hazard
    assert {hazard.first.block, hazard.second.block} == {(0, 0, 0), (1, 0, 0)}


def test_the_order_of_atomics_is_no_hazard():
    assert weighed("atom.global.add.u32 %value, [%source], 1;").hazard is None


IN_ONE_THREAD = "setp.eq.u32 %p0, %value, 200;"  # Thread 71 of block 1.


@pytest.mark.parametrize(
    ("line", "trouble"),
    [
        ("@%p0 ld.global.b32 %value, [%in+2];", Trouble.MISALIGNED),
        ("@%p0 ld.global.b32 %value, [%source+1024];", Trouble.STRAY),
        ("@%p0 st.global.b32 [%target+-4], %value;", Trouble.STRAY),
        ("@%p0 st.shared.b32 [%r0+528], %value;", Trouble.STRAY),
        ("@%p0 trap;", Trouble.TRAP),
        (f"@%p0 {ARRIVE}", Trouble.NO_MBARRIER),
    ],
)
def test_a_fault_names_its_thread_and_line(line, trouble):
    fault = launch_of(IN_ONE_THREAD, line).run(range(2)).fault
    site = fault.site
    assert (fault.trouble, site.block, site.thread, site.location) == (trouble, (1, 0, 0), 71, Location("case.py", 2))


def test_a_wait_that_nothing_ends_is_a_deadlock():
    fault = launch_of(NEW_MBARRIER, f"@!%p0 {ARRIVE}", WAIT).run(range(2)).fault
    assert (fault.trouble, fault.site.location.line) == (Trouble.DEADLOCK, 3)


def test_a_wait_for_a_block_that_was_not_run_is_no_deadlock():
    spin = "spin: ld.volatile.global.b32 %r2, [%target+512]; setp.eq.u32 %p0, %r2, 0; @%p0 bra spin;"
    with pytest.raises(GaveUp) as stop:
        launch_of(spin).run([0])
    assert stop.value.obstacle is CannotEmulate.WAITS_FOR_OTHER_BLOCKS


@pytest.mark.parametrize(
    "line",
    ["vadd.u32.u32.u32 %value, %t, %t;", "add.novel.u32 %value, %t, %t;", "mov.u32 %value, %smid;"],
)
def test_what_is_not_modelled_is_named_if_it_is_reached(line):
    with pytest.raises(GaveUp) as stop:
        launch_of(line).run(range(2))
    assert isinstance(stop.value.obstacle, NotModelled) and line.split()[0] in stop.value.obstacle.name
    assert launch_of("bra over;", line, "over:").run(range(2)).fault is None


def test_an_endless_loop_ends_at_the_limit():
    with pytest.raises(GaveUp) as stop:
        launch_of("more: add.u32 %value, %value, 1; bra more;", seconds=0.2).run(range(2))
    assert stop.value.obstacle is CannotEmulate.TOO_SLOW


def test_a_grid_gives_the_same_in_batches_of_any_size():
    launch, blocks = launch_of(STORE, BARRIER, LOAD_FAR, blocks=300), range(300)
    expected = (np.arange(300 * THREADS, dtype=np.uint32) ^ 64) + 1
    for size in (0, 1, 7):
        assert launch.run(blocks, batch_size=size).buffers[1].contents() == expected.tobytes()
    assert len(launch.run(blocks, work=1).programs) < len(launch.run(blocks, work=math.inf).programs) == 300


def test_a_race_shows_though_the_last_replica_to_run_is_right():
    replicated = "and.b32 %r1, %t, 31; mad.lo.u32 %r2, %r1, 16, %r0; ld.shared.b32 %value, [%r2];"
    one_row = "mad.lo.u32 %r1, %block, 128, %r1; mad.wide.u32 %out, %r1, 4, %target;"
    assert weighed(STORE, BARRIER, replicated, BARRIER, one_row).hazard is None
    assert weighed(STORE, replicated, BARRIER, one_row).hazard.kind is HazardKind.RACE


def test_a_race_shows_though_zeros_in_the_place_of_its_value_would_do():
    greatest = "ld.shared.b32 %r2, [%far]; add.u32 %value, %value, 1000; max.u32 %value, %value, %r2;"
    assert weighed(STORE, greatest).hazard.kind is HazardKind.RACE
