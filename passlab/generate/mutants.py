"""Changes to a kernel from the corpus. The front end has said what each expression is, so they keep it well typed."""

from __future__ import annotations

import ast
import dataclasses
import math
import re
from collections.abc import Callable

from passlab.generate.dice import Dice
from passlab.model.program import Fact, Program
from passlab.model.seed import Seed
from passlab.reduce.draft import Draft, expression

_Mutation = Callable[[Seed, Dice, Draft], None]
_LARGEST_DOT = 128


def _wrappings(seed: Seed, fact: Fact) -> list[str]:
    """Expressions of `{0}` with its shape and type."""
    assert fact.shape and fact.dtype
    shape, rank, last = list(fact.shape), len(fact.shape), len(fact.shape) - 1
    spread = f"[{'None, ' * last}:]"
    ways = [
        f"tl.where(tl.arange(0, {shape[-1]}){spread} < {shape[-1] - 1}, {{0}}, 0)",
        f"tl.reshape(tl.reshape({{0}}, [{math.prod(shape)}]) + 1, {shape})",
        "tl.split(tl.join({0}, {0} + 1))[1]",
        *(f"tl.cumsum({{0}}, {axis})" for axis in range(rank)),
        *(f"{{0}} - tl.{verb}({{0}}, {axis}, keep_dims=True)" for verb in ("max", "sum") for axis in range(rank)),
        *(f"{{0}}.to(tl.{kind})" for kind in ("float16", "bfloat16", "float64")),
    ]
    if seed.release >= (3, 3):
        backwards = f"tl.broadcast_to(({shape[-1] - 1} - tl.arange(0, {shape[-1]})){spread}, {shape})"
        ways.append(f"tl.gather({{0}}, {backwards}, {last})")
    if rank == 2:
        ways += ["tl.trans({0})" if shape[0] == shape[1] else f"tl.reshape(tl.trans({{0}}), {shape})"] * 2
    if rank == 2 and min(shape) >= 16 and max(shape) <= _LARGEST_DOT:
        left, right = (
            f"(tl.arange(0, {side})[:, None] == tl.arange(0, {side})[None, :]).to(tl.float16)" for side in shape
        )
        ways += [f"tl.dot({{0}}.to(tl.float16), {right})", f"tl.dot({left}, {{0}}.to(tl.float16))"] * 2
    return [f"({way}).to({fact.dtype})" for way in ways]


def _wrap(seed: Seed, dice: Dice, draft: Draft) -> None:
    """Only floats, which no address depends on."""
    original = set(draft.nodes)  # Facts are found by position, and a node that was added has none.
    facts = {node: draft.fact(node) for node in draft.expressions() if node in original}
    floats = [
        node for node, fact in facts.items() if fact.shape and re.fullmatch(r"tl\.b?float(16|32)", fact.dtype or "")
    ]
    if floats:
        node = dice.pick(floats)
        draft.replace(node, expression(dice.pick(_wrappings(seed, facts[node])).format(f"({ast.unparse(node)})")))


def _loop_settings(seed: Seed, dice: Dice, draft: Draft) -> None:
    ranges = [node.iter for node in draft.statements() if isinstance(node, ast.For)]
    calls = [each for each in ranges if isinstance(each, ast.Call) and ast.unparse(each.func) in ("range", "tl.range")]
    settings: list[tuple[str, int]] = [("num_stages", stages) for stages in (1, 2, 3, 4)]
    settings += [("loop_unroll_factor", 2)] * (seed.release >= (3, 2)) + [("flatten", True)] * (seed.release >= (3, 3))
    if calls:
        call, (name, value) = dice.pick(calls), dice.pick(settings)
        call.func = expression("tl.range")
        call.keywords = [*(each for each in call.keywords if each.arg != name), ast.keyword(name, ast.Constant(value))]


def _repeat(seed: Seed, dice: Dice, draft: Draft) -> None:
    """Puts the whole body in a loop that runs once, which the compiler cannot know."""
    kernel = draft.kernel
    names = {node.id for node in ast.walk(kernel) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    simple = not any(isinstance(node, (ast.Return, ast.AnnAssign)) for node in ast.walk(kernel))
    if simple and "once_" not in names and not names & set(draft.arguments):
        flatten = ", flatten=True" * (seed.release >= (3, 3) and dice.chance(0.5))
        loop = ast.parse(f"for once_ in tl.range(tl.num_programs(2) // tl.num_programs(2){flatten}): pass").body[0]
        assert isinstance(loop, ast.For)
        loop.body, kernel.body = kernel.body, [loop]
        draft.parents.update(dict.fromkeys(loop.body, loop) | {loop: kernel})


def _misalign(seed: Seed, dice: Dice, draft: Draft) -> None:
    """Not where the kernel promises alignment, or needs it."""
    if re.search(r"multiple_of|assume|descriptor", "".join(draft.program.definitions)):
        return
    sized = r"torch\.randint\(2, \((\d+),\)\)(\.to\('cuda', torch\.\w+\))"
    if tensors := [name for name, text in draft.arguments.items() if re.fullmatch(sized, text)]:
        name = dice.pick(tensors)
        draft.arguments[name] = re.sub(sized, r"torch.randint(2, (\1 + 1,))\2[1:]", draft.arguments[name])


def _cluster(seed: Seed, dice: Dice, draft: Draft) -> None:
    if seed.arch.is_since(90):
        draft.options["num_ctas"] = dice.pick(("1", "2", "4"))


_MUTATIONS: dict[_Mutation, float] = {_wrap: 6, _loop_settings: 2, _repeat: 1, _misalign: 1, _cluster: 0.5}


def _swap_halves(program: Program) -> Program:
    """float16 and bfloat16 can stand for each other, except as an accumulator or in an atomic."""

    def swapped(text: str) -> str:
        return re.sub(r"\b(b?)float16", lambda old: "float16" if old[1] else "bfloat16", text)

    if re.search(r"out_dtype|atomic", "".join(program.definitions)):
        return program
    arguments = {name: swapped(text) for name, text in program.arguments.items()}
    return dataclasses.replace(program, definitions=tuple(map(swapped, program.definitions)), arguments=arguments)


def mutant(seed: Seed, dice: Dice, original: Program) -> Program:
    draft = Draft(original)
    for _ in range(dice.pick((1, 2, 2, 3))):
        dice.weighted(_MUTATIONS)(seed, dice, draft)
    definitions = tuple(ast.unparse(ast.fix_missing_locations(tree)) for tree in draft.trees)
    options = {**draft.options, "num_warps": str(seed.warps), "num_stages": str(seed.stages)}
    program = dataclasses.replace(
        original, definitions=definitions, arguments=draft.arguments, options=options, facts={}
    )
    return _swap_halves(program) if dice.chance(0.2) else program
