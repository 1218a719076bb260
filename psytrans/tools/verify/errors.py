"""Why a check could not be made."""

from psytrans.errors import PsytransError


class VerifyError(PsytransError):
    """Nothing can be said about the transformed code. A mismatch is never one of these."""


class NothingComparedError(VerifyError):
    """The two versions agree, but would have done so however wrong the steps were."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason

    def __str__(self) -> str:
        return f"nothing was compared: {self.reason}"


def needs_driver(reason: str) -> VerifyError:
    return VerifyError(f"{reason}. Write a program that calls the routine, and give it as --driver")
