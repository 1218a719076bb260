"""Where each name is written in a scope, kept up to date through edits and undo.

Without it, each new name and each search for a routine's calls would walk the whole module.
"""

from __future__ import annotations

import re
from collections import defaultdict
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from psytrans.psyir.node import Node

#: The word under which statements whose text cannot be edited are held.
PINNED = "#"
#: A name, or the kind after the underscore of a literal.
_WORDS = re.compile(r"[a-z][\w$]*"), re.compile(r"(?<=[\d.]_)[a-z][\w$]*")


class NameIndex:
    """Nodes by the words that they hold. Entries are only added; stale ones are filtered out."""

    def __init__(self, scope: Node) -> None:
        self.scope = scope
        self._nodes: dict[str, dict[Node, None]] = defaultdict(dict)
        #: Unparsed statements by the words in their text, and unparsed scopes.
        self._statements: dict[str, list[Node]] = defaultdict(list)
        self._unparsed: list[Node] = []
        #: Nodes that changed, each with whether everything beneath it is new too.
        self._waiting: dict[Node, bool] = {scope: True}

    def note(self, node: Node, is_new: bool) -> None:
        self._waiting[node] = is_new or self._waiting.get(node, False)

    def find(self, word: str, parse: bool = True) -> list[Node]:
        """The nodes in the scope that hold a word. Text that may hold it is parsed, if asked."""
        while self._enter_waiting(word if parse else None):
            pass
        nodes = [node for node in self._nodes.get(word, ()) if word in node.indexed_words()]
        return [node for node in nodes if node is self.scope or node.is_descendant_of(self.scope)]

    def _enter_waiting(self, word: str | None) -> bool:
        """Bring the index up to date by one level of parsing; say whether there was any to do."""
        ready = self._statements.pop(word, []) if word else []
        unparsed, self._unparsed = self._unparsed, []
        for node in unparsed:
            pending = node.pending
            is_ready = pending is None or (word is not None and pending.mentions(word))
            (ready if is_ready else self._unparsed).append(node)
        for node in ready:
            node.expand()
            self.note(node, True)
        waiting, self._waiting = self._waiting, {}
        for node, is_new in waiting.items():
            self._enter(node, is_new)
        return bool(waiting)

    def _enter(self, top: Node, descend: bool) -> None:
        stack = [top]
        while stack:
            node = stack.pop()
            for word in node.indexed_words():
                self._nodes[word][node] = None
            if not descend:
                return
            if node.pending is None:
                stack += node.parts(True)[::-1]
            elif node.is_simple and (origin := node.origin):
                code = origin.code.lower()
                for word in {word for pattern in _WORDS for word in pattern.findall(code)}:
                    self._statements[word].append(node)
            else:
                self._unparsed.append(node)
