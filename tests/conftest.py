import os
import signal

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    for item in items:
        if "gpu" in item.keywords and item.get_closest_marker("gpu") and not os.path.exists("/dev/nvidiactl"):
            item.add_marker(pytest.mark.skip(reason="no GPU"))


def pytest_sessionstart(session):
    """A shell starts a background job with Ctrl-C ignored, and the commands under test would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
