"""A loop that carries the proof of its own independence."""

from collections.abc import Iterable

from psytrans.psyir.constructs import Loop
from psytrans.psyir.fields import attribute


class TileLoop(Loop):
    """A loop over tiles, built so that no two iterations use the same element of an array.

    The proof may rest on more than subscripts show, and holds only until the loop is edited.
    """

    #: The names of the arrays of which each iteration needs a copy.
    private: tuple[str, ...] = attribute((), compare=False)
    proven_for: int = attribute(0, compare=False)

    def _fingerprint(self) -> int:
        return self.cached("fingerprint", lambda: hash(self.canonical(lambda s: s.name.lower())))

    @property
    def is_proven(self) -> bool:
        return self.proven_for == self._fingerprint()

    def prove(self, private: Iterable[str]) -> None:
        """Record that the loop, as it now stands, is independent but for these arrays."""
        self.private = tuple(dict.fromkeys(private))
        self.proven_for = self._fingerprint()
