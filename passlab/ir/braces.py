"""Where a module ends, told from its braces alone, so that text need not be valid IR."""

from __future__ import annotations

import re

from passlab.ir.scan import STRING

_NO_CODE = re.compile(rf"{STRING}|//.*")


def depth_change(text: str) -> int:
    code = _NO_CODE.sub("", text)
    return code.count("{") - code.count("}")
