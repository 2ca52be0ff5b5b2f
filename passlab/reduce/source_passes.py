"""Proposes smaller programs. Where the front end has said what an expression is, only fitting edits are offered."""

from __future__ import annotations

import ast
import dataclasses
import functools
import re
from collections.abc import Iterator

from passlab.model.program import Fact, Program
from passlab.reduce.draft import Draft, edit, expression, in_order, names_written
from passlab.reduce.engine import Edit, Pass, chunks
from passlab.reduce.inlining import inline_helpers, inline_variables

Edits = list[Edit[Program]]
_MOST_RIVALS = 3  # Other variables that are tried in an expression's place.


def fold_branches(program: Program) -> Edits:
    """Keeps only the side of each constexpr condition that was compiled."""

    def fold(draft: Draft, *branches: ast.If | ast.IfExp) -> None:
        for branch, taken in [(each, ast.literal_eval(draft.fact(each.test).constant or "")) for each in branches]:
            kept = branch.body if taken else branch.orelse
            draft.replace(branch, *(kept if isinstance(kept, list) else [kept]))

    draft = Draft(program)
    nodes = (node for tree in draft.trees for node in in_order(tree) if isinstance(node, (ast.If, ast.IfExp)))
    decided = [node for node in nodes if re.fullmatch(r"True|False|None|\d+", draft.fact(node.test).constant or "")]
    return [edit(draft, fold, *decided), edit(draft, fold, *decided, sweep=False)]


def drop_statements(program: Program) -> Edits:
    def drop(draft: Draft, *statements: ast.stmt) -> None:
        for statement in statements:
            draft.replace(statement)

    draft = Draft(program)
    statements = draft.statements()
    runs = (statements[run.start : run.stop] for run in chunks(len(statements)))
    return [edit(draft, drop, *run, sweep=sweep) for run in runs for sweep in (True, False)[: 1 + (len(run) == 1)]]


def unwrap_blocks(program: Program) -> Edits:
    def unwrap(side: str, draft: Draft, block: ast.stmt) -> None:
        first = [ast.Assign([block.target], ast.Constant(0))] if isinstance(block, ast.For) else []
        draft.replace(block, *first, *getattr(block, side))

    def assign(draft: Draft, update: ast.AugAssign) -> None:
        draft.replace(update, ast.Assign([update.target], update.value))

    draft = Draft(program)
    blocks = [node for node in draft.statements() if isinstance(node, (ast.For, ast.While, ast.If, ast.With))]
    sides = [(block, side) for block in blocks for side in ("body", "orelse") if getattr(block, side, None)]
    updates = [node for node in reversed(draft.statements()) if isinstance(node, ast.AugAssign)]
    return [
        *(edit(draft, functools.partial(unwrap, side), block) for block, side in sides),
        *(edit(draft, assign, update) for update in updates),
    ]


def drop_keywords(program: Program) -> Edits:
    def drop(draft: Draft, *parts: ast.AST) -> None:
        for part in parts:
            draft.replace(part)

    draft = Draft(program)
    calls = [node for node in (*draft.expressions(), *draft.kernel.decorator_list) if isinstance(node, ast.Call)]
    guards = ("mask", "other", "boundary_check", "padding_option")
    groups: list[list[ast.keyword] | list[ast.expr]] = [
        [word for call in calls for word in call.keywords if word.arg in guards]
    ]
    for call in calls:
        groups += [call.keywords, *([word] for word in call.keywords)]
        name = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
        groups += [call.args[{"load": 1, "store": 2, "dot": 2}.get(name or "", 99) :]]
        groups += [call.args[:1] + call.args[2:]] if name == "range" and len(call.args) > 1 else []
    return [edit(draft, drop, *group) for group in groups if group]


def _replacing(draft: Draft, node: ast.expr, text: str) -> Edit[Program]:
    return edit(draft, lambda fresh, twin: fresh.replace(twin, expression(text)), node)


def _fits(part: Fact, whole: Fact) -> bool:
    if whole.shape is None or part.shape is None:
        return whole.shape == () and part.constant is not None
    return part.shape == whole.shape and (part.dtype or "")[:1] == (whole.dtype or "")[:1]


def use_parts(program: Program) -> Edits:
    """Replaces an expression by a part of it that has the same shape, the smallest part first."""
    draft = Draft(program)
    edits = []
    for node in draft.expressions():
        whole = draft.fact(node)
        inner = (part for part in ast.walk(node) if part is not node and isinstance(part, ast.expr))
        parts = {ast.unparse(part) for part in inner if _fits(draft.fact(part), whole)}
        if isinstance(node, ast.BinOp) and whole.shape:  # What is left may still broadcast.
            parts |= {ast.unparse(node.left), ast.unparse(node.right)}
        edits += [_replacing(draft, node, text) for text in sorted(parts, key=lambda text: (len(text), text))]
    return edits


def use_simpler_values(program: Program, only_floats: bool = False) -> Edits:
    """Replaces an expression by a constant, or by a variable that already holds something of its type."""
    draft = Draft(program)
    kinds = {node: draft.fact(node) for node in draft.expressions()}
    variables = {node.id: fact for node, fact in kinds.items() if isinstance(node, ast.Name)}
    order = [
        *(each.arg for each in draft.kernel.args.args),
        *(name for each in draft.statements() for name in names_written(each)),
    ]
    edits = []
    for node, fact in kinds.items():
        if only_floats and not re.match(r"tl\.b?float", fact.dtype or ""):
            continue
        rivals = [name for name in dict.fromkeys(order) if fact.dtype and variables.get(name) == fact]
        rivals = rivals[: rivals.index(node.id)] if isinstance(node, ast.Name) and node.id in rivals else rivals
        pointers = [name for name in order if variables.get(name) == Fact((), fact.dtype)]
        texts = [*_constants(fact, pointers), *rivals[:_MOST_RIVALS]]
        edits += [_replacing(draft, node, text) for text in texts]
    return edits


def _constants(fact: Fact, pointers: list[str]) -> Iterator[str]:
    if fact.shape is None or fact.dtype is None:
        return
    if fact.dtype.startswith("*"):
        yield from (f"{name} + tl.zeros({list(fact.shape)}, tl.int32)" for name in pointers[:1] if fact.shape)
    elif fact.shape:
        yield f"tl.zeros({list(fact.shape)}, {fact.dtype})"
        yield f"tl.full({list(fact.shape)}, 1, {fact.dtype})"
    else:
        yield from ("0", "1") if "int" in fact.dtype else ("1.0",)


def merge_variables(program: Program) -> Edits:
    """Uses one variable wherever a later one of the same type was used."""

    def merge(old: str, new: str, draft: Draft) -> None:
        for node in draft.nodes:
            if isinstance(node, ast.Name) and node.id == old and isinstance(node.ctx, ast.Load):
                node.id = new

    draft = Draft(program)
    facts = {node.id: draft.fact(node) for node in reversed(draft.expressions()) if isinstance(node, ast.Name)}
    names = [name for name, fact in facts.items() if fact.dtype]
    pairs = [(old, new) for index, old in enumerate(names) for new in names[:index] if facts[old] == facts[new]]
    return [edit(draft, functools.partial(merge, old, new)) for old, new in pairs]


def write_constants(program: Program) -> Edits:
    """Writes values in the place of constexprs and of what is computed from them: all, or those of one name."""

    def write(draft: Draft, *nodes: ast.expr) -> None:
        for node, value in [(node, draft.fact(node).constant or "") for node in nodes]:
            draft.replace(node, expression(value))

    draft = Draft(program)
    fitting = (ast.Name, ast.BinOp, ast.Compare, ast.BoolOp, ast.Attribute)
    known = [node for node in draft.expressions() if isinstance(node, fitting) and draft.fact(node).constant]
    groups: dict[str, list[ast.expr]] = {}
    for node in known:
        groups.setdefault(ast.unparse(node), []).append(node)
    return [edit(draft, write, *known), *(edit(draft, write, *group) for group in groups.values())]


def shrink_numbers(program: Program) -> Edits:
    """Shrinks every occurrence of a size together, since shapes must agree; then single arguments."""

    def everywhere(old: str, new: int) -> Program:
        def change(text: str) -> str:
            return re.sub(rf"(?<![\w.]){old}(?![\w.])", str(new), text)

        arguments = {
            name: text if "torch." in text and "Descriptor" not in text else change(text)
            for name, text in program.arguments.items()
        }
        return dataclasses.replace(
            program, definitions=tuple(map(change, program.definitions)), arguments=arguments, facts={}
        )

    def argument(name: str, new: int) -> Program:
        return dataclasses.replace(program, arguments={**program.arguments, name: str(new)}, facts={})

    def smaller(text: str) -> list[int]:
        return [each for each in dict.fromkeys((2, 16, int(text) // 8, int(text) // 2)) if 0 < each < int(text)]

    scalars = {name: text for name, text in program.arguments.items() if text.isdigit()}
    numbers = {*re.findall(r"(?<![\w.])\d+(?![\w.])", " ".join(program.definitions)), *scalars.values()}
    return [
        *(
            functools.partial(everywhere, old, new)
            for old in sorted(numbers, key=int, reverse=True)
            for new in smaller(old)
        ),
        *(functools.partial(argument, name, new) for name, old in scalars.items() for new in smaller(old)),
    ]


def drop_settings(program: Program) -> Edits:
    def without(field: str, name: str) -> Program:
        kept = {key: value for key, value in getattr(program, field).items() if key != name}
        return dataclasses.replace(program, **{field: kept})  # type: ignore[arg-type]

    def plainer(name: str, text: str) -> Program:
        return dataclasses.replace(program, arguments={**program.arguments, name: text}, facts={})

    plain = [
        (name, re.sub(pattern, "", text))
        for name, text in program.arguments.items()
        for pattern in (r"\[1:\]", r"dtype=torch\.\w+, ")
    ]
    return [
        *(
            functools.partial(without, field, name)
            for field in ("options", "environment")
            for name in getattr(program, field)
        ),
        *(functools.partial(plainer, name, text) for name, text in plain),
        functools.partial(dataclasses.replace, program, grid=(1,)),
    ]


PASSES: tuple[Pass[Program], ...] = (
    fold_branches,
    inline_helpers,
    drop_statements,
    use_simpler_values,
    drop_keywords,
    use_parts,
    unwrap_blocks,
    merge_variables,
    drop_settings,
    shrink_numbers,
    inline_variables,
    write_constants,
)
# For a kernel that must run: its indices and pointers stay apart, or threads of one program would collide in memory.
RUNNING_PASSES: tuple[Pass[Program], ...] = tuple(
    functools.partial(each, only_floats=True) if each is use_simpler_values else each
    for each in PASSES
    if each is not merge_variables
)
