"""Fortran text to PSyIR and back."""

import resource
import sys
from contextlib import suppress

from psytrans.fortran.project import Project
from psytrans.fortran.read_expressions import MAX_OPERATORS
from psytrans.fortran.snippets import parse_expression, parse_statements
from psytrans.fortran.writer import Writer

__all__ = ["USERS_STACK_LIMIT", "Project", "Writer", "parse_expression", "parse_statements"]

#: The user's own limit, which their programs run under. Negative if there is none.
USERS_STACK_LIMIT = resource.getrlimit(resource.RLIMIT_STACK)[0]
# A long sum is a deep tree, and printing or typing it takes a few frames for each operator.
_FRAMES = 8 * MAX_OPERATORS
_STACK_BYTES = 3000 * _FRAMES


def _make_room() -> None:
    """Allow that depth, with a stack on which endless recursion is an error and not a crash."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _FRAMES))
    soft, hard = resource.getrlimit(resource.RLIMIT_STACK)
    if 0 <= soft < _STACK_BYTES:
        wanted = _STACK_BYTES if hard == resource.RLIM_INFINITY else min(_STACK_BYTES, hard)
        with suppress(ValueError, OSError):  # Some systems fix the size at the start.
            resource.setrlimit(resource.RLIMIT_STACK, (wanted, hard))


_make_room()
