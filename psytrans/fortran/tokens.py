"""A statement's tokens, with brackets nested."""

import re
from collections.abc import Sequence

#: The scanner wraps a Hollerith constant in this character, so that it reads like a string.
HOLLERITH = "\x01"
STRING = rf"""'[^']*(?:''[^']*)*'|"[^"]*(?:""[^"]*)*"|{HOLLERITH}[^{HOLLERITH}]*{HOLLERITH}"""
TOKEN = re.compile(
    rf"(?:\w+_|[bozx])?(?:{STRING})"
    r"|[a-z_$][\w$]*"
    r"|(?:\d+\.(?![a-z]+\.)\d*|\.\d+|\d+)(?:[edq][+-]?\d+)?(?:_\w+)?"
    r"|\.[a-z]+\.(?:_\w+)?"
    r"|\*\*|//|==|/=|<=|>=|=>|::|\.\.|\S",
    re.I | re.A,
)
OLD_OPERATORS = {".eq.": "==", ".ne.": "/=", ".lt.": "<", ".le.": "<=", ".gt.": ">", ".ge.": ">="}
_CLOSERS = {"(": ")", "[": "]"}


class UnparsableError(Exception):
    """Text that has to stay opaque."""


class Brackets(list["Item"]):
    """The items between a pair of brackets."""

    opener = "("


Item = str | Brackets
Items = Sequence[Item]


def tokenise(code: str) -> list[Item]:
    """Split code into tokens, nested by their brackets."""
    stack: list[Brackets] = [Brackets()]
    for token in TOKEN.findall(code):
        if token in _CLOSERS:
            group = Brackets()
            if token == "[":
                group.opener = token
            stack[-1].append(group)
            stack.append(group)
        elif token not in (")", "]"):
            stack[-1].append(token)
        elif len(stack) == 1 or _CLOSERS[stack.pop().opener] != token:
            raise UnparsableError
    if len(stack) > 1:
        raise UnparsableError
    return stack[0]


def split(items: Items, separator: str = ",") -> list[Items]:
    """The runs between separators; none at all if there are no items."""
    runs: list[list[Item]] = [[]] if items else []
    for item in items:
        if item == separator:
            runs.append([])
        else:
            runs[-1].append(item)
    return list(runs)


def text_of(items: Items) -> str:
    """Code that has these tokens."""
    text = ""
    for item in items:
        word = (
            item if isinstance(item, str) else item.opener + text_of(item) + _CLOSERS[item.opener]
        )
        touching = (text[-1:] + word[0]).replace("_", "a").replace("'", "a").isalnum()
        text += f" {word}" if text and (touching or text[-1] == ",") else word
    return text


def is_name(item: Item) -> bool:
    return (
        isinstance(item, str) and (item[0].isalpha() or item[0] in "_$") and item[-1] not in "'\""
    )


def comparable(token: str) -> str:
    """The same for any two spellings of one token."""
    quote = token[:1]
    if quote in ("'", '"') and len(token) > 1:
        return "'" + token[1:-1].replace(quote * 2, quote)
    return OLD_OPERATORS.get(token.lower(), token.lower())
