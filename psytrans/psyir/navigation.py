"""Where a node stands: its parent, siblings and ancestors, its scope and its place in the file."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, cast

from psytrans.errors import GenerationError, Location
from psytrans.psyir import services
from psytrans.psyir.source import SourceText

if TYPE_CHECKING:
    from psytrans.psyir.node import Node

N = TypeVar("N", bound="Node")
Kinds = type[N] | tuple[type[N], ...]


class Navigation:
    """The methods of a Node that look up and around."""

    #: Whether the node has a symbol table of its own.
    is_scope: ClassVar[bool] = False

    _parent: Node | None = None

    @property
    def parent(self) -> Node | None:
        return self._parent

    def ancestors(self, include_self: bool = False) -> Iterator[Node]:
        """The enclosing nodes, innermost first."""
        node: Any = self if include_self else self._parent
        while node is not None:
            yield node
            node = node._parent

    @property
    def root(self) -> Node:
        node = cast("Node", self)
        while node._parent is not None:
            node = node._parent
        return node

    @property
    def depth(self) -> int:
        return sum(1 for _ in self.ancestors(include_self=True))

    @property
    def position(self) -> int:
        return self._parent.children.index(cast("Node", self)) if self._parent else 0

    @property
    def siblings(self) -> list[Node]:
        """The parent's children, this node among them."""
        return list(self._parent.nodes) if self._parent else []

    @property
    def next_sibling(self) -> Node | None:
        return next(iter(self.siblings[self.position + 1 :]), None)

    @property
    def previous_sibling(self) -> Node | None:
        return self.siblings[self.position - 1] if self.position else None

    def immediately_precedes(self, other: Node) -> bool:
        return self.next_sibling is other

    def immediately_follows(self, other: Node) -> bool:
        return self.previous_sibling is other

    def is_descendant_of(self, other: Node) -> bool:
        return any(node is other for node in self.ancestors())

    def ancestor(
        self,
        ancestor_type: Kinds[N],
        excluding: Kinds[Node] | None = None,
        include_self: bool = False,
        limit: Node | None = None,
        shared_with: Node | None = None,
    ) -> N | None:
        """The nearest enclosing node of a type, no further up than `limit`."""
        shared = set(shared_with.ancestors(include_self)) if shared_with else None
        for node in self.ancestors(include_self):
            wanted = isinstance(node, ancestor_type) and not isinstance(node, excluding or ())
            if wanted and (shared is None or node in shared):
                return cast(N, node)
            if node is limit:
                break
        return None

    @property
    def scope(self) -> Any:
        """The nearest node with a symbol table of its own, this one included."""
        scope = self.nearest_scope()
        if scope is None:
            raise GenerationError(f"this {type(self).__name__} is not inside a routine or module")
        return scope

    def nearest_scope(self) -> Any:
        node: Navigation | None = self
        while node is not None and not node.is_scope:
            node = node._parent
        return node

    @property
    def origin(self) -> SourceText | None:
        """The text of the nearest statement, at or around this node, that the user wrote."""
        return next((node.source for node in self.ancestors(True) if node.source), None)

    @property
    def location(self) -> Location | None:
        origin = self.origin
        return origin.location if origin else None

    @property
    def address(self) -> str:
        """A short name such as `step.loop2`, by which the file's `find` gives the node."""
        return services.provider.address(self)
