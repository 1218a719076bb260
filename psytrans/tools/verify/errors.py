"""Why a check could not be made."""

from psytrans.errors import PsytransError


class VerifyError(PsytransError):
    """Nothing can be said about the transformed code. A mismatch is never one of these."""


def needs_driver(reason: str) -> VerifyError:
    return VerifyError(f"{reason}. Write a program that calls the routine, and give it as --driver")
