"""Nothing that passlab made up passes for data, and the kernel is called wrong only where that is shown."""

import shlex

import pytest
from support import DATA, IMPORTS, NEW, OLD, passlab, repro, write

KERNEL_FOR_EACH_CASE = (
    IMPORTS
    + """

@triton.jit
def gather(index, x, out, CASE: tl.constexpr):
    i = tl.arange(0, 64)
    tl.store(out + i, 3 * tl.load(x + tl.load(index + i)))


@triton.jit
def opaque(x, out):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [tl.load(x + i)], tl.float32, True, 1))


@triton.jit
def through_an_address(address):
    tl.store(address.to(tl.pointer_type(tl.float32)), 1.0)


@triton.jit
def accumulate(x, total, CASE: tl.constexpr):
    i = tl.arange(0, 64)
    if CASE == "exchanged into empty":
        tl.atomic_xchg(total + i, tl.load(x + i))
    else:
        tl.atomic_add(total + i, tl.load(x + i))


@triton.jit
def hinted(x, out, start, CASE: tl.constexpr):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.load(x + tl.multiple_of(tl.load(start), 16) + i))


@triton.jit
def described(x, out, stride, CASE: tl.constexpr):
    tile = tl.make_tensor_descriptor(x, [8, 8], [stride, 1], [8, 8]).load([0, 0])
    tl.store(out + tl.arange(0, 8)[:, None] * 8 + tl.arange(0, 8), tile)


def launch(case, x, index=None, out=None):
    out = torch.empty(64, device="cuda") if out is None else out
    gather[(1,)](torch.arange(64, device="cuda") if index is None else index, x, out, case)
    return out


def data(*shape):
    return torch.randn(shape or 64, device="cuda")

"""
)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    body = """
        import pickle

        source, unknown = data(), data()
        opaque[(1,)](source, unknown)
        launch("zeros", torch.zeros(64, device="cuda"))
        launch("empty indices", data(), torch.empty(64, dtype=torch.int32, device="cuda"))
        launch("filled after empty", torch.empty(64, device="cuda").normal_())
        for case in ("added to empty", "exchanged into empty"):
            accumulate[(1,)](data(), torch.empty(64, device="cuda"), case)
        accumulate[(1,)](data(), torch.zeros(64, device="cuda"), "added to zeros")
        accumulate[(1,)](data(), unknown.clone(), "added to an unknown")
        half_written = launch("first half", data(), out=torch.empty(128, device="cuda"))
        launch("written half", half_written)
        launch("unwritten half", half_written, torch.arange(64, device="cuda") + 1)
        for case, slices in {
            "all but the first": [slice(1, None)],
            "the first too": [slice(1, None), 0],
            "every other": [slice(None, None, 2)],
            "odd and even": [slice(None, None, 2), slice(1, None, 2)],
            "all that is read": [slice(64)],
        }.items():
            x = torch.empty(70, device="cuda")
            for part in slices:
                x[part] = data(70)[part]
            launch(case, x)
        padded = torch.empty(1000, 4, device="cuda")
        padded[:, :3] = data(1000, 3)
        launch("the last of many gaps", padded.view(-1)[-64:])
        launch("summed with a gap", half_written.view(2, 64).sum(0))
        launch("copied and cut", half_written.double().float()[:64])
        hinted[(1,)](data(80), data(), torch.tensor([16], device="cuda"), "true hint")
        hinted[(1,)](data(80), data(), torch.tensor([3], device="cuda"), "false hint")
        triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device="cuda"))
        described[(1,)](data(8, 12), data(8, 8), 12, "aligned rows")
        described[(1,)](data(8, 9), data(8, 8), 9, "unaligned rows")
        table = data()
        through_an_address[(1,)](table.data_ptr())
        launch("written through its address", table)
        launch("result already there", source, out=3 * source)
        launch("ones", torch.ones(64, device="cuda"))
        launch("zeros first", torch.zeros(64, device="cuda")), launch("zeros first", data())
        launch("after an opaque kernel", unknown)
        launch("input of an opaque kernel", source)
        launch("from a list", torch.tensor([unknown[0]] * 64, device="cuda") + data())
        launch("pickled", pickle.loads(pickle.dumps(unknown)))
        launch("two kernels on", launch("after an opaque kernel", unknown))
        launch("into an unknown buffer", data(), out=unknown)
        launch("overwritten", unknown)
        launch("large", (data(1100, 1100) @ data(1100, 1100))[0].clone())
        for call in range(70):
            launch("late call strays", data(), torch.arange(64, device="cuda") + (call == 69))
        launch("too large", data()), launch("too large", torch.empty(1 << 27, device="cuda"))
        opaque[(1,)](data(), unknown)
        print(unknown.sum().item(), triton.testing.do_bench(lambda: None))
        launch("after printing", data())
        launch("sized by an output", data(int(unknown.isnan().sum()) + 8))
    """
    script = write(tmp_path_factory.mktemp("inputs"), body, KERNEL_FOR_EACH_CASE)
    ran = repro(script, "--verify", "--strict")
    return ran, {row["constants"].get("CASE", "").strip("'"): row for row in ran.rows}


@pytest.mark.xdist_group("made_up_inputs")
@pytest.mark.parametrize(
    ("case", "verified", "why"),
    [
        ("zeros", None, "too weak"),
        ("empty indices", None, "as torch.empty left it"),
        ("filled after empty", True, "agrees"),
        ("written half", True, "agrees"),
        ("unwritten half", None, "as torch.empty left it"),
        ("all but the first", None, "as torch.empty left it"),
        ("the first too", True, "agrees"),
        ("every other", None, "as torch.empty left it"),
        ("odd and even", True, "agrees"),
        ("all that is read", True, "agrees"),
        ("the last of many gaps", None, "as torch.empty left it"),
        ("summed with a gap", None, "as torch.empty left it"),
        ("copied and cut", True, "agrees"),
        ("aligned rows", True, "agrees"),
        ("unaligned rows", None, "no multiple of 16 bytes"),
        ("true hint", True, "agrees"),
        ("false hint", None, "multiple_of hint is false"),
        ("added to empty", None, "as torch.empty left it"),
        ("exchanged into empty", True, "agrees"),
        ("added to zeros", True, "agrees"),
        ("added to an unknown", None, "total is made up"),
        ("written through its address", None, "x is made up"),
        ("result already there", True, "also with random values"),
        ("ones", True, "also with random values"),
        ("zeros first", True, "agrees"),
        ("after an opaque kernel", None, "x is made up"),
        ("input of an opaque kernel", True, "agrees"),
        ("from a list", None, "x is made up"),
        ("pickled", None, "x is made up"),
        ("two kernels on", None, "x is made up"),
        ("into an unknown buffer", True, "agrees"),
        ("overwritten", True, "agrees"),
        ("large", None, "too costly"),
        ("late call strays", None, "the kernel's own mistake"),
        ("too large", None, "not kept"),
        ("after printing", True, "agrees"),
        ("sized by an output", None, "went on with a kernel's output"),
    ],
)
def test_only_the_scripts_own_inputs_verify(inputs, case, verified, why):
    ran, rows = inputs
    row = rows[case]
    strays = case == "late call strays"
    assert (row["status"], row["verified"], row["kernel_is_wrong"]) == (
        "gpu_fault" if strays else "ok",
        verified,
        strays,
    )
    assert why in row["message" if strays else "reason"]
    assert (ran.status, ran.json["partial"]) == (1, True)


def test_a_failing_check_convicts_only_beyond_rounding(tmp_path):
    body = """
        import numpy, unittest

        @triton.autotune([triton.Config({"B": b}) for b in (32, 64)], key=[], reset_to_zero=["reset"])
        @triton.jit
        def count(reset, forgotten, B: tl.constexpr):
            tl.atomic_add(reset, B)
            tl.atomic_add(forgotten, B)

        reset, forgotten = (torch.zeros(1, dtype=torch.int32, device="cuda") for _ in range(2))
        count[lambda meta: (64 // meta["B"],)](reset, forgotten)
        calls = torch.zeros(1, dtype=torch.int32, device="cuda")
        triton.testing.do_bench(lambda: count.fn[(1,)](reset.clone(), calls, 1))
        assert calls.item() == 1  # wrong
        x = data()
        y, near, far = launch(0, x), 3 * x * (1 + 2e-7), 3.1 * x
        assert reset.item() == 64
        assert forgotten.item() == 64  # wrong
        assert torch.equal(y, near)  # undecided
        assert torch.allclose(y, far)  # wrong
        torch.testing.assert_close(y, near, rtol=0, atol=0)  # undecided
        torch.testing.assert_close(y.cpu(), far.cpu())  # wrong
        numpy.testing.assert_allclose(y.cpu().numpy(), far.cpu().numpy())  # wrong
        error = (y.double() - far).abs().max().item()
        assert error < 1e-4  # wrong
        assert (y - near).abs().max() == 0  # undecided
        assert torch.equal((y * 1e8).sin(), (near * 1e8).sin())  # undecided
        assert not torch.equal(y, far)
        with unittest.TestCase().assertRaises(AssertionError):
            torch.testing.assert_close(y, far)
        staging = x.cpu().numpy()
        uploaded = torch.as_tensor(staging, device="cuda")
        staging[:] = 0
        assert torch.allclose(launch(0, uploaded), 3 * x)
        print("match" if torch.allclose(y, far) else "differ")
        torch.cuda.CUDAGraph().replay()
        torch.testing.assert_close(y, far)
        assert y.shape == (65,)
    """
    script = write(tmp_path, body, KERNEL_FOR_EACH_CASE)
    ran = repro(script, "--verify", "--strict")
    for number, line in enumerate(script.read_text().splitlines(), 1):
        said = " ".join(note for note in ran.json["notes"] if f"check at case.py:{number} " in note)
        assert ("fails on the reference too" in said, "is undecided" in said) == (
            "# wrong" in line,
            "# undecided" in line,
        )
    assert sum("is false on the reference" in note for note in ran.json["notes"]) == 1
    assert "with AssertionError" in ran.json["notes"][0] and "after reading" not in ran.json["notes"][0]
    assert ran.status == 1


def test_a_test_that_fails_under_pytest_is_a_failing_check(tmp_path):
    body = """
        import pytest

        def test_wrong():
            x = data()
            error = (launch(0, x) - 2 * x).abs().max().item()
            assert error < 1e-3

        if __name__ == "__main__":
            pytest.main([__file__, "-p", "no:cacheprovider"])
    """
    ran = repro(write(tmp_path, body, KERNEL_FOR_EACH_CASE), "--verify", "--strict", cwd=tmp_path)
    assert ran.status == 1 and any("fails on the reference too" in note for note in ran.json["notes"])


def test_every_config_is_given_a_call_whose_key_was_tuned_before(tmp_path):
    body = """
        @triton.autotune([triton.Config({"B": b}) for b in (32, 64)], key=[])
        @triton.jit
        def copy(x, out, B: tl.constexpr):
            i = tl.program_id(0) * B + tl.arange(0, B)
            tl.store(out + i, tl.load(x + i))

        for n in (64, 96):
            copy[lambda meta: (triton.cdiv(n, meta["B"]),)](data(n), data(n))
    """
    script = write(tmp_path, body, KERNEL_FOR_EACH_CASE)
    ran = passlab("repro", script, "--arch", "sm_100", "--verify", "--no-run")  # Which the emulator does not run.
    assert [line.split()[3:] for line in ran.out.splitlines()[2:4]] == [["verified", "B=32"], ["strays", "B=64"]]
    assert ran.status == 0 and "2 ok (1 verified, 1 not)" in ran.out
    rows = repro(script, "--verify").rows
    assert [(row["status"], row["kernel_is_wrong"]) for row in rows] == [("ok", False), ("gpu_fault", True)]


def test_front_ends_that_disagree_are_a_finding(tmp_path):
    body = """
        @triton.jit
        def rows(x, out, CHECKED: tl.constexpr):
            tile = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)
            tl.store(out + tile, tl.softmax(tl.load(x + tile), dim=1))

        x, out = data(16, 16), data(16, 16)
        rows[(1,)](x, data(16, 16), False)
        rows[(1,)](x, out, True)
        launch(0, x)
        torch.testing.assert_close(out, x.softmax(1))
    """
    ran = repro(write(tmp_path, body, KERNEL_FOR_EACH_CASE), "--verify", "--triton", f"3.8.0,{NEW}")
    assert ran.statuses == ["wrong_result", "wrong_result", "ok", "wrong_result", "ok", "ok"]
    assert ["nothing says which is right" in row["message"] for row in ran.rows[:2]] == [True, False]
    assert (ran.rows[1]["pass"], ran.rows[1]["symptom"]["kind"]) == (None, "front_ends_disagree")
    assert sorted(note.partition(",")[0] for note in ran.json["notes"]) == ["on 3.8.0 sm_90", f"on {NEW} sm_90"]


@pytest.mark.slow
def test_the_next_step_after_front_ends_disagree_finds_them_again(tmp_path):
    body = """
        @triton.jit
        def unpack(x, out):
            i = tl.arange(0, 64)
            tl.store(out + i, (tl.load(x + i) & 15) - 8)

        x, out = torch.randint(0, 255, (64,), device="cuda", dtype=torch.uint8), data()
        unpack[(1,)](x, out)
        torch.testing.assert_close(out, (x & 15) - 8.0)
    """
    script, cell = write(tmp_path, body, KERNEL_FOR_EACH_CASE), ("--arch", "sm_90", "--verify")
    hints = passlab("repro", script, *cell, "--no-run", "--triton", f"3.1.0,{NEW}").out.splitlines()
    fixed = passlab(*shlex.split(hints[hints.index("To find a workaround:") + 1])[1:])
    assert fixed.status == 1 and "3.1.0" in fixed.out
    alone = passlab("fix", script, *cell, "--triton", NEW)
    assert "Nothing to fix" not in alone.out and "fails on the reference too" in alone.out


def test_a_stray_access_that_a_pass_brings_in_is_its_fault():
    full, row = repro(DATA / "batch_token_total.py", "--verify").rows
    assert full["verified"] is True
    assert (row["status"], row["pass"], row["kernel_is_wrong"]) == ("gpu_fault", "tritongpu-fuse-nested-loops", False)
    assert "tl.load(length)" in (DATA / "batch_token_total.py").read_text().splitlines()[row["location"]["line"] - 1]


@pytest.mark.parametrize("size", ["len(str(launch(0, data())))", "8 + torch.cuda.max_memory_allocated()"])
def test_text_and_figures_of_memory_are_made_up_too(tmp_path, size):
    ran = repro(write(tmp_path, f"launch(1, data({size}))", KERNEL_FOR_EACH_CASE))
    assert ran.json["partial"] and "went on with" in ran.json["notes"][0]


def test_a_rejected_config_writes_nothing_and_a_graph_leaves_the_rest_undecided(tmp_path):
    body = """
        @triton.autotune([triton.Config({"B": b}) for b in (32, 64)], key=[])
        @triton.jit
        def copy(x, out, B: tl.constexpr):
            tl.static_assert(B == 64)
            tl.store(out + tl.arange(0, B), tl.load(x + tl.arange(0, B)))

        x, out, index = data(), data(), torch.arange(64, device="cuda")
        copy[(1,)](x, out)
        launch("tuned", out)
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            index += 64
        launch("after a capture", x, index)
    """
    ran = repro(write(tmp_path, body, KERNEL_FOR_EACH_CASE), "--verify")
    assert ran.statuses == ["rejected", "ok", "ok", "ok"] and ran.json["partial"]
    assert [row["verified"] for row in ran.rows[1:]] == [True, True, None]
    assert not ran.rows[3]["kernel_is_wrong"] and "CUDA graph" in ran.rows[3]["reason"]


def test_a_check_that_passes_on_unwritten_zeros_is_undecided(tmp_path):
    body = """
        x = data()
        out = launch(0, x, out=torch.empty(128, device="cuda"))
        assert torch.allclose(out[:64], 3 * x)
        assert torch.allclose(out.double()[:64], 3 * x.double())
        out.mul_(1)
        assert torch.allclose(out, torch.cat([3 * x, torch.zeros_like(x)]))
    """
    script = write(tmp_path, body, KERNEL_FOR_EACH_CASE)
    ran = repro(script, "--verify", "--strict")
    (note,) = ran.json["notes"]
    assert ran.status == 2 and f":{len(script.read_text().strip().splitlines())} is undecided: it passes" in note


def test_no_check_passes_beyond_a_launch_that_a_gpu_refuses(tmp_path):
    body = "x = data()\nassert torch.allclose(launch(0, x, torch.arange(64)), 3 * x)"
    ran = repro(write(tmp_path, body, KERNEL_FOR_EACH_CASE), "--verify")
    assert (ran.statuses, ran.json["notes"]) == (["rejected"], [])


def test_offsets_between_tensors_and_the_order_of_ties_are_not_held_against_a_kernel(tmp_path):
    body = """
        @triton.jit
        def reach(base, offsets, out):
            row, i = tl.program_id(0), tl.arange(0, 64)
            tl.store(out + row * 64 + i, tl.load(base + tl.load(offsets + row) + i))

        keys = torch.randint(0, 4, (4, 256), device="cuda")
        order = torch.argsort(keys * 256 + torch.arange(256, device="cuda"), 1)
        assert torch.equal(launch(order), 2 * keys.argsort(1)) and torch.equal(order, torch.sort(keys, dim=1).indices)
        rows = [torch.randn(64, device="cuda") for _ in range(3)]
        offsets = torch.tensor([(each.data_ptr() - rows[0].data_ptr()) // 4 for each in rows], device="cuda")
        reach[(3,)](rows[0], offsets, torch.empty(3, 64, device="cuda"))
    """
    script = write(tmp_path, body)
    ran = repro(script, "--verify", "--strict")
    assert ran.status == 2
    assert [(row["verified"], row["kernel_is_wrong"]) for row in ran.rows] == [(True, False), (None, False)]
    assert "not that of any argument" in ran.rows[1]["reason"]
    assert passlab("check", script, "--arch", "sm_90").status == 0


def test_a_tensor_too_large_to_compute_can_be_resized(tmp_path):
    body = "x = torch.randn(1 << 28, device='cuda')\nlaunch(x.resize_(1 << 29))"
    ran = repro(write(tmp_path, body), "--verify")
    assert (ran.statuses, ran.json["partial"], ran.rows[0]["verified"]) == (["ok"], False, None)


@pytest.mark.parametrize(
    ("check", "status"),
    [
        ("torch.testing.assert_close(launch(x), 2 * x.half())", 1),
        ("import numpy\nprint(numpy.allclose(launch(x).cpu().numpy(), x.cpu().numpy()))", 2),
        ("import numpy\nprint(numpy.allclose(launch(x).cpu().numpy(), 2 * x.cpu().numpy()))", 0),
    ],
    ids=["types differ", "false in NumPy", "true in NumPy"],
)
def test_checks_that_no_rounding_explains(tmp_path, check, status):
    script = write(tmp_path, f"x = torch.randn(300, device='cuda')\n{check}")
    assert repro(script, "--verify", "--strict").status == status


def test_an_old_front_end_is_blamed_for_its_sign_extension_alone(tmp_path):
    body = """
        @triton.jit
        def look_up(codes, table, out, SIZE: tl.constexpr):
            i = tl.arange(0, 256)
            tl.store(out + i, tl.load(table + tl.load(codes + i)))

        codes = torch.arange(256, device="cuda").to(torch.uint8)
        for size in (256, 100):
            look_up[(1,)](codes, torch.randn(size, device="cuda"), torch.empty(256, device="cuda"), size)
    """
    script = write(tmp_path, body)
    rows = repro(script, "--verify", "--triton", f"{OLD},{NEW}").rows
    assert [row["kernel_is_wrong"] for row in rows] == [False, True, False, True]
    assert "sign-extends" in rows[0]["message"] and rows[2]["verified"]
