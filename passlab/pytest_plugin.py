"""Gives pytest the `passlab` fixture, a `passlab.testing.Checker` set up from the command line."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from passlab.testing import Checker

_OPTIONS = {
    "triton": "Triton releases to check on, such as 3.6.0,3.9.0 (default: the installed one)",
    "arch": "architectures to check for (default: sm_80,sm_90)",
    "baseline": "a file of accepted findings, from `passlab check --write-baseline`",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    for name, purpose in _OPTIONS.items():
        parser.getgroup("passlab").addoption(f"--passlab-{name}", help=purpose)


@pytest.fixture(name="passlab")
def passlab_fixture(pytestconfig: pytest.Config) -> Checker:
    from passlab.testing import Checker  # Every pytest run loads this plugin, and most never use it.

    return Checker(**{name: pytestconfig.getoption(f"passlab_{name}") for name in _OPTIONS})
