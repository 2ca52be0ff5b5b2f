"""The known bugs that patches find."""

from __future__ import annotations

from passlab.model import defects
from passlab.model.defects import KnownDefect, StmatrixNeed, Trigger
from passlab.model.worded import Worded

_NEEDS = {
    StmatrixNeed.WIDE_INSTRUCTIONS: "instructions at least {width} wide",
    StmatrixNeed.ROWS_FOR_EACH_WARP: "16 rows for each row of warps",
    StmatrixNeed.WARPS_SPAN_COLUMNS: "the warps to span all columns",
}
_TRIGGERS = {
    Trigger.REDUCTION_CANNOT_LEAVE_LOOP: "a reduction would be moved out of a loop that does more with its total",
    Trigger.UPDATED_BEFORE_INNER_LOOP_ENDS: "a value that a flattened loop carries would change within its inner loop",
    Trigger.STARTS_AS_OUTER_COUNTER: "in a flattened loop, a value of the inner loop starts as the outer counter",
    Trigger.ATOMIC_MAY_OVERWRITE_OPERAND: "an atomic's result may share a register with its operand, and zero it",
    Trigger.SUM_IS_NO_DOT: "a sum of broadcast products along another axis would be taken for a dot",
    Trigger.DOT_TOO_SHALLOW: "a sum of few broadcast products would become a dot that counts each several times",
    Trigger.DOT_WITH_WRONG_ACCUMULATOR: "a sum of broadcast products would become a dot of mixed types",
    Trigger.CAST_BETWEEN_FP8_TYPES: "there is no lowering of a cast from one fp8 type to another",
    Trigger.GATHER_SPANS_WARPS: "a gather with more indices than elements would be spread over warps",
}


def defect_words(defect: KnownDefect | Worded) -> str:
    match defect:
        case Worded(text):
            return text
        case Trigger():
            return _TRIGGERS[defect]
        case defects.MaskInOtherLayout(mask, values):
            return (
                f"the pipeliner widened a masked load to {mask} for its async copy, and gave that mask to the select "
                f"that restores `other`; the values are still in {values}, so a thread has the mask of other elements"
            )
        case defects.MmaToMma(source, destination):
            return f"a tile is converted from {source} to {destination}, which this release can do only on Ampere"
        case defects.StmatrixAborts(tile, width, error):
            need = f"one column of warps and instructions at least {width} wide"
            return f"{_stored(tile)}, and this release's address layout needs {need}: it {error}"
        case defects.StmatrixMisplaces(tile, steps, right):
            return f"{_stored(tile)} at the wrong addresses: its steps are {list(steps)} and should be {list(right)}"
        case defects.StmatrixUnfit(tile, unmet, width):
            return f"{_stored(tile)}, which here needs {_NEEDS[unmet].format(width=width)}"


def _stored(tile: defects.Tile) -> str:
    return f"a {tile.rows}x{tile.columns} tile in {tile.layout} is stored with stmatrix"
