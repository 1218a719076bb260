"""References to variables: `a`, `a(i)`, `a%b(i)%c`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self, SupportsIndex, cast

from psytrans.psyir.expressions import DataNode, Range
from psytrans.psyir.fields import attribute

if TYPE_CHECKING:
    from psytrans.psyir.symbols import Symbol

MemberSpec = str | tuple[str, Sequence[DataNode]]


class Signature(str):
    """A variable or component without its subscripts, in lower case: "a%b" for `A(i)%b`."""

    def __new__(cls, names: str | Iterable[str]) -> Self:
        text = names if isinstance(names, str) else "%".join(names)
        return super().__new__(cls, text.lower())

    def __len__(self) -> int:
        return self.count("%") + 1

    def __getitem__(self, at: SupportsIndex | slice) -> str:
        """Scripts index its names, not its letters."""
        names = self.split("%")
        return Signature(names[at]) if isinstance(at, slice) else names[at]

    @property
    def var_name(self) -> str:
        return self[0]

    @property
    def is_structure(self) -> bool:
        return "%" in self


class DesignatorPart(DataNode):
    """One name of a designator. Its children are the next part, if any, then its subscripts."""

    name: str

    @property
    def member(self) -> Member | None:
        first = self._children[0] if self._children else None
        return first if isinstance(first, Member) else None

    @property
    def indices(self) -> tuple[DataNode, ...]:
        return self.operands[1:] if self.member else self.operands


class Member(DesignatorPart):
    """The last component of a designator, without subscripts."""

    name: str = attribute(compare=False)

    def compared(self, is_root: bool) -> list[Any]:
        return [self.name.lower()]


class ArrayMember(Member):
    """The last component of a designator, with subscripts."""


class StructureMember(Member):
    """A component that another follows."""


class ArrayOfStructuresMember(StructureMember):
    """A subscripted component that another follows."""


class Reference(DesignatorPart):
    """A whole variable, or the name of a routine or type."""

    symbol: Symbol = attribute()

    def __init__(self, symbol: Symbol, children: Iterable[DataNode] = ()) -> None:
        super().__init__(children, symbol=symbol)

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.symbol.name

    @property
    def path(self) -> list[DesignatorPart]:
        """This part and each component after it."""
        parts: list[DesignatorPart] = [self]
        while member := parts[-1].member:
            parts.append(member)
        return parts

    def get_signature_and_indices(self) -> tuple[Signature, list[list[DataNode]]]:
        """Its names, and the subscripts of each."""
        path = self.path
        return Signature(part.name for part in path), [list(part.indices) for part in path]

    def components(self) -> list[Symbol | None]:
        """The symbol behind each part of the path, or None where its type is not known."""
        return symbols_along(self.symbol, [part.name for part in self.path[1:]])


class ArrayReference(Reference):
    """An element, a section or a substring."""

    @classmethod
    def create(cls, symbol: Symbol, indices: Iterable[DataNode | str]) -> Self:
        """An index may be ":", for the whole dimension."""
        return cls(
            symbol, [Range.create() if index == ":" else cast(DataNode, index) for index in indices]
        )


class StructureReference(Reference):
    """A component of a variable."""

    @staticmethod
    def create(symbol: Symbol, members: Sequence[MemberSpec]) -> Reference:
        return designator(symbol, (), members)


class ArrayOfStructuresReference(StructureReference):
    """A component of an element or a section."""

    @staticmethod
    def create(  # type: ignore[override]
        symbol: Symbol, indices: Sequence[DataNode], members: Sequence[MemberSpec]
    ) -> Reference:
        return designator(symbol, indices, members)


def symbols_along(symbol: Symbol, components: Iterable[str]) -> list[Symbol | None]:
    """A variable, then each component of the one before; None where a type is not known."""
    found: list[Symbol | None] = [symbol]
    for name in components:
        found.append(found[-1].component(name) if found[-1] else None)
    return found


def designator(
    symbol: Symbol, indices: Sequence[DataNode] = (), members: Sequence[MemberSpec] = ()
) -> Reference:
    """A reference of whichever class fits. A member is a name or (name, subscripts)."""
    rest: list[DataNode] = []
    for member in reversed(members):
        name, subscripts = (member, ()) if isinstance(member, str) else member
        if rest:
            kind: type[Member] = ArrayOfStructuresMember if subscripts else StructureMember
        else:
            kind = ArrayMember if subscripts else Member
        rest = [kind([*rest, *subscripts], name=name)]
    if rest:
        outer = ArrayOfStructuresReference if indices else StructureReference
        return outer(symbol, [*rest, *indices])
    return ArrayReference(symbol, indices) if indices else Reference(symbol)
