import threading
import time

import pytest

from passlab.model.errors import Cancelled, PasslabError
from passlab.toolchain.lab import Lab


@pytest.mark.quick
def test_the_error_of_a_nested_map_is_not_hidden_by_the_work_that_it_cancels():
    begun, failed = threading.Barrier(3), threading.Event()

    def inner(item):
        begun.wait()
        if item == "fails":
            failed.set()
            raise PasslabError("the cause")
        time.sleep(0.3)  # Holds the cause back until the cancellation has reached the outer map.

    def outer(item):
        if item == "nested":
            return lab.map(inner, ["fails", "lingers"], width=2)
        begun.wait()
        failed.wait()
        raise Cancelled

    with Lab() as lab, pytest.raises(PasslabError, match="the cause"):
        lab.map(outer, ["cancelled", "nested"], width=2)
