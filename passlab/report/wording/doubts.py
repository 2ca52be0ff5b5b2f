"""Why the reference cannot decide."""

from __future__ import annotations

from passlab.model import doubts
from passlab.model.doubts import Doubt, Liberty, Undefined, Unmodelled, Weak
from passlab.report.words import at_line

_PLAIN_DOUBTS = {
    Undefined.VALUE: (
        "its result depends on something undefined, such as a division by zero or an unspecified order "
        "(the function of a reduction or scan must be associative)"
    ),
    Undefined.ASSERTION_FAILS: "an assertion fails",
    Undefined.ASSUMPTION_IS_FALSE: "an assumption is false, which is undefined",
    Undefined.HINT_IS_FALSE: "a multiple_of hint is false, which is undefined",
    Undefined.DESCRIPTOR_NOT_ALIGNED: "a descriptor's base or stride is no multiple of 16 bytes, which is undefined",
    Undefined.TILE_NOT_ALIGNED: "the last offset into a descriptor is no multiple of 16 bytes, which is undefined",
    Undefined.STEP_NOT_POSITIVE: "a loop's step is not positive",
    Undefined.HISTOGRAM_OUT_OF_BINS: "a histogram has values outside its bins, which releases treat differently",
    Undefined.HALF_PRECISION_ATOMIC_SUM: "a sum by half-precision atomics depends too much on their order",
    Unmodelled.INPUTS_NOT_KEPT: "its inputs were not kept: too large, or one of too many calls",
    Unmodelled.TOO_SLOW: "evaluating it takes too long",
    Unmodelled.SPINS: "a loop waits for another program, or never ends",
    Unmodelled.NO_KERNEL: "the module has no kernel",
    Unmodelled.ARGUMENT: "one of its arguments is not modelled",
    Unmodelled.ADDRESS_FROM_MEMORY: "an address is not that of any argument; it may have been read from memory",
    Unmodelled.DIVERGENT_BUFFERS: "programs choose between different buffers or descriptors",
    Unmodelled.DIVERGENT_DESCRIPTORS: "programs keep their descriptors in different places",
    Unmodelled.CONSTANT_TENSOR: "a constant tensor with several values is not modelled",
    Unmodelled.INLINE_ASSEMBLY: "the reference does not run inline assembly",
    Unmodelled.TMA_COPY: "this form of TMA copy is not modelled",
    Unmodelled.SCALED_DOT: "this form of scaled dot is not modelled",
    Unmodelled.SCALE_NOT_POWER_OF_TWO: "scales other than powers of two are not modelled",
    Unmodelled.PARTITIONS_WAIT: "its warp partitions all wait for each other, as the reference counts their barriers",
    Unmodelled.WAITS_FOR_EVER: "it waits for an mbarrier that never completes, as the reference counts, so it may hang",
    Unmodelled.PARTITIONS_IN_A_CLUSTER: "warp specialisation within a cluster is not modelled",
    Unmodelled.SCALED_DOT_ROUNDS: "a scaled dot that rounds is not modelled",
    Weak.NO_PROGRAM: "its grid is empty, so no fault could show",
    Weak.NOTHING_CHANGES: "it leaves memory as it found it, which is too weak to show a fault",
    Weak.ONLY_NAN: "all that it writes is NaN, which is too weak to show a fault",
}
_LIBERTIES = {
    Liberty.CLAMP: "a clamp's result is not specified for NaN, or for bounds in the wrong order",
    Liberty.FAST_FUNCTION: "a fast function is only approximate",
    Liberty.NAN_BITS: "the bits of a NaN are not specified",
    Liberty.ORDER: "a reduction or scan depends on its order: it meets a NaN, or its function is not associative",
    Liberty.OVERFLOW: "an intermediate value overflows, or not, as ops are fused and ordered",
    Liberty.SATURATION: "a value too large for float8e5 may saturate or become infinite",
    Liberty.SUBNORMAL: "a function may flush subnormal values to zero",
}


def doubt_words(doubt: Doubt) -> str:
    match doubt:
        case Undefined() | Unmodelled() | Weak():
            return _PLAIN_DOUBTS[doubt]
        case doubts.UniformInput(argument, zero):
            value = "zero" if zero else "one value"
            return f"all that it reads of {argument} is {value}, which is too weak to show a fault; use random inputs"
        case doubts.ZeroFactor(argument):
            return f"it multiplies by {argument}, which is all zero and would hide a fault; use random inputs"
        case doubts.FalseTensorHint(location):
            return f"a tl.multiple_of, max_contiguous or max_constancy{at_line(location)} is false for this call"
        case doubts.OutOfBounds(access, argument, element, size):
            return f"a {access} reaches element {element} of {argument}'s storage, which has {size}"
        case doubts.Unaligned(access, argument):
            return f"a {access} of {argument} is not aligned to its type"
        case doubts.Race(argument):
            return f"a possible race: the result may depend on the order in which {argument} is accessed"
        case doubts.MixedWidths(argument):
            return f"{argument} is written, and is accessed as types of two widths"
        case doubts.SensitiveToRounding(argument):
            return f"{argument} differs, but it is so sensitive to rounding that this proves nothing"
        case doubts.Permitted(argument, liberty):
            return f"{argument} differs, but by no more than its ops allow: {_LIBERTIES[liberty]}"
        case doubts.RaggedStore(argument):
            return f"a row of {argument} ends inside a 16-byte chunk, and a TMA store overwrites the rest of that chunk"
        case doubts.UnknownOp(name):
            return f"the reference does not know {name}"
        case doubts.UnknownType(name):
            return f"the type {name} is not modelled"
        case doubts.UnreadableIr(error):
            return error
        case doubts.UnforeseenIr(error):
            return f"the reference cannot follow this IR ({error})"
