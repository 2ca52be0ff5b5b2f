"""Capture in a Python that the script has started afresh."""

from __future__ import annotations

from passlab.model.jobs import CaptureJob
from passlab.model.meeting import Invitation, connect
from passlab.worker.capture.hooks import Hooks
from passlab.worker.capture.recorder import Recorder


class Guest(Hooks):
    def __init__(self, invitation: Invitation) -> None:
        assert isinstance(invitation.job, CaptureJob)
        super().__init__(Recorder(connect(invitation.folder), invitation.job))
        self.recorder.become_a_child()
        self.hook_into_python()
