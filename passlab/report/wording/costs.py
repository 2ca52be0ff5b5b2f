"""What a change of layout costs."""

from __future__ import annotations

from passlab.layout.cost import Access, Conversion
from passlab.layout.survey import Engine, MatrixAccess, MovementCost, Uncounted, Unmodelled


def cost_words(cost: MovementCost) -> str:
    match cost:
        case Conversion(store=Access() as store, load=Access() as load):
            return f"shared memory: stores {store}; loads {load}"
        case Conversion():
            return cost.cost.value
        case Access():
            return f"shared memory: {cost}"
        case MatrixAccess():
            return f"shared memory: {matrix_words(cost)}"
        case Uncounted():
            return cost.value
        case Engine():
            return f"shared memory, by {cost.value}"
        case Unmodelled(error):
            return f"not known: {error or 'passlab does not model this layout'}"


def matrix_words(access: MatrixAccess) -> str:
    conflicts = "no bank conflicts" if access.ways == 1 else f"{access.ways}-way bank conflicts"
    return f"fits {access.instruction}, {conflicts}"
