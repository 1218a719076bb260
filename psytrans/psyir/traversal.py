"""Copying and flattening a subtree, with no recursion: expressions can be deep."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any

from psytrans.psyir.fields import Named

if TYPE_CHECKING:
    from psytrans.psyir.node import Node


def copied(originals: list[Node], symbols: dict[Any, Any]) -> Any:
    """A copy of the first of some nodes, the rest being all those beneath it."""
    top = originals[0]
    clones: dict[Any, Any] = dict(symbols)
    for node in originals:
        clones[node] = object.__new__(type(node))
        node.clone_symbols(clones)
    for node in originals:
        state = clones[node].__dict__
        state.update(node.__dict__)
        for transient in ("_cache", "_outline", "_index", "read_only"):
            state.pop(transient, None)
        state["_parent"] = None if node is top else clones[node._parent]
        state["_children"] = tuple(clones[part] for part in node._children)
        for field, value in node.fields().items():
            if isinstance(value, Named):
                state[field] = clones.get(value, value)
    for node in originals:
        node.finish_copy(clones)
        if symbols and any(symbols.get(old, old).name != old.name for old in node.symbols()):
            clones[node].mark_edited()
    return clones[top]


def canonical(
    top: Node, spell: Callable[[Any], Hashable], ignore: Callable[[Node], bool] | None
) -> tuple[Hashable, ...]:
    words: list[Any] = []
    stack: list[Node] = [top]
    while stack:
        node = stack.pop()
        parts = [part for part in node.parts(True) if not (ignore and ignore(part))]
        stack += parts[::-1]
        words += [type(node).__name__, len(parts)]
        for value in node.compared(is_root=node is top):
            words.append(spell(value) if isinstance(value, Named) else value)
    return tuple(words)
