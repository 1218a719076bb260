"""What a routine uses each variable for, which tells what values it can take.

These are guesses. A bad one makes the original fail, and never makes a wrong version pass.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from psytrans import psyir as ir
from psytrans.analysis import Effects, Variable, effects_of, integer_value, numeric_of
from psytrans.analysis.accesses import is_covered
from psytrans.tools.verify.variables import Item, Subject

_ALLOCATION = (ir.Intrinsic.ALLOCATE, ir.Intrinsic.DEALLOCATE, ir.Intrinsic.MOVE_ALLOC)


class Roles:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        #: By the symbol of the variable, or of the last component.
        self._uses: dict[ir.Symbol, list[ir.Reference]] = defaultdict(list)
        for routine in subject.reached:
            for reference in routine.walk(ir.Reference, declarations=True):
                if isinstance(symbol := reference.components()[-1], ir.Symbol):
                    self._uses[symbol.definition].append(reference)

    @cached_property
    def _effects(self) -> Effects:
        return effects_of(self._subject.routine.nodes)

    def is_input(self, item: Item) -> bool:
        """Whether its value on entry may matter."""
        if item.path[0].symbol.intent is ir.Intent.WRITE:
            return False
        if item.parent and not self._subject.uses(item.symbol):
            return False
        is_bound = any(use.ancestor(ir.Clause) for use in self._uses[item.symbol])
        is_set = is_covered(_variable(item), self._effects.defined)
        return self.is_read(item) or is_bound or not is_set

    def is_read(self, item: Item) -> bool:
        return any(read.variable.holds(_variable(item)) for read in self._effects.exposed)

    def is_initialised(self, item: Item) -> bool:
        """Whether it is module or COMMON data that the source gives a value."""
        symbols = [part.symbol for part in item.path]
        has_value = any(symbol.has("=") or symbol.is_named_in("data") for symbol in symbols)
        return has_value and not symbols[0].is_argument and not item.is_in_array

    def starts_unallocated(self, item: Item) -> bool:
        """Whether it is the routine that allocates it."""
        if item.path[0].symbol.intent is ir.Intent.WRITE:
            return True
        for use in self._uses[item.symbol]:
            call = use.parent
            if (
                isinstance(call, ir.IntrinsicCall)
                and call.intrinsic in _ALLOCATION
                and not use.keyword
            ):
                is_moved_to = (
                    call.intrinsic is ir.Intrinsic.MOVE_ALLOC and use is call.arguments[-1]
                )
                return call.intrinsic is ir.Intrinsic.ALLOCATE or is_moved_to
        return False

    def first_index(self, item: Item) -> int | None:
        """A value for an integer that starts ranges and ends none: 2 leaves room for a halo."""
        uses = self._passed_on(item.symbol)
        sides = {_side(use) for use in uses} - {""}
        if not sides or "upper" in sides:
            return None
        return 1 if "declared lower" in sides or "step" in sides else 2

    def counts_steps(self, item: Item) -> bool:
        """Whether an integer says only how often to repeat something, as a count of time steps."""
        uses = [use for use in self._passed_on(item.symbol) if _side(use)]
        loops = [use.parent for use in uses if isinstance(use.parent, ir.Loop)]
        return 0 < len(loops) == len(uses) and not any(map(_walks_arrays, loops))

    def cases(self, item: Item) -> list[int]:
        """The values to choose among, for an integer that is a switch and no size or subscript."""
        uses = self._passed_on(item.symbol)
        if any(map(_side, uses)) or self.subscripted_by(item):
            return []
        values = {_usual_value(other) for use in uses for other in _tested_against(use)}
        found = sorted(value for value in values if value is not None)
        found += [found[0] + 1] if len(found) == 1 else []
        # The first must suit the original, and 0 is often tested for as an error.
        return sorted(found, key=lambda value: value == 0)

    def subscripted_by(self, item: Item) -> list[tuple[ir.Reference, int]]:
        """Each array and dimension in which it is a whole subscript."""
        found = []
        for use in self._passed_on(item.symbol):
            array = use.ancestor(ir.Reference)
            indices = array.path[-1].indices if array else ()
            found += [(array, at) for at, index in enumerate(indices) if array and index is use]
        return found

    def scatters(self, item: Item) -> bool:
        """Whether it is a vector subscript of a store, in which Fortran allows no repeats."""
        return any(
            isinstance(array.parent, ir.Assignment)
            and array.parent.lhs is array
            and bool(array.path[-1].indices[at].datatype.rank)
            for array, at in self.subscripted_by(item)
        )

    def _passed_on(self, symbol: ir.Symbol) -> list[ir.Reference]:
        """Its uses, with those of the same name in the routines that are called."""
        name = symbol.name.lower()
        return [use for s, uses in self._uses.items() if s.name.lower() == name for use in uses]


def _variable(item: Item) -> Variable:
    root, *parts = (each.symbol for each in item.path)
    return Variable(root, tuple(part.name.lower() for part in parts))


def _usual_value(node: ir.Node) -> int | None:
    """A constant's value, or that of a variable which stands in for one."""
    initial = node.symbol.initial_value if type(node) is ir.Reference else None
    return integer_value(initial or node)


def _tested_against(use: ir.Reference) -> Sequence[ir.Node]:
    owner = use.parent
    if isinstance(owner, ir.Operation) and owner.operator in (ir.Operator.EQ, ir.Operator.NE):
        return owner.nodes
    if isinstance(owner, ir.SelectCase):
        cases = (case for case in owner.nodes if isinstance(case, ir.Case))
        return [node for case in cases for node in case.nodes if isinstance(node, ir.DataNode)]
    return ()


def _walks_arrays(loop: ir.Loop) -> bool:
    """Whether its counter may reach a subscript."""
    for use in loop.loop_body.walk(ir.Reference):
        if use.symbol is loop.variable:
            assignment, call = use.ancestor(ir.Assignment), use.ancestor(ir.Call)
            target = assignment and numeric_of(assignment.lhs)
            is_passed = call is not None and not isinstance(call, ir.IntrinsicCall)
            if use.ancestor(ir.Reference) or is_passed or (target and target.is_integer):
                return True
    return False


def _side(use: ir.Node) -> str:
    """Which end of a loop, section or declared dimension an integer helps to give."""
    while isinstance(use.parent, ir.Operation):
        if use.parent.operator is ir.Operator.SUB and use.position == 1:
            return ""
        use = use.parent
    owner = use.parent
    if isinstance(owner, ir.Loop | ir.Range) and use.position < 3:
        is_declared = isinstance(owner.parent, ir.Clause)
        step = owner.nodes[2] if len(owner.nodes) > 2 else None
        is_backwards = isinstance(step, ir.UnaryOperation)
        ends = ["declared lower" if is_declared else "lower", "upper"]
        return [*(reversed(ends) if is_backwards else ends), "step"][use.position]
    return "upper" if isinstance(owner, ir.Clause) else ""
