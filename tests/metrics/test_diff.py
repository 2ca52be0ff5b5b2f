import pytest
from support import DATA, IMPORTS, NEW, OLD, assert_refused, passlab, write

SPILLS = DATA / "metrics/spills.py"
RELEASES = """
IS_NEW = tl.constexpr(not triton.__version__.startswith("3.2"))

@triton.jit
def copy(x, y, stride):
    i = tl.arange(0, 1024)
    at = i * stride if IS_NEW else i
    tl.store(
        y + i,
        tl.load(x + at),  # <b>`|
    )

@triton.jit
def steady(y):
    tl.store(y + tl.arange(0, 128), 1.0)

x = torch.zeros(4096, device="cuda")
steady[(1,)](x)
copy[(1,)](x, x, 3)
assert not IS_NEW.value, "it stops"
steady[(1,)](x.half())
"""


def diff(script, *flags):
    return passlab("diff", script, "--no-run", *flags)


def changes(ran):
    return [(each["kernel"], each["aspect"], each["verdict"]) for each in ran.json["changes"]]


def test_an_upgrade_that_narrows_a_load_and_stops_the_script(tmp_path):
    script, files = write(tmp_path, RELEASES, IMPORTS), ("--markdown", tmp_path / "a.md", "--html", tmp_path / "a.html")
    ran = diff(script, "--triton", f"{OLD},{NEW}", "--arch", "sm_90", "--json", "-", *files)
    assert ran.status == 1 and changes(ran)[:2] == [
        ("steady", "compile", "regression"),
        ("copy", "load-width", "regression"),
    ]
    stop, load = ran.json["changes"][:2]
    assert "it stops" in stop["message"] and (load["before"], load["after"], load["pass"]) == (
        [128],
        [32],
        "convert-triton-gpu-to-llvm",
    )
    assert script.read_text().splitlines()[load["location"]["line"] - 1].strip() == "tl.store("
    assert ran.json["results"][load["cells"][0]["baseline"]]["triton"] == OLD
    assert "`loads of 128 bits -> 32 bits`" in (tmp_path / "a.md").read_text()
    assert "says nothing of time" in (tmp_path / "a.html").read_text() and not any(
        each["times"] for each in ran.json["pairs"]
    )


def test_the_first_value_is_the_baseline_and_fail_on_chooses(tmp_path):
    cell, bundle = (SPILLS, "--triton", "3.6.0", "--arch", "sm_90"), tmp_path / "a.bundle"
    ran = diff(*cell, "--warps", "8,4", "--bundle", bundle)
    assert ran.status == 1 and "regression  mm: spills 0 -> 174, from ptxas" in ran.out
    back = diff(bundle, "--warps", "4,8", "--json", "-")
    assert back.status == 0 and ("mm", "spills", "better") in changes(back)
    assert diff(bundle).status == 1 and diff(bundle, "--fail-on", "compile,load-width").status == 0
    assert_refused(diff(bundle, "--warps", "2,4"), "holds only")


def test_each_axis_has_its_baseline_and_each_change_its_pass():
    ran = diff(SPILLS, "--arch", "sm_90,sm_80", "--stages", "2,1", "--warps", "8", "--json", "-")
    found = {(each["axis"], each["aspect"]): each["pass"] for each in ran.json["changes"]}
    assert (
        found["arch", "mma"] == "tritongpu-accelerate-matmul" and found["stages", "pipelining"] == "tritongpu-pipeline"
    )
    assert len(ran.json["pairs"]) == 3


def test_a_script_that_launches_otherwise_and_stops_after_its_last_launch(tmp_path):
    body = """
        is_hopper = torch.cuda.get_device_capability()[0] == 9
        launch(torch.ones(256, device="cuda", dtype=torch.int8 if is_hopper else torch.float32))
        assert not is_hopper
    """
    ran = diff(write(tmp_path, body), "--arch", "sm_80,sm_90", "--fail-on", "compile")
    assert ran.status == 1 and "regression  the script: ok -> rejected: AssertionError" in ran.out
    assert "loads of 32 bits -> 8 bits [launched otherwise: src: *fp32 divisible by 16 -> src: *i8" in ran.out


def test_configs_are_matched_and_counted(tmp_path):
    body = """
        configs = [triton.Config({"B": side}, num_warps=warps) for side in (512, 1024) for warps in (2, 4)]

        @triton.autotune(configs, key=[])
        @triton.jit
        def copy(x, y, B: tl.constexpr):
            tl.store(y + tl.arange(0, B), tl.load(x + tl.arange(0, B)))

        x = torch.zeros(1024, device="cuda")
        copy[(1,)](x, x)
    """
    ran = diff(write(tmp_path, body, IMPORTS), "--arch", "sm_80,gfx942", "--json", "-")
    rows = ran.json["results"]
    matched = [(rows[each["baseline"]]["config"], rows[each["result"]]["config"]) for each in ran.json["pairs"]]
    assert len(matched) == 4 and all(old == new for old, new in matched)
    (load,) = (each for each in ran.json["changes"] if each["aspect"] == "load-width")
    assert len(load["cells"]) == 1 and (load["before"], load["after"], load["pass"]) == (
        [128],
        [64],
        "tritongpu-coalesce",
    )


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "name two values"),
        (["--warps", "4,8", "--along", "arch"], "--along arch"),
        (["--fail-on", "speed"], "spills"),
    ],
)
def test_bad_arguments(flags, words):
    assert_refused(diff(SPILLS, *flags), words)
