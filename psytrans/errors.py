"""The errors that psytrans raises, and the places they point to."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple


class Location(NamedTuple):
    """A line of a user's file."""

    path: str
    line: int

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


def did_you_mean(name: str, known: Iterable[str], likeness: float = 0.6) -> str:
    """A sentence to add to a message, if an unknown name looks like a misspelling."""
    guesses = get_close_matches(name, list(known), 1, likeness)
    return f" Did you mean '{guesses[0]}'?" if guesses else ""


class PsytransError(Exception):
    """Something the user can mend. The message says what and where."""

    @property
    def value(self) -> str:
        """The message, under the name that scripts read."""
        return str(self)


class SourceError(PsytransError):
    """Fortran that cannot be read."""

    def __init__(self, place: Location | str, reason: str) -> None:
        super().__init__(place, reason)
        self.place, self.reason = place, reason

    def __str__(self) -> str:
        return f"{self.place}: {self.reason}"


class GenerationError(PsytransError):
    """An edit that would leave the tree malformed, or change what a name means."""


class SymbolError(PsytransError):
    """A symbol that cannot be added, renamed, removed or resolved."""


class InternalError(Exception):
    """A fault in psytrans itself. It is never a refusal."""

    value = PsytransError.value
