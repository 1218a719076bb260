"""How a node class declares its fields."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, ClassVar

from psytrans.errors import GenerationError

if TYPE_CHECKING:
    from psytrans.psyir.node import Node


class Attribute:
    """A field that is not a node. It has no __get__, so reading it costs nothing."""

    def __init__(self, default: Any, compare: bool, shown_as: str) -> None:
        self.default, self.compare, self.shown_as = default, compare, shown_as

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __set__(self, node: Node, value: Any) -> None:
        node.edit(self.name, value)


class Child:
    """A name for one position among a node's children."""

    def __init__(self, position: int, optional: bool) -> None:
        self.position, self.optional = position, optional

    def __get__(self, node: Node | None, owner: type) -> Any:
        if node is None:
            return self
        try:
            return node.nodes[self.position]
        except IndexError:
            if self.optional:
                return None
            raise GenerationError(f"this {owner.__name__} is missing a child") from None

    def __set__(self, node: Node, value: Node) -> None:
        start = self.position % len(node.nodes) if self.position < 0 else self.position
        node.children[start : start + 1] = [value]


def attribute(default: Any = None, *, compare: bool = True, shown_as: str = "") -> Any:
    """Declare a plain field. One that only affects spelling has `compare=False`.

    `shown_as` names a property that views show in its place.
    """
    return Attribute(default, compare, shown_as)


def child(position: int, *, optional: bool = False) -> Any:
    """Declare a field that is the child at this position."""
    return Child(position, optional)


class Named:
    """What the tree knows of a symbol: it has a name, and it is one of a kind."""

    name: str
    #: The properties that views show.
    shown: ClassVar[tuple[str, ...]] = ("name",)

    @property
    def identity(self) -> Hashable:
        """Equal for two symbols that are the same entity, whatever their local names."""
        return self
