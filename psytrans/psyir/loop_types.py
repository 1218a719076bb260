"""The names that a script gives to loops, such as "levels" for those over `jk`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import MappingProxyType

_by_variable: ContextVar[Mapping[str, str]] = ContextVar("loop types", default=MappingProxyType({}))


def set_rules(rules: Mapping[str, Mapping[str, str]] | None) -> None:
    """Name loops by their counters: `{"levels": {"variable": "jk"}}`. None forgets the rules."""
    names = {}
    for name, rule in (rules or {}).items():
        if not isinstance(rule, Mapping) or list(rule) != ["variable"]:
            raise TypeError(f"the rule for '{name}' must be {{'variable': name}}, not {rule!r}")
        names[rule["variable"].lower()] = name
    _by_variable.set(names)


def loop_type_of(variable: str) -> str | None:
    return _by_variable.get().get(variable.lower())


@contextmanager
def separate_loop_types() -> Iterator[None]:
    """Run a script with no rules at first, and forget the ones that it sets."""
    token = _by_variable.set({})
    try:
        yield
    finally:
        _by_variable.reset(token)
