"""How much work a question may take. Work is counted, not timed, so a launch gets the same answer on any machine."""

from __future__ import annotations

from collections.abc import Callable

from passlab.model.errors import Cancelled

# A step is the making of one term, which takes a few microseconds.
QUESTION_STEPS = 600_000
CALL_STEPS = 3_000_000
LAUNCH_STEPS = 5_000_000
_STEPS_WHEN_SPENT = 5_000  # So that hard questions do not keep the easy ones after them from an answer.
_STEPS_BETWEEN_LOOKS = 2_000


class OutOfBudget(Exception):
    pass


class Budget:
    """Of one call. `stopped` says that the command is ending: a signal does not reach the thread that analyses."""

    def __init__(self, stopped: Callable[[], bool] = lambda: False) -> None:
        self.stopped = stopped
        self.spent = 0
        self._limit, self._next_look = QUESTION_STEPS, 0

    def begin_question(self) -> None:
        self._limit = min(self.spent + QUESTION_STEPS, max(CALL_STEPS, self.spent + _STEPS_WHEN_SPENT))

    @property
    def left(self) -> int:
        return self._limit - self.spent

    def spend(self, steps: int = 1) -> None:
        self.spent += steps
        if self.spent > self._limit:
            raise OutOfBudget
        if self.spent >= self._next_look:
            self._next_look = self.spent + _STEPS_BETWEEN_LOOKS
            if self.stopped():
                raise Cancelled
