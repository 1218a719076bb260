"""The list through which scripts edit a node's children."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, MutableSequence, Sequence
from typing import TYPE_CHECKING, Any, overload

if TYPE_CHECKING:
    from psytrans.psyir.node import Node


class ChildList(MutableSequence["Node"]):
    """A live, editable view of a node's children. It searches by identity."""

    def __init__(self, owner: Node) -> None:
        self._owner = owner

    def __len__(self) -> int:
        return len(self._owner.nodes)

    def __iter__(self) -> Iterator[Node]:
        return iter(self._owner.nodes)

    def __contains__(self, node: object) -> bool:
        return any(node is other for other in self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    __hash__ = None  # type: ignore[assignment]

    def __add__(self, other: Iterable[Node]) -> list[Node]:
        return [*self, *other]

    def __repr__(self) -> str:
        return repr(list(self))

    @overload
    def __getitem__(self, index: int) -> Node: ...
    @overload
    def __getitem__(self, index: slice) -> list[Node]: ...
    def __getitem__(self, index: int | slice) -> Node | list[Node]:
        nodes = self._owner.nodes
        return list(nodes[index]) if isinstance(index, slice) else nodes[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        nodes = list(self)
        nodes[index] = value
        self._owner.children = nodes

    def __delitem__(self, index: int | slice) -> None:
        nodes = list(self)
        del nodes[index]
        self._owner.children = nodes

    def insert(self, index: int, value: Node) -> None:
        self[index:index] = [value]

    def extend(self, values: Iterable[Node]) -> None:
        self._owner.children = [*self, *values]

    def reverse(self) -> None:
        self._owner.children = self[::-1]

    def copy(self) -> list[Node]:
        return list(self)

    def index(self, value: Node, start: int = 0, stop: int | None = None) -> int:
        for position, node in enumerate(self._owner.nodes[start:stop], start):
            if node is value:
                return position
        raise ValueError("the node is not among these children")
