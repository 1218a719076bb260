"""Text that stays as it is, with a node for each name that it mentions."""

import re
from collections.abc import Callable

from psytrans.fortran.names import Names
from psytrans.fortran.tokens import TOKEN, is_name
from psytrans.psyir import CodeBlock, Node, Reference
from psytrans.psyir.statements import INTRINSIC_NAMES

_KIND_SUFFIX = re.compile(r"[\d.][^_'\"]*_(?=[a-z])", re.I)
#: In the brackets after these words, a name before `=` is a counter and not a keyword.
_COUNTS = re.compile("data|forall|concurrent", re.I)
#: Words that are syntax unless the scope gives them a meaning.
_SYNTAX = re.compile(
    "integer|real|complex|logical|character|double|precision|type|class|concurrent|while|then|to"
    "|only|operator|assignment|bind|c|result|kind|len|quiet|val|ref|loc|default|local|shared"
    "|local_init|none|in|out|inout|parameter|dimension|allocatable|pointer|target|save|intent"
    "|optional|value|public|private|if|else|elseif|end|endif|do|enddo|call|print|write",
    re.I,
)


def mentions(
    code: str,
    start: int,
    node_for: Callable[[str, str, str, int], Node | None],
    keywords: bool = True,
) -> tuple[tuple[str, ...], list[Node]]:
    """Split code around the names from `start` on. Components and keywords are not names.

    `node_for(name, previous token, next token, bracket depth)` gives a name's node, if it has one.
    Without `keywords`, a name before `=` in brackets is a name too.
    """
    tokens = list(TOKEN.finditer(code, start))
    words = ["", *(token[0] for token in tokens), ""]
    pieces, nodes, taken = [], [], 0
    takes_keywords = [False]
    for before, token, after in zip(words, tokens, words[2:], strict=False):
        word, offset = token[0], token.start()
        if word in ("(", "["):
            opener = before or "".join(code[:start].split()[-1:])
            takes_keywords.append(
                bool(opener) and is_name(opener) and not _COUNTS.fullmatch(opener)
            )
        elif word in (")", "]") and len(takes_keywords) > 1:
            takes_keywords.pop()
        elif suffix := _KIND_SUFFIX.match(word):
            word, offset, after = word[suffix.end() :], offset + suffix.end(), ""
        is_keyword = keywords and after == "=" and takes_keywords[-1]
        if is_name(word) and before != "%" and not is_keyword:
            if node := node_for(word, before, after, len(takes_keywords) - 1):
                pieces.append(code[taken:offset])
                nodes.append(node)
                taken = token.end()
    return (*pieces, code[taken:]), nodes


def names_at_depth(listing: str, level: int) -> list[str]:
    """The names that a list declares, without those in values and the names of COMMON blocks."""
    found, depth, ends_value = [], 0, ""
    for token in TOKEN.findall(listing):
        depth += (token in ("(", "[")) - (token in (")", "]"))
        if depth != level:
            continue
        if ends_value:
            ends_value = "" if token == ends_value else ends_value
        elif token in ("=", "=>", "/"):
            ends_value = "/" if token == "/" else ","
        elif is_name(token):
            found.append(token)
    return found


def reference_to(names: Names, name: str, after: str) -> Reference | None:
    """The node for a name in opaque text, which is followed by the token `after`."""
    if name in names.macros:
        return None
    symbol = names.find(name)
    if symbol is None and after == "(" and name.lower() in INTRINSIC_NAMES:
        return Reference(INTRINSIC_NAMES[name.lower()])
    if symbol is None and _SYNTAX.fullmatch(name):
        is_implicit = names.table is not None and names.table.implicit_clause(name) is not None
        if not is_implicit:
            return None
    return Reference(symbol or (names.function(name) if after == "(" else names.variable(name)))


def fill_opaque(block: CodeBlock, code: str, start: int, names: Names) -> CodeBlock:
    """Give a CodeBlock its text, in which names begin at the offset `start`."""
    pieces, nodes = mentions(
        code, start, lambda name, _, after, __: reference_to(names, name, after)
    )
    block.preset(pieces=pieces).fill(nodes)
    return block


def opaque(code: str, names: Names) -> CodeBlock:
    """An opaque expression."""
    return fill_opaque(CodeBlock(), code, 0, names)
