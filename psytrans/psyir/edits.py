"""The one door for edits: every change to a tree or a symbol table goes through `store`."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, NamedTuple, Protocol

from psytrans.psyir import services

ABSENT: Any = object()


class Editable(Protocol):
    """Something that derives facts from its contents."""

    def changed(self, key: str) -> None:
        """Drop every cached fact that a change to one entry may have outdated."""


class Interruption(BaseException):
    """Ends the work on a tree early. Unlike an error, it keeps the edits made so far."""


class _Change(NamedTuple):
    owner: Editable
    mapping: dict[str, Any]
    key: str
    old: Any


_journal: ContextVar[list[_Change] | None] = ContextVar("journal", default=None)
_is_accounted_for: ContextVar[bool] = ContextVar("accounted for", default=False)


def _put(mapping: dict[str, Any], key: str, value: Any) -> None:
    if value is ABSENT:
        mapping.pop(key, None)
    else:
        mapping[key] = value


def store(owner: Editable, mapping: dict[str, Any], key: str, value: Any) -> None:
    """Set `mapping[key]`, or delete it if the value is ABSENT, so that it can be undone."""
    if not _is_accounted_for.get():
        services.provider.edited(owner)
    journal = _journal.get()
    if journal is not None:
        journal.append(_Change(owner, mapping, key, mapping.get(key, ABSENT)))
    _put(mapping, key, value)
    owner.changed(key)


@contextmanager
def accounted_for() -> Iterator[None]:
    """The block's edits need no entry of their own in the log."""
    token = _is_accounted_for.set(True)
    try:
        yield
    finally:
        _is_accounted_for.reset(token)


@contextmanager
def transaction(*, keep: bool = True) -> Iterator[None]:
    """Undo the block's edits if it raises, or always if `keep` is false. Transactions nest."""
    enclosing = _journal.get()
    journal: list[_Change] = []
    token = _journal.set(journal)
    kept = False
    try:
        with nullcontext() if keep else accounted_for():
            yield
        kept = keep
    except Interruption:
        kept = keep
        raise
    finally:
        _journal.reset(token)
        if not kept:
            for change in reversed(journal):
                _put(change.mapping, change.key, change.old)
                change.owner.changed(change.key)
        elif enclosing is not None:
            enclosing.extend(journal)
