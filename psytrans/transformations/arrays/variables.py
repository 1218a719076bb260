"""The variables that expanding one statement needs. Only those that get used are declared."""

from collections.abc import Collection, Iterable
from itertools import count
from math import prod

from psytrans import psyir as ir
from psytrans.analysis import effects_of, integer_value, keeps_its_value
from psytrans.analysis.empty_ranges import safe_upper
from psytrans.analysis.linear import Form
from psytrans.analysis.shapes import Shapes
from psytrans.transformations import primitives
from psytrans.transformations.arrays.allocation import allocation, deallocation

LONG = ir.ScalarType(ir.Category.INTEGER, 8)
#: A temporary of constant size with more elements than this could overflow the stack.
MAX_FIXED_ELEMENTS = 2048


class Variables:
    """Makes variables for use at a statement."""

    def __init__(self, statement: ir.Node, shapes: Shapes) -> None:
        self.scope, self.table = statement.scope, statement.scope.symbol_table
        self.shapes = shapes
        self._drafts: dict[str, ir.Symbol] = {}
        self._counters: dict[str, ir.Symbol] = {}
        self._next: dict[str, int] = {}
        #: Variables that hold an index, and are set only if something reads them.
        self.indices: set[ir.Symbol] = set()

    def __contains__(self, symbol: ir.Symbol) -> bool:
        return self._drafts.get(symbol.name.lower()) is symbol

    @property
    def counters(self) -> list[ir.Symbol]:
        return list(self._counters.values())

    def new(self, root: str, datatype: ir.DataType, bounds: Iterable[object] = ()) -> ir.DataSymbol:
        element, shape = primitives.expressible(datatype.element, self.scope), list(bounds)
        root = root[:50]
        if root not in self._next:
            self._next[root] = sum(name.startswith(root.lower()) for name in self.table.entries)
        for number in count(self._next[root]):
            name = f"{root}_{number}" if number else root
            if name.lower() not in self._drafts and self.table.is_free(name):
                break
        self._next[root] = number + 1
        symbol = ir.DataSymbol(name, ir.ArrayType(element, shape) if shape else element)
        self._drafts[name.lower()] = symbol
        return symbol

    def counter(self, dimension: int, is_long: bool, busy: Collection[ir.Symbol]) -> ir.Symbol:
        """A loop counter. Nests share them, so that a routine declares only a few."""
        for number in count(dimension + 1):
            tag = f"{'long ' * is_long}array counter {number}"
            if tag not in self._counters:
                self._counters[tag] = self._earlier_counter(tag) or self._new_counter(tag, is_long)
            if self._counters[tag] not in busy:
                break
        return self._counters[tag]

    def _new_counter(self, tag: str, is_long: bool) -> ir.Symbol:
        symbol = self.new(f"idx{tag.split()[-1]}", LONG if is_long else ir.INTEGER_TYPE)
        symbol.tag = tag
        return symbol

    def _earlier_counter(self, tag: str) -> ir.Symbol | None:
        symbol: ir.Symbol | None = self.table.tags_dict.get(tag)
        if symbol is None or not symbol.is_automatic:
            return None
        # A later transformation may have made it carry a value from one statement to another.
        uses = (node for node, _ in self.table.nodes_naming(symbol.name))
        is_assigned = any(isinstance(u.parent, ir.Assignment) and u.parent.lhs is u for u in uses)
        return None if is_assigned else symbol

    def array(
        self, root: str, datatype: ir.DataType, extents: list[Form], statement: ir.Statement
    ) -> ir.DataSymbol:
        """An array with lower bounds of 1 that exists while a simple statement runs."""
        bounds = [(Form(1), extent) for extent in extents]
        sizes = [safe_upper(*pair).expression() for pair in bounds]
        values = [integer_value(size) for size in sizes]
        constants = [max(value, 0) for value in values if value is not None]
        if len(constants) == len(values):
            is_declarable = prod(constants) <= MAX_FIXED_ELEMENTS
        else:
            is_declarable = all(map(self._is_known_on_entry, sizes))
        if is_declarable and self.scope.declares_in_host and len(constants) == len(values):
            sizes = [ir.integer(value) for value in constants]
        if is_declarable:
            symbol = self.new(root, datatype, sizes)
            self.declare([ir.Reference(symbol)], statement)
        else:
            symbol = self.allocatable(root, datatype, len(extents), statement)
            primitives.insert_before(statement, [allocation(symbol, bounds)])
        self.shapes.allocated[symbol] = bounds
        return symbol

    def allocatable(
        self, root: str, datatype: ir.DataType, rank: int, statement: ir.Statement
    ) -> ir.DataSymbol:
        """An array that is freed after a simple statement."""
        symbol = self.new(root, datatype, [ir.Extent.DEFERRED] * rank)
        self.declare([ir.Reference(symbol)], statement)
        primitives.insert_after(statement, [deallocation(symbol)])
        return symbol

    def _is_known_on_entry(self, size: ir.DataNode) -> bool:
        """Whether an automatic array of the routine can have an extent."""
        routine = self.scope
        if not isinstance(routine, ir.Routine) or routine.is_program or routine.stray_declarations:
            return False
        if not all(isinstance(n, ir.IntrinsicCall) for n in size.walk((ir.Call, ir.CodeBlock))):
            return False
        # An argument that gives no array its size may be undefined where it is not needed.
        sizing = {
            node.symbol: node
            for clause in routine.specification.walk(ir.Clause)
            if clause.word == "dimension"
            for node in clause.walk(ir.Reference)
        }
        for access in effects_of(size).accesses:
            symbol = access.variable.symbol
            if type(access.node) is not ir.Reference or not symbol.is_known:
                return False
            if symbol.has("optional", "allocatable", "pointer"):
                return False
            if access.reads and not (symbol in sizing and keeps_its_value(sizing[symbol])):
                return False
        return True

    def declare(self, nodes: list[ir.Node], near: ir.Node) -> None:
        """Declare the new variables that some statements name."""
        used = {s for root in nodes for node in root.walk(ir.Node) for s in node.symbols()}
        if not used.isdisjoint([*self._drafts.values(), *self.counters]):
            primitives.require_room_for_variables(near)
        for symbol in self._drafts.values():
            if symbol in used and symbol.table is None:
                self.table.add(symbol)
