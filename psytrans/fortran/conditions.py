"""The conditions of #if lines, evaluated while some macros are left open."""

import operator
import re
from collections import ChainMap
from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from itertools import islice
from typing import Any, Self, cast

from psytrans.psyir.intrinsics import truncating_divide

#: A number, an open macro's name, or an operator followed by its operands.
Condition = int | str | tuple[Any, ...]

_MAX_TOKENS = 2000
_TOKEN = re.compile(r"\w+|<<|>>|[<>=!]=|&&|\|\||\S")
_NUMBER = re.compile(r"(?:0x([\da-f]+)|(0[0-7]*)|([1-9]\d*))l*", re.I)
_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {word: level for level, words in enumerate(_LEVELS) for word in words.split()}


_UNARY: dict[str, Callable[[int], int]] = {
    "!": operator.not_,
    "-": operator.neg,
    "+": operator.pos,
    "~": operator.invert,
}
_BINARY: dict[str, Callable[[int, int], int]] = {
    "|": operator.or_,
    "^": operator.xor,
    "&": operator.and_,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "<<": lambda left, right: left << min(right, 64),
    ">>": operator.rshift,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": truncating_divide,
    "%": lambda left, right: left - right * truncating_divide(left, right),
}


class Macros:
    """What is known of the macros at one line. A macro that is not mentioned is open."""

    def __init__(self, known: ChainMap[Hashable, Any] | None = None) -> None:
        #: By condition, whether it holds; by ("text", name), the text of a macro that takes no
        #: arguments. None is the same as no entry.
        self._known = ChainMap() if known is None else known

    def branch(self) -> Self:
        """What is known here, to be added to. This object must then not change meanwhile."""
        return type(self)(self._known.new_child())

    def join(self, branches: list[Self]) -> None:
        """Learn what holds after each one of its branches."""
        layers = (layer for b in branches for layer in b._known.maps[: -len(self._known.maps)])
        shared = {}
        for key in set().union(*layers):
            values = {branch._known.get(key) for branch in branches}
            shared[key] = values.pop() if len(values) == 1 else None
        self._known.update(shared)

    def define(self, name: str, text: str | None) -> None:
        """Follow a #define. `text` is None for a macro with arguments."""
        self._known.update({("defined", name): True, ("text", name): text})

    def undefine(self, name: str) -> None:
        self._known.update({("defined", name): False, ("text", name): None})

    def reopen_all_but(self, names: Container[str]) -> None:
        keys = [key for key in self._known if isinstance(key, tuple) and key[1] not in names]
        self._known.update(dict.fromkeys(keys))

    def assume(self, condition: Condition, truth: bool, *, whole: bool = False) -> None:
        """Learn which macros are defined. With `whole`, also remember other conditions.

        Those hold only for as long as no macro at all is redefined.
        """
        word, *operands = condition if isinstance(condition, tuple) else ("",)
        if word == "!":
            self.assume(operands[0], not truth, whole=whole)
        elif word == ("&&" if truth else "||"):
            for operand in operands:
                self.assume(operand, truth, whole=whole)
        elif word == "defined" or whole:
            self._known[condition] = truth

    def condition(self, word: str, text: str) -> Condition:
        """The condition of `#word text`. One that is not understood is an open macro."""
        if word == "else":
            return 1
        if word.endswith("def"):
            defined = "defined", re.split(r"\W", text)[0]
            return ("!", defined) if word.endswith("ndef") else defined
        tokens = list(islice(self._expanded(_TOKEN.findall(text), frozenset()), _MAX_TOKENS))
        try:
            return _Parser(tokens).whole() if len(tokens) < _MAX_TOKENS else text
        except (ValueError, IndexError):
            return text

    def _expanded(self, tokens: Iterable[str], active: frozenset[str]) -> Iterator[str]:
        is_tested = False
        for token in tokens:
            text = self._known.get(("text", token))
            if text is not None and not is_tested and token not in active:
                yield from self._expanded(_TOKEN.findall(text), active | {token})
            else:
                yield token
            is_tested = token == "defined" or (is_tested and token == "(")

    def truth(self, condition: Condition) -> bool | None:
        """Whether a condition holds; None if that depends on an open macro."""
        if isinstance(condition, tuple) and condition[0] == "!":
            inner = self.truth(condition[1])
            return None if inner is None else not inner
        value = None if isinstance(condition, int) else self._known.get(condition)
        value = self._value(condition) if value is None else value
        return None if value is None else value != 0

    def _value(self, condition: Condition) -> int | None:
        if isinstance(condition, int):
            return condition
        if isinstance(condition, str):
            return 0 if self._known.get(("defined", condition)) is False else None
        word, *operands = condition
        if word == "defined":
            return cast(bool | None, self._known.get(condition))
        if word in ("&&", "||"):
            truths, deciding = [self.truth(operand) for operand in operands], word == "||"
            return deciding if deciding in truths else None if None in truths else not deciding
        if word == "?":
            chosen = self.truth(operands[0])
            return None if chosen is None else self._value(operands[1 if chosen else 2])
        values = [value for value in map(self._value, operands) if value is not None]
        if len(values) < len(operands):
            return None
        try:
            value = _UNARY[word](*values) if len(values) == 1 else _BINARY[word](*values)
        except (ZeroDivisionError, ValueError):
            return None
        return int(value) if abs(value) < 2**63 else None


class _Parser:
    """C's integer expressions. Raises ValueError or IndexError on anything else."""

    def __init__(self, tokens: list[str]) -> None:
        self.tokens = ["", *reversed(tokens)]

    def whole(self) -> Condition:
        condition = self._choice()
        self._expect("")
        return condition

    def _takes(self, token: str) -> bool:
        found = self.tokens[-1] == token
        if found:
            self.tokens.pop()
        return found

    def _expect(self, token: str) -> None:
        if not self._takes(token):
            raise ValueError(token)

    def _choice(self) -> Condition:
        test = self._binary(0)
        if not self._takes("?"):
            return test
        first = self._choice()
        self._expect(":")
        return "?", test, first, self._choice()

    def _binary(self, least: int) -> Condition:
        left = self._operand()
        while _PRECEDENCE.get(self.tokens[-1], -1) >= least:
            word = self.tokens.pop()
            left = word, left, self._binary(_PRECEDENCE[word] + 1)
        return left

    def _operand(self) -> Condition:
        token = self.tokens.pop()
        if token in _UNARY:
            return token, self._operand()
        if token == "(":
            inner = self._choice()
            self._expect(")")
            return inner
        if token == "defined":
            is_bracketed, name = self._takes("("), self.tokens.pop()
            if is_bracketed:
                self._expect(")")
            return token, name
        if number := _NUMBER.fullmatch(token):
            hexadecimal, octal, decimal = number.groups()
            return int(decimal) if decimal else int(octal, 8) if octal else int(hexadecimal, 16)
        if not token.isidentifier():
            raise ValueError(token)
        return token
