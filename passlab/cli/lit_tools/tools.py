"""Each takes a RUN line's arguments, and returns its exit status."""

from __future__ import annotations

import argparse
import dataclasses
import functools
import re
import signal
from collections.abc import Callable

from passlab.cli import opt
from passlab.cli.console import Console
from passlab.cli.lit_tools.client import RUN_IT_YOURSELF
from passlab.ir.parser import Aliases
from passlab.model.errors import NotBound, PasslabError
from passlab.model.files import write_file
from passlab.model.flags import OptFlags
from passlab.model.jobs import Product
from passlab.toolchain.lab import Host, Lab
from passlab.workflows.opt import run_opt

Tool = Callable[[Lab, Host, Console, list[str]], int]


class _Parser(argparse.ArgumentParser):
    def __init__(self, tool: str) -> None:
        super().__init__(tool, add_help=False, allow_abbrev=False)

    def error(self, message: str) -> None:  # type: ignore[override]
        raise NotBound(f"passlab's stand-in for {self.prog}: {message}")


def triton_opt(lab: Lab, host: Host, console: Console, arguments: list[str]) -> int:
    done = opt.run_on(lab, host, console, arguments, Product.MLIR)
    return RUN_IT_YOURSELF if done is None else 128 + signal.SIGABRT if done.crashed else int(done.failed)


def mlir_translate(lab: Lab, host: Host, console: Console, arguments: list[str]) -> int:
    others = [each for each in arguments if each.lstrip("-") != "mlir-to-llvmir"]
    if others == arguments or not (done := opt.run_on(lab, host, console, others, Product.LLVM_IR)):
        raise NotBound("of mlir-translate, a wheel has only --mlir-to-llvmir")
    return int(done.failed)


def tensor_layout(lab: Lab, host: Host, console: Console, arguments: list[str]) -> int:
    parser = _Parser("triton-tensor-layout")
    for name in ("i", "l", "alias-names"):
        parser.add_argument(f"-{name}", f"--{name}", default="")
    parser.add_argument("-t", required=True)
    parser.add_argument("-o", default="-")
    parser.add_argument("-use-hw-view", "--use-hw-view", action="store_true")
    options = parser.parse_args(arguments)
    text = console.read(options.i) if options.i else ""
    names = options.alias_names.split(",") if options.alias_names else re.findall(r"^#(\w+) = #", text, re.M)
    layouts = {f"#{name} = ": Aliases(text).expand(f"#{name}") for name in names} | (
        {"": options.l} if options.l else {}
    )
    product, views = Product.LAYOUT_BY_THREAD if options.use_hw_view else Product.LAYOUT, []
    for label, layout in layouts.items():
        done = run_opt(lab, host, _function_that_takes(options.t, layout), "-", OptFlags(), product)
        if done.failed:
            return int(console.deliver(done, "-").failed)
        views.append(f"Print layout attribute: {label}{done.output}" + "\n" * bool(label and options.alias_names))
    if not views:
        raise PasslabError("name a layout with -l, or a file of them with -i")
    return int(console.deliver(dataclasses.replace(done, output="".join(views)), options.o).failed)


def _function_that_takes(tensor: str, layout: str) -> str:
    inner = tensor.strip().removeprefix("tensor<").removesuffix(">")
    is_shared = "shared" in layout.partition("<")[0]
    kind = f"!ttg.memdesc<{inner}, {layout}, #ttg.shared_memory>" if is_shared else f"tensor<{inner}, {layout}>"
    return f"tt.func @shown(%value: {kind}) {{ tt.return }}"


def split_file(lab: Lab, host: Host, console: Console, arguments: list[str]) -> int:
    parser = _Parser("split-file")
    parser.add_argument("file")
    parser.add_argument("folder")
    parser.add_argument("--leading-lines", action="store_true")
    parser.add_argument("--no-leading-lines", dest="leading_lines", action="store_false")
    options = parser.parse_args(arguments)
    head, *pieces = re.split(r"^(?:.|//)--- (.*)\n", console.read(options.file), flags=re.M)
    folder, lines = console.path(options.folder), head.count("\n")
    for name, part in zip(pieces[::2], pieces[1::2]):
        if not (path := (folder / name.strip()).resolve()).is_relative_to(folder):
            raise PasslabError(f"split-file: the part {name!r} would lie outside {folder}")
        write_file(path, "\n" * (lines + 1) * options.leading_lines + part)
        lines += 1 + part.count("\n")
    return 0


def _missing(name: str, lab: Lab, host: Host, console: Console, arguments: list[str]) -> int:
    raise NotBound(f"no wheel has the program {name}")


TOOLS: dict[str, Tool] = {
    "triton-opt": triton_opt,
    "mlir-translate": mlir_translate,
    "triton-tensor-layout": tensor_layout,
    "split-file": split_file,
    **{name: functools.partial(_missing, name) for name in ("opt", "llc", "triton-llvm-opt")},
}
