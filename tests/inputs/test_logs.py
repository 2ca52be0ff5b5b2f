"""Crash logs and pasted IR. The logs are made by real wheels, and then given what launchers and loggers add."""

import html
import json
import os
import random
import re
import subprocess
import sys
import tracemalloc

import pytest
from support import DATA, KERNELS, NEW, OLD, assert_refused, passlab, site_of

from passlab.model.capture import PipelineUnused
from passlab.model.errors import PasslabError
from passlab.session.load import load

CRASH = (DATA / "inputs" / "crash.log").read_text()
LINES = CRASH.splitlines()
FAILURE = ("sm_90", "compiler_failure", "convert-triton-gpu-to-llvm")
PIPELINED = """
import triton
import triton.language as tl

@triton.jit
def rows(x, y, R, C):
    c = tl.arange(0, 128)
    for r in tl.range(0, R, num_stages=2):
        v = tl.load(x + r * C + c, mask=c < C, other=-1.0)
        tl.store(y + r * C + c, v - tl.max(v, 0), mask=c < C)

@triton.jit
def fine(x):
    tl.store(x, 1.0)

@triton.jit
def recode(x, y):
    i = tl.arange(0, 64)
    tl.store(y + i, tl.load(x + i).to(tl.float8e4nv))

def build(kernel, signature, capability, **options):
    target = triton.backends.compiler.GPUTarget("cuda", capability, 32)
    triton.compile(triton.compiler.ASTSource(kernel, signature), target=target, options=options)

build(fine, {"x": "*fp32"}, 90)
build(rows, {"x": "*fp32", "y": "*fp32", "R": "i32", "C": "i32"}, 80, num_warps=8, num_stages=4)
build(recode, {"x": "*fp8e5", "y": "*fp8e4nv"}, 90, num_warps=2)
"""
PREFIXES = [
    "[rank{rank}]: ",
    "[default{rank}]:",
    "\x1b[1;36m(Worker_TP{rank} pid=41{rank}7)\x1b[0;0m ERROR 09-01 12:{clock} [core.py:720] ",
    "2026-03-01T10:{clock}.1234567Z [rank{rank}]: ",
    "[2026-03-01 10:{clock} TP{rank}] ",
    "{rank}: ",
    "[1,{rank}]<stderr>:",
    "engine-{rank}  | ",
    "[rank{rank}]:E0301 10:{clock}.123000 88{rank} torch/_inductor/runtime/triton_heuristics.py:617] [0/0] ",
    "Mar  3 10:{clock} node{rank} job[77{rank}]: ",
]
NOISE = [
    "INFO: 127.0.0.1 - GET /health {",
    '  File "a.py", line 1',
    "    self.x = 1",
    "    torch.cuda.synchronize()",
    "",
]


def modules_of(path):
    subject = load(str(path))
    return sorted((each.module.text, each.module.first_stage, each.arch) for each in subject.entries.values())


def saved(folder, text, name="job.log", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


def run_plainly(folder, release, **variables):
    script = saved(folder, PIPELINED, "job.py")
    environment = {**os.environ, "PYTHONPATH": site_of(release), "TRITON_CACHE_DIR": str(folder / "cache"), **variables}
    done = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True)
    assert done.returncode
    return saved(folder, done.stderr)


def cells(ran):
    return [(row["kernel"], row["arch"], row["num_warps"], row["status"]) for row in ran.rows]


@pytest.mark.quick
@pytest.mark.parametrize("seed", range(60))
def test_a_log_of_several_ranks_holds_what_their_own_logs_do(tmp_path, seed):
    dice = random.Random(seed)
    prefix = PREFIXES[seed % len(PREFIXES)]
    crashes = [
        CRASH.replace("recode", f"kernel{rank}").replace("64", str(64 << rank)) for rank in range(dice.randint(1, 3))
    ]
    expected = sorted(each for crash in crashes for each in modules_of(saved(tmp_path, crash)))
    waiting, lines = [crash.splitlines() for crash in crashes], []
    while ranks := [rank for rank, left in enumerate(waiting) if left]:
        rank, clock = dice.choice(ranks), f"{len(lines) // 60:02}:{len(lines) % 60:02}"
        start = prefix.format(rank=rank, clock=clock)
        lines.append(start + waiting[rank].pop(0))
        if dice.random() < 0.3:
            lines.append(dice.choice(["", start]) + dice.choice(NOISE))
    text = dice.choice(["\n", "\r\n"]).join(lines)
    assert len(expected) == len(crashes)
    assert modules_of(saved(tmp_path, text, encoding=dice.choice(["utf-8", "utf-8-sig", "utf-16"]))) == expected


FORMS = {
    "docker.log": "".join(json.dumps({"log": line + "\n", "stream": "stderr"}) + "\n" for line in LINES),
    "numbered.txt": "".join(f"{number:6}\t{line}\n" for number, line in enumerate(LINES, 1)),
    "pytest.out": "".join(f"E       {line}\n" for line in LINES),
    "quoted.md": "It dies:\n\n" + "".join(f"> {line}\n" for line in LINES),
    "fenced.md": f"<details><summary>log</summary>\n```\n{CRASH}```\n</details>\n",
    "pasted.mlir": CRASH,
    "junit.xml": f"<system-err>{html.escape(CRASH, quote=False)}</system-err>",
    "no_suffix": CRASH,
    "twice.log": CRASH * 2,
    "elapsed.log": "".join(f"{9 + number / 10:.1f}s\t{number}\t{line}\n" for number, line in enumerate(LINES, 95)),
    "after_a_bar.log": CRASH.replace("#blocked =", " 50%|##  | 1/2 [00:01<00:01]\r 51%|## | #blocked ="),
    "one_record.log": CRASH.replace("#blocked =", "ERROR 10:00:01 worker: #blocked ="),
}


@pytest.mark.quick
@pytest.mark.parametrize("name", FORMS)
def test_a_log_as_people_save_it_holds_the_same_module(tmp_path, name):
    assert modules_of(saved(tmp_path, FORMS[name], name)) == modules_of(DATA / "inputs" / "crash.log")


def test_a_log_alone_becomes_a_whole_report(tmp_path):
    log = saved(tmp_path, "".join(f"[rank1]: {line}\n" for line in LINES))
    (row,) = passlab("repro", log, "--triton", NEW, "--json", "-").rows
    assert (row["arch"], row["status"], row["pass"]) == FAILURE
    assert "tt.fp_to_fp" in LINES[row["location"]["line"] - 1]
    assert passlab("report", log, "--triton", NEW, "-o", tmp_path / "out").status == 0
    issue = (tmp_path / "out" / "issue.md").read_text()
    assert "tt.fp_to_fp" in issue and "Rounding mode" in issue and "**Releases.**" in issue
    assert "num_stages" not in issue and "TTGIR that one made" in issue and "| **fails** | **fails** |" in issue


def test_a_reproducer_of_the_ttgir_stage_brings_its_options(tmp_path):
    ttir = passlab("emit", DATA.parent.parent / "kernels" / "fp8_recode.py", "--stage", "ttir", "--arch", "sm_90").out
    pipeline = (
        "convert-triton-to-tritongpu{num-ctas=1 num-warps=2 target=cuda:89 threads-per-warp=32}, tritongpu-coalesce, "
        "tritongpu-remove-layout-conversions, tritongpu-assign-latencies{num-stages=5}"
    )
    log = saved(tmp_path, f'{ttir}\n{{-#\n mlir_reproducer: {{\n pipeline: "builtin.module({pipeline})",\n')
    row = passlab("repro", log, "--json", "-").rows[0]
    assert (row["arch"], row["num_warps"], row["num_stages"], row["status"]) == ("sm_89", 2, 5, "compiler_failure")

    cut = load(str(saved(tmp_path, log.read_text().partition("num-stages=5")[0])))
    (entry,) = cut.entries.values()
    assert (str(entry.arch), entry.launch.num_warps, entry.module.passes) == ("sm_89", 2, ())
    assert PipelineUnused(ttir.count("\n") + 4) in cut.notes
    spliced = load(str(saved(tmp_path, f"{ttir}\n... (truncated) ...\n{CRASH[CRASH.index('{-#') :]}")))
    (entry,) = spliced.entries.values()
    assert entry.module.first_stage == "ttir" and any(isinstance(note, PipelineUnused) for note in spliced.notes)


@pytest.mark.quick
def test_the_output_of_a_pass_that_failed_is_no_cell_of_its_own(tmp_path):
    module = CRASH[CRASH.index("#blocked =") : CRASH.index("{-#")]
    heading = "// -----// IR Dump {} (tritongpu-pipeline) ('builtin.module' operation) //----- //\n"
    before = heading.format("Before TritonGPUPipeline") + module
    after = heading.format("After TritonGPUPipeline Failed") + module.replace("64", "128")
    assert modules_of(saved(tmp_path, before + after)) == modules_of(saved(tmp_path, before))


def test_dumps_and_the_cache_of_a_release_that_prints_no_reproducer(tmp_path):
    log = run_plainly(tmp_path, OLD, MLIR_ENABLE_DUMP="1")
    crash = ("recode", "sm_90", 2, "compiler_failure")
    dumped = passlab("repro", log, "--triton", OLD, "--json", "-")
    assert cells(dumped) == [("rows", "sm_80", 8, "ok"), ("fine", "sm_90", 4, "ok"), crash]
    assert any("num_stages of rows" in note for note in dumped.json["notes"])
    cached = passlab("repro", tmp_path / "cache", "--triton", OLD, "--json", "-")
    assert cells(cached) == [crash, crash] and "not the other 2" in cached.json["notes"][0]
    upgraded = passlab("repro", tmp_path / "cache", "--triton", NEW, "--json", "-")
    assert upgraded.statuses == ["compiler_failure", "rejected"] and "never ended" not in str(upgraded.json["notes"])
    shown = passlab("repro", tmp_path / "cache", "--triton", NEW).out
    assert re.search(r"A +module 1, TTIR\n.* b +module 2, TTGIR", shown), shown
    assert "(module 2, TTGIR)" in passlab("passes", tmp_path / "cache", "--triton", OLD, "--list").out
    whole = next((tmp_path / "cache").rglob("rows.json")).parent
    (row,) = passlab("repro", whole, "--triton", OLD, "--json", "-").rows
    assert (row["arch"], row["num_warps"], row["num_stages"], row["status"]) == ("sm_80", 8, 4, "ok")


def test_a_log_with_no_ir_is_matched_against_the_known_bugs(tmp_path):
    ran = passlab("repro", run_plainly(tmp_path, OLD))
    assert ran.status == 2
    for words in ("no IR", "Rounding mode must be", "known bug of convert-triton-gpu-to-llvm", "MLIR_ENABLE_DUMP=1"):
        assert words in ran.err


def test_a_failure_that_does_not_come_back_is_told(tmp_path):
    ran = passlab("repro", saved(tmp_path, CRASH.replace("tt.fp_to_fp %5", "tt.bitcast %5")), "--json", "-")
    assert (ran.status, ran.statuses) == (0, ["ok"]) and "the log, which says: Assertion" in ran.json["notes"][0]


def test_a_logged_failure_is_told_unless_a_cell_shows_that_one(tmp_path):
    def told(text):
        ran = passlab("repro", saved(tmp_path, text), "--json", "-")
        assert ran.statuses == ["compiler_failure"]
        return [note for note in ran.json["notes"] if "the log" in note]

    assert told(CRASH) == []
    (other,) = told(CRASH.replace("Rounding mode must", "Something else must"))
    (first,) = told(f"LLVM ERROR: out of registers\n{CRASH}")
    assert "Something else" in other and first.startswith("line 1 ") and "out of registers" in first


@pytest.mark.quick
def test_a_log_that_only_names_the_pass_or_the_exception(tmp_path):
    with pytest.raises(PasslabError, match=r"no IR(.|\n)*line 2: PassManager::run failed"):
        load(str(saved(tmp_path, "Traceback (most recent call last):\nRuntimeError: PassManager::run failed\n")))
    text = "k.py:3:1: error: operand #1 does not dominate this use\n"
    text += "k.py:2:1: note: Pipeline failed while executing [`TritonGPUFuseNestedLoops` on 'builtin.module' operation]"
    with pytest.raises(PasslabError) as raised:
        load(str(saved(tmp_path, text)))
    assert set(re.findall(r"known bug of (\S+),", str(raised.value))) == {"tritongpu-fuse-nested-loops"}


def test_ttir_is_blamed_only_on_the_target_that_it_was_made_for(tmp_path):
    """The script is the oracle: it fails on sm_90, and compiles for sm_80."""
    script, cache = KERNELS / "atomic_floor_of_product.py", tmp_path / "cache"
    assert passlab("repro", script, "--json", "-").statuses == ["ok", "compiler_failure"]
    log = saved(tmp_path, passlab("exec", "--", sys.executable, script, env={"TRITON_CACHE_DIR": str(cache)}).err)
    cached = passlab("repro", cache, "--json", "-")
    assert cached.statuses == ["ok", "compiler_failure"] and "the target, num_warps" in cached.json["notes"][0]
    logged = passlab("repro", log, "--arch", "sm_80,sm_90", "--json", "-")
    assert logged.statuses == ["rejected", "compiler_failure"] and "made for sm_90" in logged.rows[0]["message"]
    assert "tt.descriptor_store" in passlab("emit", log, "--stage", "ttir").out


@pytest.mark.slow
def test_the_ttgir_of_a_cache_vetoes_no_workaround(tmp_path):
    passlab("exec", "--", sys.executable, KERNELS / "cluster_square.py", env={"TRITON_CACHE_DIR": str(tmp_path)})
    assert "num_ctas=1" in passlab("fix", tmp_path).out


@pytest.mark.quick
@pytest.mark.parametrize("name", ["job.log", "part.ttgir"])
def test_cut_off_ir_says_where_it_ends(tmp_path, name):
    with pytest.raises(PasslabError, match=r"cut off at line 6, after `%2 = tt\.addptr"):
        load(str(saved(tmp_path, "\n".join(LINES[3:9]), name)))
    with pytest.raises(PasslabError, match="lacks its start"):
        load(str(saved(tmp_path, "\n".join(LINES[8:]), name)))
    with pytest.raises(PasslabError, match="lacks its start"):
        load(str(saved(tmp_path, "\n".join(LINES[4:]), name)))


def test_a_crash_that_is_cut_off_beside_a_whole_one_makes_the_capture_partial(tmp_path):
    ran = passlab("repro", saved(tmp_path, CRASH + "\n".join(LINES[:9])), "--json", "-")
    assert ran.statuses == ["compiler_failure"] and ran.json["partial"]


def test_nothing_in_a_log_is_run_and_no_path_in_it_is_opened(tmp_path):
    secret = saved(tmp_path, "the secret line\n", "secret.py")
    located = CRASH.replace("-> tensor<64xf8E4M3FN, #blocked>", f'-> tensor<64xf8E4M3FN, #blocked> loc("{secret}":1:1)')
    for text in (located, located.replace("> loc(", ">loc("), located.replace("fp_to_fp", "sitofp")):
        ran = passlab("repro", saved(tmp_path, text), "--verbose")
        assert "recode" in ran.out and "secret line" not in ran.out + ran.err
    program = saved(tmp_path, f"import pathlib\npathlib.Path({str(tmp_path / 'ran')!r}).touch()\n")
    assert passlab("repro", program).status == 2 and not (tmp_path / "ran").exists()


def test_memory_does_not_grow_with_the_log(tmp_path):
    def peak(copies):
        filler = "".join(f"[rank0]: step {step} error: {'x' * 900}\n" for step in range(1000))
        log = saved(tmp_path, "".join(filler + CRASH.replace("recode", f"k{each}") for each in range(copies)))
        tracemalloc.start()
        assert len(modules_of(log)) == copies
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(32) < 1.3 * peak(4)


def test_what_cannot_be_used_is_named(tmp_path):
    assert_refused(passlab("repro", saved(tmp_path, ".version 8.7", "kernel.ptx")), "late stage", ".ttgir")
    assert_refused(passlab("repro", saved(tmp_path, "all is well")), "neither", "TRITON_CACHE_DIR")
    assert_refused(passlab("repro", saved(tmp_path, CRASH.replace("cuda:90", "xpu:pvc"))), "xpu:pvc")
    (tmp_path / "empty").mkdir()
    assert_refused(passlab("repro", tmp_path / "empty"), "is a folder with no tests")


def test_a_tritonparse_trace_gives_each_compilation_its_options(tmp_path):
    run_plainly(tmp_path, NEW)
    events = [{"event_type": "launch", "name": "rows"}]
    for path in sorted((tmp_path / "cache").rglob("[!_]*.json"), key=lambda each: each.name):
        files = {each.name: each.read_text() for each in path.parent.glob("*.tt*ir")}
        events.append(
            {"event_type": "compilation", "payload": {"metadata": json.loads(path.read_text()), "file_content": files}}
        )
    trace = saved(tmp_path, "\n".join(map(json.dumps, events)) + '\n{"event_type": "compil', "trace_.ndjson")
    ran = passlab("repro", trace, "--triton", NEW, "--json", "-")
    assert cells(ran) == [("rows", "sm_80", 8, "ok"), ("fine", "sm_90", 4, "ok")]
    assert ran.rows[0]["num_stages"] == 4 and "cut off at line 4" in ran.json["notes"][0]


def test_the_layouts_of_a_log_whose_lowering_fails_are_shown(tmp_path):
    (tmp_path / "ray.log").write_text(CRASH.replace("tt.return", "tt.return [repeated 3x across cluster]"))
    ran = passlab("emit", tmp_path / "ray.log", "--stage", "ttgir")
    assert ran.status == 0 and "#ttg.blocked" in ran.out
