"""A notebook, or a Markdown file with fenced code, as a subject. Its code is written out as one script."""

from __future__ import annotations

import ast
import builtins
import contextlib
import dataclasses
import doctest
import importlib.util
import json
import re
import shlex
import symtable
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path

from passlab.model.capture import ReproducerLeftOut
from passlab.model.errors import PasslabError
from passlab.model.files import read_text
from passlab.model.jobs import Script
from passlab.session.module import needs_pytest
from passlab.session.script import ScriptFile
from passlab.session.session import Session
from passlab.toolchain import cache

_PYTHON = ("", "py", "python", "python3", "pycon", "ipython", "triton")
_MAGICS_WITH_PYTHON = ("time", "timeit", "capture", "prun", "python", "python3", "writefile", "file")
_LINE_MAGIC = re.compile(r"(\s*)(?:[\w, ]+= *)?([%!]|(?=(?:pip|conda|cd|ls) ))(\w*)(.*)")  # Some need no `%`.
_REPRODUCER = "mlir_reproducer"


@dataclass(frozen=True)
class Document(ScriptFile):
    code: str = ""
    has_a_reproducer: bool = False

    @contextlib.contextmanager
    def open(self, blank: Session) -> Iterator[Session]:
        with super().open(blank) as session:
            notes = (*session.capture.notes, *[ReproducerLeftOut()] * self.has_a_reproducer)
            yield dataclasses.replace(session, capture=dataclasses.replace(session.capture, notes=notes))

    @property
    def script(self) -> Script:
        """Triton reads a kernel's source from its file, and results name its lines, so that file outlasts the run."""
        exported = cache.save_script(Path(self.path).name, self.code)
        if not needs_pytest(ast.parse(self.code)):
            return Script(str(exported), self.arguments, home=self.path)
        beside = shlex.quote(str(Path(self.path).resolve().parent))
        flags = ("--import-mode=importlib", "-p", "no:cacheprovider", "-o", f"pythonpath={beside}")
        return Script("pytest", (str(exported), *flags, *self.arguments), is_module=True)

    @property
    def can_launch(self) -> bool:
        """Not if it only defines, is an excerpt, or imports a module that this machine lacks."""
        tree = ast.parse(self.code)
        if not _names_a_framework(self.code) or _is_an_excerpt(self.code):
            return False
        imported = [name for each in tree.body for name in _imported_by(each)]
        folder = [str(Path(self.path).parent)]
        elsewhere = (
            name for name in imported if name not in ("torch", "triton") and not PathFinder.find_spec(name, folder)
        )
        acting = (each for each in tree.body if not isinstance(each, (ast.FunctionDef, ast.ClassDef)))
        calls = (node for each in acting for node in ast.walk(each) if isinstance(node, ast.Call))
        only_defines = all(ast.unparse(each.func) == "print" for each in calls)
        return all(map(importlib.util.find_spec, elsewhere)) and (needs_pytest(tree) or not only_defines)


def _is_an_excerpt(code: str) -> bool:
    """Its top level reads a name that it never sets."""
    symbols = symtable.symtable(code, "", "exec").get_symbols()
    unset = {each.get_name() for each in symbols if not (each.is_local() or each.is_declared_global())}
    return "import *" not in code and bool(unset - {*dir(builtins), "__file__"})


def _imported_by(statement: ast.stmt) -> list[str]:
    names = [each.name for each in statement.names] if isinstance(statement, ast.Import) else []
    names += [statement.module] if isinstance(statement, ast.ImportFrom) and statement.module else []
    return [name.partition(".")[0] for name in names]


def load_notebook(path: Path, arguments: Sequence[str]) -> Document:
    try:
        cells = [each for each in json.loads(read_text(path))["cells"] if each["cell_type"] == "code"]
        sources = ["".join(each["source"]) for each in cells]
    except (ValueError, KeyError, TypeError):
        raise PasslabError(f"{path} is not a whole notebook of format 4; save it again from Jupyter") from None
    parts = []
    for number, source in enumerate(sources, 1):
        code = _without_magics(source, path.parent)
        if error := _syntax_error(code):
            raise PasslabError(f"{path}, code cell {number}, line {error.lineno}: syntax error: {error.msg}")
        parts.append(f"# Cell {number}\n{code}\n")
    if not any(source.strip() for source in sources):
        raise PasslabError(f"{path} is a notebook with no code")
    code = "\n".join(["display = print\n", *parts])
    return Document(str(path), tuple(arguments), code=code, has_a_reproducer=_REPRODUCER in str(cells))


def load_markdown(path: Path, arguments: Sequence[str]) -> Document | None:
    """Its lines keep their numbers. None if no block of Python imports anything."""
    text = read_text(path)
    lines, broken = [""] * (text.count("\n") + 1), None
    for start, block in _fenced_python(text):
        code = _without_magics(_without_prompts(block), path.parent)
        if error := _syntax_error(code):  # Output is often fenced as Python.
            if broken is None and _imports_a_framework(code) and "Traceback" not in code:
                broken = f"{path}:{start + (error.lineno or 1)}: syntax error: {error.msg}"
        elif _does_something(code) and not _is_a_quotation(code, "\n".join(lines), text):
            lines[start : start + code.count("\n") + 1] = code.split("\n")
    code = "\n".join(lines)
    if broken and not _names_a_framework(code):
        raise PasslabError(broken)
    imports = re.search(r"^(?:import|from) ", code, re.M)
    if not (imports or _names_a_framework(code)):
        return None
    return Document(str(path), tuple(arguments), code=code, has_a_reproducer=_REPRODUCER in text)


def _fenced_python(text: str) -> Iterator[tuple[int, str]]:
    """Each block, after how many lines. GitHub shows one that directly follows a tag such as `<summary>`, too."""
    from markdown_it import MarkdownIt

    for token in MarkdownIt("commonmark", {"html": False}).parse(text):
        if token.type == "fence" and token.map and re.split(r"[^\w]", token.info.strip().lower())[0] in _PYTHON:
            yield token.map[0] + 1, token.content.rstrip("\n")


def _imports_a_framework(code: str) -> bool:
    return re.search(r"^\s*(?:import|from) .*\b(?:torch|triton)\b", code, re.M) is not None


def _names_a_framework(code: str) -> bool:
    return _imports_a_framework(code) or "@triton" in code


def _is_a_quotation(code: str, before: str, text: str) -> bool:
    """A few lines that are shown ahead of the script, and would fail for want of its imports."""
    comes_first = _imports_a_framework(text) and not _imports_a_framework(f"{before}\n{code}")
    return comes_first and re.search(r"\b(?:tl|torch|triton)\.", code) is not None


def _does_something(code: str) -> bool:
    """A version, a path or `Name: value` is valid Python too."""
    acts = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef, ast.Assign, ast.Call, ast.Assert)
    statements = ast.parse(code).body
    is_text = (isinstance(each, ast.AnnAssign) and each.value is None for each in statements)
    return not any(is_text) and any(isinstance(node, acts) for each in statements for node in ast.walk(each))


def _syntax_error(code: str) -> SyntaxError | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(code, "", "exec", dont_inherit=True)
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError) as error:
        return SyntaxError(str(error))
    return None


def _without_prompts(block: str) -> str:
    if not block.lstrip().startswith(">>> "):
        return block
    lines = [""] * (block.count("\n") + 1)
    for example in doctest.DocTestParser().get_examples(block):
        source = example.source.splitlines()
        lines[example.lineno : example.lineno + len(source)] = source
    return "\n".join(lines)


def _without_magics(source: str, folder: Path) -> str:
    """Shell commands are not run. Only a line that Python refuses is a magic: `%` may also go on a statement."""
    lines = source.split("\n")
    first = next((at for at, line in enumerate(lines) if line.strip()), 0)
    if magic := re.match(r"%%(\w+)", lines[first]):
        is_file = magic[1] in ("writefile", "file")
        if magic[1] not in _MAGICS_WITH_PYTHON or (is_file and not lines[first].strip().endswith(".py")):
            return ""
        lines[first] = _as_a_module(lines[first].split()[-1]) if is_file else ""
    while (error := _syntax_error("\n".join(lines))) and error.lineno and error.lineno <= len(lines):
        if asks_for_help := re.fullmatch(r"(\s*)(?:\?+[\w.]+|[\w.]+\?+)\s*", lines[error.lineno - 1]):
            lines[error.lineno - 1] = f"{asks_for_help[1]}pass"
            continue
        if not (magic := _LINE_MAGIC.fullmatch(lines[error.lineno - 1])):
            break
        for at in range(error.lineno, len(lines)):
            if not source.split("\n")[at - 1].endswith("\\"):
                break
            lines[at] = ""
        name = magic[3] if magic[2] == "%" else ""
        lines[error.lineno - 1] = magic[1] + _python_for(name, magic[4].strip(), folder)
    return "\n".join(lines)


def _as_a_module(file: str) -> str:
    """The cell is run in its place, so a later cell that imports the file finds its names."""
    return f"import sys; sys.modules[{Path(file).stem!r}] = sys.modules['__main__']"


def _python_for(magic: str, rest: str, folder: Path) -> str:
    if magic == "run" and (run := re.search(r"""([^\s'"]+\.py)\b['"]?(.*)""", rest)):
        command = [str(folder.resolve() / run[1]), *run[2].split()]
        running = "runpy.run_path(sys.argv[0], globals(), '__main__')"
        return f"import runpy, sys; sys.argv = {command!r}; globals().update({running})"
    if magic in ("time", "timeit", "prun"):
        return re.sub(r"^(?:-[nr] *\d+ +|-\w +)*", "", rest) or "pass"
    if magic == "env" and (setting := re.fullmatch(r"(\w+)[= ]+(.*)", rest)):
        return f"import os; os.environ[{setting[1]!r}] = {setting[2]!r}"
    return "pass"
