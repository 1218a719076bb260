"""The subscripts of a reference as forms, and how a dummy lies within its actual argument."""

from psytrans import psyir as ir
from psytrans.analysis.aliases import Variable
from psytrans.analysis.linear import Atom, Form
from psytrans.analysis.symbolic import Condition, State, Values, View, belongs_to

#: Where a dummy lies whose actual argument is a local of a callee, which the caller cannot see.
NOWHERE = Variable(ir.Symbol("a callee's local"))


class Subscripts(Values):
    """Turns references into subscripts. A section gets a counter of its own."""

    def indices(
        self, node: ir.Reference, state: State, conditions: list[Condition]
    ) -> tuple[Form, ...]:
        indices: list[Form] = []
        variable = Variable.of(node)
        for depth, (part, symbol) in enumerate(zip(node.path, node.components(), strict=True)):
            # Two elements' pointers may lead to the same storage.
            if indices and (symbol is None or not symbol.is_known or symbol.has("pointer")):
                return ()
            if symbol is not None and symbol.is_known and not symbol.is_array:
                # The substring of a plain variable is like a section. Others are not followed.
                if type(node) is ir.ArrayReference:
                    indices.append(self._index(part.indices[0], [], state, conditions))
                elif part.indices:
                    conditions.append(Condition(">=", form=self.unknown(state)))
                continue
            is_scalar = all(index.datatype.rank == 0 for index in part.indices)
            array = Variable(variable.symbol, variable.components[:depth])
            bounds = [] if part.indices and is_scalar else self.bounds(array, state)
            subscripts = part.indices or [ir.Range.create() for _ in bounds]
            if not subscripts:
                break
            for at, index in enumerate(subscripts):
                indices.append(self._index(index, bounds[at : at + 1], state, conditions))
        return tuple(indices)

    def _index(
        self,
        index: ir.DataNode,
        declared: list[tuple[Form, Form]],
        state: State,
        conditions: list[Condition],
    ) -> Form:
        atom = self.new_counter()
        if not isinstance(index, ir.Range):
            if index.datatype.rank == 0:
                return self.form(index, state)
            counters = frozenset({atom, *(loop.atom for loop in state.loops)})
            return Form(Atom("value", next(self.serial), varies_with=counters))
        limits = declared[0] if declared else (self.unknown(state), self.unknown(state))
        start, stop = (
            limit if isinstance(bound, ir.Placeholder) else self.form(bound, state)
            for bound, limit in zip((index.start, index.stop), limits, strict=True)
        )
        conditions += self.span(start, stop, self.form(index.step, state), atom, state)[1]
        return Form(atom)

    def view(
        self, dummy: ir.Symbol, actual: ir.Reference, state: State, inner: State
    ) -> View | None:
        """How a dummy lies in its actual argument; None if that cannot be told."""
        variable, outer = Variable.of(actual), state.views.get(actual.symbol.definition)
        if outer is None and state.call is not None and belongs_to(variable.symbol, self.calling):
            return View(NOWHERE, lambda _: (), [(self.unknown(state),) * 2] * len(dummy.shape))
        takes_sequence = bool(dummy.shape) and dummy.shape[-1].upper is not ir.Extent.ATTRIBUTE
        if takes_sequence and dummy.datatype.category is ir.Category.CHARACTER:
            return None  # Its elements may be of another length than the actual's.
        extents: list[Condition] = []
        indices = self.indices(actual, state, extents)
        sections = [at for at, index in enumerate(indices) if _section_counter(index, state)]
        ranges = [i for part in actual.path for i in part.indices if isinstance(i, ir.Range)]
        is_rising = all(self.form(section.step, state) == 1 for section in ranges)
        is_contiguous_range = is_rising and len(extents) == 2 * len(sections)
        if not sections and (column := self._column(dummy, actual, indices, state, inner)):
            sections, (indices, extents) = [0], column
        fits = is_contiguous_range and len(sections) == len(dummy.shape)
        if not fits or dummy.has("pointer", "allocatable"):
            return None
        # Each section gave `index >= start` and `stop >= index`.
        starts = [indices[at] - test.form for at, test in zip(sections, extents[::2], strict=True)]
        stops = [indices[at] + test.form for at, test in zip(sections, extents[1::2], strict=True)]
        bounds, is_reshaped = [], False
        for at, ((lower, upper), start, stop) in enumerate(
            zip(dummy.shape, starts, stops, strict=True)
        ):
            first = self.form(lower, inner)
            last = (
                self.form(upper, inner) if isinstance(upper, ir.DataNode) else first + stop - start
            )
            is_reshaped |= last - first != stop - start and at < len(starts) - 1
            bounds.append((first, last))
        if is_reshaped and actual.path[-1].indices:
            return None
        if is_reshaped:
            starts = _reshaped_origin(bounds)
        if takes_sequence and _may_be_copied(actual):
            return None

        def locate(within: tuple[Form, ...]) -> tuple[Form, ...]:
            placed = list(indices)
            for n, at in enumerate(sections):
                placed[at] = (
                    starts[n] + within[n] - bounds[n][0] if within else Form(self.new_counter())
                )
            whole = (*placed, *within[len(sections) :])
            return outer.locate(whole) if outer else whole

        if outer is not None:
            variable = outer.variable.extended(variable.components)
        return View(variable, locate, bounds)

    def _column(
        self,
        dummy: ir.Symbol,
        actual: ir.Reference,
        indices: tuple[Form, ...],
        state: State,
        inner: State,
    ) -> tuple[tuple[Form, ...], list[Condition]] | None:
        """An element passed for a vector, as the section that it stands for: `c(1,j)` for `x(n)`.

        A vector that might run on into the next column has none.
        """
        is_element = type(actual) is ir.ArrayReference and actual.datatype.rank == 0
        if not is_element or not actual.symbol.is_array or len(dummy.shape) != 1:
            return None
        lower, upper = dummy.shape[0]
        declared = self.bounds(Variable.of(actual), state)
        if not isinstance(upper, ir.DataNode) or not indices or len(declared) != len(indices):
            return None
        if ir.is_one(upper):
            return None  # Old code writes `x(1)` for `x(*)`.
        stop = indices[0] + self.form(upper, inner) - self.form(lower, inner)
        room = declared[0][1] - stop
        if len(indices) > 1 and (room.terms or room.constant < 0):
            return None
        index = Form(self.new_counter())
        extents = [Condition(">=", form=index - indices[0]), Condition(">=", form=stop - index)]
        return (index, *indices[1:]), extents


def _reshaped_origin(bounds: list[tuple[Form, Form]]) -> list[Form]:
    """Where a dummy lies in an array of other extents.

    Its elements are distinct, but could be any of the array's. An origin that is unknown, and the
    same for all dummies of these extents, says as much about any two accesses.
    """
    extents = tuple(last - first for first, last in bounds[:-1])
    counters = frozenset().union(*(extent.counters for extent in extents))
    return [Form(Atom("value", (extents, at), varies_with=counters)) for at in range(len(bounds))]


def _section_counter(index: Form, state: State) -> bool:
    loops = {loop.atom for loop in state.loops}
    return any(atom.kind == "counter" and atom not in loops for atom in index.terms)


def _may_be_copied(actual: ir.Reference) -> bool:
    """Whether passing it for an explicit-shape dummy may copy all of it in and out."""
    *outer, last = actual.components()
    if last is None or any(part is None or part.is_array for part in outer):
        return True
    is_strided = last.has("pointer") or any(upper is ir.Extent.ATTRIBUTE for _, upper in last.shape)
    if is_strided and not last.has("contiguous"):
        return True
    return any(isinstance(index, ir.Range) for index in actual.path[-1].indices[1:])
