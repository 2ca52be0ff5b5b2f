"""The map that an op's PTX really implements, beside the one that its layouts promise."""

from __future__ import annotations

from passlab.model.guilty_op import Bases, Element, GuiltyOp, RecoveredMap, Window

_WIDTH = 130


def op_lines(op: GuiltyOp) -> list[str]:
    moves = op.moves
    return [f"op: the lowering of {op.name} is wrong", *([misplaced_words(moves), *map_lines(moves)] if moves else [])]


def misplaced_words(moves: RecoveredMap) -> str:
    places = "places in shared memory" if "offset" in moves.promised else "registers"
    share = f"{moves.wrong_places} of {moves.places} {places}"
    return f"Run alone on values that encode their own index, it fills {share} wrongly."


def map_lines(moves: RecoveredMap) -> list[str]:
    return [*_bases_lines(moves), *picture_lines(moves.window)]


def _element(element: Element) -> str:
    return ",".join(map(str, element)) or "none"


def _bases(title: str, bases: Bases, promised: Bases) -> list[str]:
    def marked(name: str) -> str:
        pairs = zip(bases[name], promised[name])
        return "".join(f"({_element(ours)}){' ' if ours == theirs else '*'}" for ours, theirs in pairs).rstrip()

    return [f"  {title if at == 0 else '':<10}{name:<9}{marked(name)}" for at, name in enumerate(bases)]


def _bases_lines(moves: RecoveredMap) -> list[str]:
    real = _bases("real", moves.real, moves.promised) if moves.real else ["  real      no bases: the map is not linear"]
    shape = "x".join(map(str, moves.source_shape))
    return [
        f"The bases, from a place to the element of the {shape} source that it holds:",
        *_bases("promised", moves.promised, moves.promised),
        *real,
    ]


def picture_lines(window: Window) -> list[str]:
    """The two sides stand beside each other if they fit."""
    labels = [",".join(map(str, row)) for row in window.rows]
    margin = max(map(len, labels)) + 1
    width = max(len(_element(each)) for row in (*window.promised, *window.real) for each in row) + 2

    def side(title: str, rows: tuple[tuple[Element, ...], ...]) -> list[str]:
        lines = [" " * margin + "".join(f"{column} ".rjust(width) for column in window.columns)]
        for label, row, promised in zip(labels, rows, window.promised):
            cells = (f"{_element(ours)}{' ' if ours == theirs else '*'}" for ours, theirs in zip(row, promised))
            lines.append(f"{label:>{margin - 1}}|" + "".join(cell.rjust(width) for cell in cells))
        return [title.ljust(len(lines[0])), *lines]

    left, right = side("promised", window.promised), side("real", window.real)
    lines = [f"{a}   {b}" for a, b in zip(left, right)] if 2 * len(left[0]) <= _WIDTH else [*left, *right]
    heading = "Some rows and columns of the result, with the element that each holds (* is wrong):"
    return [heading, *(f"  {line}".rstrip() for line in lines)]
