"""Says in words why a cell failed, where that is a matter of layouts."""

from __future__ import annotations

import re

from passlab.ir.scan import item_end
from passlab.ir.types import bit_width, shaped
from passlab.layout import conversion, holders, parse_encoding
from passlab.model.errors import PasslabError
from passlab.model.outcome import Result
from passlab.model.status import Status
from passlab.report.wording.defects import defect_words


def explain(result: Result) -> str | None:
    silent = result.status is Status.WRONG_RESULT
    known = [each.reason for each in result.diagnoses if not each.mended and each.silent == silent]
    if result.status not in (Status.COMPILER_FAILURE, Status.WRONG_RESULT, Status.REJECTED):
        return None
    return defect_words(known[0]) if known else layout_mismatch(result.quote)


def layout_mismatch(message: str) -> str | None:
    """For a verifier's message that names one shape in two layouts."""
    try:
        texts = (message[start : item_end(message + ",", start)] for start in _starts(message))
        types = [shaped(text[: text.index("'")] if "'" in text else text) for text in texts]
        pairs = ((a, b) for a in types for b in types if a.shape == b.shape and a.layout and b.layout)
        first, second = next(((a, b) for a, b in pairs if a.layout != b.layout), (None, None))
        if first is None or second is None:
            return None
        encodings = [parse_encoding(each.layout or "") for each in (first, second)]
        layouts = [encoding.to_linear(first.shape) for encoding in encodings]
        cost = conversion(layouts[0], layouts[1], bit_width(first.element)).cost
        threads = [[places[0] // each.in_dims["register"] for places in holders(each)] for each in layouts]
    except PasslabError:
        return None
    words = f"two tensors that must share a layout do not: one is {encodings[0]} and the other {encodings[1]}"
    element = next((index for index, (a, b) in enumerate(zip(*threads)) if a != b), None)
    if element is not None:
        words += f"; element {element} is in thread {threads[0][element]} of one and {threads[1][element]} of the other"
    return f"{words}; a conversion between them would take {cost.value}"


def _starts(message: str) -> list[int]:
    return [match.start() for match in re.finditer(r"tensor<", message)]
