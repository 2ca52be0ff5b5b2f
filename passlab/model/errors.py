"""A compiler failure is a result. These exceptions mean that a job could not be done."""


class Error(Exception):
    """Whatever ends a command early. The command line prints it, and exits with its status."""

    exit_status = 2


class PasslabError(Error):
    """Misuse or a broken set-up. The message names the cause in a line or two."""


class InternalError(Error):
    """A fault in passlab itself. It must never be shown as a compiler bug, nor as the user's mistake."""

    def __str__(self) -> str:
        return f"internal error in passlab (not a Triton bug): {self.args[0]}"


class Cancelled(Exception):
    """The workers were shut down while this job ran."""
