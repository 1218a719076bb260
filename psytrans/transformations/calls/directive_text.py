"""Names that the tree does not hold: those in the user's directive lines, and in macros."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, refuse
from psytrans.fortran.directive_text import with_new_names
from psytrans.psyir.source import DIRECTIVE_LINE, WORD

_TOKEN = re.compile(r"[()]|(?<![\w%$.])[a-z]\w*", re.I)


def _names(text: str) -> Iterator[tuple[int, int]]:
    """The span of each name in the brackets of a clause, which may go on over several lines."""
    depth = 0
    for line in DIRECTIVE_LINE.finditer(text):
        for token in _TOKEN.finditer(text, *line.span()):
            depth += {"(": 1, ")": -1}.get(token[0], 0)
            if depth > 0 and token[0] not in "()":
                yield token.span()


def directive_names(nodes: Iterable[ir.Node]) -> list[str]:
    """In lower case, the words that may be variables in the directives of some statements."""
    sources = (source for node in nodes for source in (node.source, node.closing) if source)
    texts = (text for source in sources for text in (source.leading, source.trailing) if text)
    return list({text[a:b].lower(): 0 for text in texts for a, b in _names(text)})


def hidden_names(nodes: Iterable[ir.Node]) -> dict[str, ir.Node]:
    """In lower case, the words in statements' macros and `!$` lines, each with its statement."""
    found: dict[str, ir.Node] = {}
    for node in nodes:
        if (source := node.source) is None:
            continue
        in_directives = WORD.findall(" ".join(source.directives))
        macros = [*source.macros, *(word for word in in_directives if word in source.file.macros)]
        texts = [text for macro in macros for text in source.file.macro_texts(macro)]
        words = set(WORD.findall(" ".join(texts).lower()))
        if source.is_pinned and isinstance(node, ir.CodeBlock):
            code = re.sub(r"!(?!\$).*", "", source.text).lower()
            words |= set(WORD.findall(code)).difference(map(str.lower, node.get_symbol_names()))
        found |= dict.fromkeys(sorted(words), node)
    return found


def hidden_name_obstacle(name: str, statement: ir.Node) -> Obstacle:
    reason = f"a macro or `!$` line here uses the name '{name}', which would change"
    return Obstacle("macro", statement, reason, "preprocess the sources first, with --preprocess")


def require_unedited_where_pinned(nodes: Iterable[ir.Node]) -> None:
    for node in nodes:
        if node.edited and node.source and node.source.is_pinned:
            reason = "preprocessor or `!$` lines are part of this statement, so it cannot change"
            refuse("pinned-statement", node, reason)


def rename_in_directives(nodes: Iterable[ir.Node], names: Mapping[str, str]) -> None:
    """Respell lower-case names in the directives of statements that were just copied."""
    for node in nodes:
        for field in ("source", "closing"):
            old = getattr(node, field)
            if old and (old.leading or old.trailing):
                texts = old.leading, old.trailing
                leading, trailing = (with_new_names(text, names, old.file) for text in texts)
                if (leading, trailing) != texts:
                    node.preset(**{field: replace(old, leading=leading, trailing=trailing)})
