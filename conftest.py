"""Skips the tests that need Triton 3.0 or 3.1 where those have no wheel."""

import re
import sys

import pytest

NO_WHEEL = re.compile(r"cannot fetch Triton (3\.[01]\.0): the index has no such release for Python")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and sys.version_info >= (3, 13) and (missing := NO_WHEEL.search(str(call.excinfo.value))):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1], f"Triton {missing[1]} has no wheel for this Python")
    return report
