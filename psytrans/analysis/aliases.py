"""Variables, and the one answer to whether two of them can share storage."""

from collections.abc import Callable
from enum import Enum
from typing import NamedTuple

from psytrans import psyir as ir
from psytrans.analysis.datatypes import constant_size, numeric_of
from psytrans.psyir.references import symbols_along


class Variable(NamedTuple):
    """A variable or one of its components, whatever name a scope knows it by."""

    symbol: ir.Symbol
    components: tuple[str, ...] = ()

    @classmethod
    def of(cls, thing: ir.Reference | ir.Symbol) -> "Variable":
        if isinstance(thing, ir.Symbol):
            return cls(thing.definition)
        return cls(thing.symbol.definition, tuple(part.name.lower() for part in thing.path[1:]))

    def __str__(self) -> str:
        return "%".join([self.symbol.name, *self.components])

    @property
    def path(self) -> list[ir.Symbol | None]:
        """The symbol of each part; None where a type is not known."""
        return symbols_along(self.symbol, self.components)

    @property
    def holds_array(self) -> bool:
        """Whether any of its parts is an array."""
        return any(symbol is not None and symbol.is_array for symbol in self.path)

    def extended(self, components: tuple[str, ...]) -> "Variable":
        """A component of this variable: what `dummy%b` is, when this is the actual argument."""
        return Variable(self.symbol, self.components + components)

    def holds(self, other: "Variable") -> bool:
        """Whether the other is this variable, or a component of it."""
        count = len(self.components)
        return self.symbol is other.symbol and other.components[:count] == self.components


#: Files, the terminal, the clock and the random generator. Using them writes this.
OUTSIDE = Variable(ir.Symbol("the state outside the program"))
#: What a routine of unknown body can reach without being passed it.
GLOBALS = Variable(ir.Symbol("any module, COMMON or target variable"))
#: What a statement that is not understood can reach.
ANYTHING = Variable(ir.Symbol("any variable"))
STAND_INS = (OUTSIDE, GLOBALS, ANYTHING)


class Overlap(Enum):
    """Whether two variables share storage."""

    NO = "no"
    #: One is, or holds, the other, so their subscripts can be compared.
    YES = "yes"
    MAYBE = "maybe"


def overlap(a: Variable, b: Variable) -> Overlap:
    if a.symbol is not b.symbol and stands_alone(a) and stands_alone(b):
        return Overlap.NO
    if a.holds(b) or b.holds(a):
        return Overlap.YES
    return Overlap.MAYBE if _reaches(a, b) or _reaches(b, a) else Overlap.NO


def may_overlap(a: Variable, b: Variable) -> bool:
    return overlap(a, b) is not Overlap.NO


def stands_alone(variable: Variable) -> bool:
    """Whether it can overlap no other named variable, as most cannot."""
    table = variable.symbol.table

    def find() -> bool:
        is_shared = is_indirect(variable) or _traits(variable).common is not None
        return not is_shared and not variable.symbol.is_unresolved

    return table is not None and table.specification.cached(variable, find)


class _Traits(NamedTuple):
    is_pointer: bool
    is_target: bool
    is_global: bool
    is_equivalenced: bool
    #: Whether a Cray `pointer (address, pointee)` names it, which can point at any variable.
    is_cray: bool
    #: A parent component holds again what its type passes on: `z%base%x` is `z%x`.
    is_in_parent: bool
    common: str | None


def _traits(variable: Variable) -> _Traits:
    symbol = variable.symbol

    def find() -> _Traits:
        path = variable.path
        is_pointer = any(s is None or not s.is_known or s.has("pointer") for s in path)
        # A whole structure stands for what it points to, as an actual argument does.
        is_pointer = is_pointer or has_component(path[-1], "pointer")
        common = symbol.clause("common")
        is_equivalenced = symbol.is_named_in("equivalence")
        is_shared = symbol.is_modulevar or symbol.is_static or common is not None or is_equivalenced
        is_shared = is_shared or _is_seen_by_callback(symbol)
        is_cray = symbol.is_named_in("pointer")
        is_target = is_pointer or is_cray or symbol.has("target")
        is_in_parent = any(isinstance(part, ir.DataTypeSymbol) for part in path)
        block = common.detail if common else None
        return _Traits(
            is_pointer, is_target, is_shared, is_equivalenced, is_cray, is_in_parent, block
        )

    return symbol.table.specification.cached(("traits", variable), find) if symbol.table else find()


def _is_seen_by_callback(symbol: ir.Symbol) -> bool:
    """Any code may call an internal routine that has once been passed on or pointed at."""
    host = symbol.scope
    if not isinstance(host, ir.Routine) or not host.routines:
        return False

    def seen() -> set[ir.Symbol]:
        inner = {routine.symbol for routine in host.routines}
        called = {call.routine for call in host.walk(ir.Call)}
        if all(use in called for use in host.walk(ir.Reference) if use.symbol in inner):
            return set()
        nodes = (node for each in host.routines for node in each.walk(ir.Node, declarations=True))
        return {named for node in nodes for named in node.symbols()}

    return symbol in host.specification.cached("seen by callbacks", seen)


def has_component(symbol: ir.Symbol | None, *words: str) -> bool:
    """Whether a structure may have a component, at any level, with one of some attributes."""
    return any_component(symbol, lambda part: part.has(*words))


def any_component(
    symbol: ir.Symbol | None, matches: Callable[[ir.Symbol], bool], depth: int = 4
) -> bool:
    """Whether a structure may have a matching component, at any level."""
    element = symbol.datatype.element if symbol else None
    if not isinstance(element, ir.DataTypeSymbol):
        return False
    block = element.type_definition
    if block is None or not depth or block.parent_type:
        return True
    parts = block.symbol_table.datasymbols
    return any(matches(part) or any_component(part, matches, depth - 1) for part in parts)


def is_indirect(variable: Variable) -> bool:
    """Whether another name could reach the variable's storage."""
    if variable in STAND_INS or isinstance(variable.symbol, ir.AssociateName):
        return True
    traits = _traits(variable)
    return traits.is_target or traits.is_equivalenced


def selected_by(name: ir.AssociateName) -> Variable | None:
    """The variable behind an associate name; None if it names a value."""
    selector = name.association.selector
    return Variable.of(selector) if isinstance(selector, ir.Reference) else None


def _reaches(a: Variable, b: Variable) -> bool:
    """Whether `a`, through something that it is, may reach the storage of `b`."""
    if a == ANYTHING:
        return True
    if isinstance(a.symbol, ir.AssociateName):
        selector = selected_by(a.symbol)
        return selector is not None and a.symbol is not b.symbol and may_overlap(selector, b)
    if a == OUTSIDE or b in STAND_INS or isinstance(b.symbol, ir.AssociateName):
        return False
    other = _traits(b)
    if a == GLOBALS:
        return other.is_global or other.is_target
    own = _traits(a)
    if a.symbol.is_unresolved and a.symbol is not b.symbol:
        # It may be the host's variable of that name, or any module's under a new one.
        if a.symbol.name.lower() == b.symbol.name.lower():
            return True
        if other.is_global:
            return _types_can_match(a, b)
    if own.is_cray:
        return True
    if own.is_pointer and other.is_target:
        return _types_can_match(a, b)
    if a.symbol is b.symbol:
        return own.is_in_parent
    if own.is_target and other.is_target and a.symbol.is_argument:
        home = b.symbol.scope
        is_of_host = home is not None and a.symbol.scope.is_descendant_of(home)
        return (b.symbol.is_argument or other.is_global or is_of_host) and _types_can_match(a, b)
    if own.is_equivalenced:
        same_scope = a.symbol.table is b.symbol.table
        return other.common is not None or (other.is_equivalenced and same_scope)
    if own.common is not None and own.common == other.common:
        return a.symbol.table is not b.symbol.table and _common_ranges_meet(a.symbol, b.symbol)
    return False


def _types_can_match(a: Variable, b: Variable) -> bool:
    first, second = (numeric_of(s.datatype) if (s := v.path[-1]) else None for v in (a, b))
    if first is None or second is None:
        return True
    return first == second or ir.Category.COMPLEX in (first.category, second.category)


def _common_ranges_meet(a: ir.Symbol, b: ir.Symbol) -> bool:
    first, second = _common_range(a), _common_range(b)
    return first is None or second is None or (first[0] < second[1] and second[0] < first[1])


def _common_range(symbol: ir.Symbol) -> tuple[int, int] | None:
    """The bytes that a variable takes in its COMMON block, if no padding can come before it."""
    assert symbol.table is not None
    block, offset = _traits(Variable(symbol)).common, 0
    declarations = (n for n in symbol.table.statements if isinstance(n, ir.Declaration))
    for entity in (entity for declaration in declarations for entity in declaration.entities):
        if not any(clause.word == "common" and clause.detail == block for clause in entity.clauses):
            continue
        numeric = numeric_of(entity.symbol.datatype)
        if not numeric or not (numeric.is_real or numeric.is_integer or numeric.is_logical):
            return None
        count = constant_size(entity.symbol)
        if count is None or offset % numeric.kind or entity.ancestor(ir.Branch):
            return None
        size = numeric.kind * count
        if entity.symbol is symbol:
            return offset, offset + size
        offset += size
    return None
