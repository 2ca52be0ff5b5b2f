"""Has the installed Triton make a program's IR in this process, marked as `passlab check` has it marked."""

import functools
import linecache

import triton
import triton.language as tl
from triton.compiler import ASTSource

from index_oracle.wide import TYPES
from passlab.checks.kernel import Ttir
from passlab.ir.parser import parse
from passlab.model.target import SM_90
from passlab.worker import release
from passlab.worker.compile import marking, stepping


@functools.cache
def _compiler():
    marking.mark()
    backend = release.backend(SM_90)
    return backend, backend.parse_options({"sanitize_overflow": False})


def signature(program):
    kinds = {name: TYPES[dtype] for name, (dtype, _) in program.tensors.items()}
    pointers = {name: f"*{'i' if kind.signed else 'u'}{kind.bits}" for name, kind in kinds.items()}
    return pointers | dict.fromkeys(program.scalars, "i32")


def make_ttir(program):
    backend, options = _compiler()
    path, names = f"/{program.name}.py", {"triton": triton, "tl": tl, "__name__": program.name}
    linecache.cache[path] = (len(program.source), None, program.source.splitlines(keepends=True), path)
    exec(compile(program.source, path, "exec"), names)
    context = release.new_context()
    module = ASTSource(names[program.name], signature(program)).make_ir(
        target=release.target(SM_90),
        options=options,
        codegen_fns=backend.get_codegen_implementation(options),
        module_map=backend.get_module_map(),
        context=context,
    )
    del linecache.cache[path]
    return Ttir(parse(stepping.generic_form(module.str())), ())
