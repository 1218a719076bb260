"""A loop that carries the proof of its own independence."""

from collections.abc import Hashable, Iterable

from psytrans.psyir.constructs import Loop
from psytrans.psyir.fields import attribute
from psytrans.psyir.node import Node
from psytrans.psyir.symbols import Symbol

#: What lets two names share storage.
_SHARING = ("pointer", "target", "volatile", "common")


class TileLoop(Loop):
    """A loop over tiles, built so that no two iterations use the same element of an array.

    The proof may rest on more than subscripts show. It holds only until the loop is edited, or the
    declaration of one of its variables, or a callee that picks the elements that it uses.
    """

    #: The names of the arrays of which each iteration needs a copy.
    private: tuple[str, ...] = attribute((), compare=False)
    callees: tuple[Node, ...] = attribute((), compare=False)
    proven_for: int = attribute(0, compare=False, shown_as="is_proven")

    def _fingerprint(self) -> int:
        def find() -> int:
            return hash(tuple(node.canonical(_traits) for node in (self, *self.callees)))

        return self.root.cached(("fingerprint", self), find)

    @property
    def is_proven(self) -> bool:
        return self.proven_for == self._fingerprint()

    def prove(self, private: Iterable[str], callees: Iterable[Node]) -> None:
        """Record that the loop, as it now stands, is independent but for these arrays."""
        self.private, self.callees = tuple(dict.fromkeys(private)), tuple(callees)
        self.proven_for = self._fingerprint()


def _traits(symbol: Symbol) -> Hashable:
    if not isinstance(symbol, Symbol):
        return symbol.name.lower()
    return symbol.name.lower(), symbol.has(*_SHARING), symbol.is_named_in("equivalence")
