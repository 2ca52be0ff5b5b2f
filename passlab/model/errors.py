"""A compiler failure is a result. These exceptions mean that a job could not be done."""


class PasslabError(Exception):
    """Misuse or a broken set-up. The message names the cause in a line or two."""

    exit_status = 2


class InternalError(PasslabError):
    """A fault in passlab itself, which must never be shown as a compiler bug."""

    def __init__(self, detail: str) -> None:
        super().__init__(detail)  # As it was given, so that it crosses to another process unchanged.

    def __str__(self) -> str:
        return f"internal error in passlab (not a Triton bug): {self.args[0]}"


class Cancelled(Exception):
    """The workers were shut down while this job ran."""
