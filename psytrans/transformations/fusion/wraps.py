"""Subscripts that wrap round or stop at the ends, and are a constant from the row elsewhere.

jp = j + 1; if (jp > n) jp = 1         modulo(j, n) + 1         min(j + 1, n)
"""

from typing import NamedTuple, NoReturn

from psytrans import psyir as ir
from psytrans.analysis import Variable, effects_of, numeric_of, refuse
from psytrans.analysis.array_bounds import index_form
from psytrans.analysis.linear import Form
from psytrans.psyir import Intrinsic, Operator
from psytrans.transformations.fusion.ends import HIGH, LOW, Ends, in_trip

#: The signs of `a - b` for which a comparison holds, given that it is not zero.
_HOLDS = {
    Operator.LT: {-1},
    Operator.LE: {-1},
    Operator.GT: {1},
    Operator.GE: {1},
    Operator.EQ: set[int](),
    Operator.NE: {-1, 1},
}


class _Value(NamedTuple):
    #: What it is away from the ends.
    usual: Form
    #: The ranges in which it may lie otherwise.
    others: tuple[tuple[Form, Form], ...] = ()

    def moved(self, by: Form) -> "_Value":
        return _Value(self.usual + by, tuple((a + by, b + by) for a, b in self.others))


class Wraps:
    """Works out subscripts in one loop, and adds to the ends every row that is an exception."""

    def __init__(self, loop: ir.Loop, ends: Ends) -> None:
        self.loop, self.ends = loop, ends
        self.row = index_form(ir.Reference(loop.variable))

    def distance(self, index: ir.DataNode) -> int:
        tests = [branch.condition for branch in self.loop.walk(ir.IfBlock)]
        has_jumps = self.loop.walk(ir.ExitOrCycle) or effects_of(self.loop).labels
        if has_jumps or effects_of(tests).writes:
            _give_up(index)
        value = self._value(index)
        for reach in value.others:
            self.ends.add(index, *reach)
        return self._offset(value.usual, index)

    def _offset(self, form: Form, node: ir.Node) -> int:
        offset = (form - self.row).value
        return _give_up(node) if offset is None else offset

    def _is_fixed(self, node: ir.DataNode) -> bool:
        own = effects_of(node)
        return not own.writes and own.conflict_with(effects_of(self.loop)) is None

    def _value(self, node: ir.DataNode) -> _Value:
        if node.datatype.rank != 0 or numeric_of(node) != numeric_of(ir.INTEGER_TYPE):
            _give_up(node)
        if self._is_fixed(node):
            return _Value(index_form(node))
        if type(node) is ir.Reference:
            is_counter = node.symbol is self.loop.variable
            return _Value(self.row) if is_counter else self._before(node, node)
        if isinstance(node, ir.IntrinsicCall):
            return self._function(node)
        if isinstance(node, ir.Operation) and node.operator is Operator.PARENTHESES:
            return self._value(node.operands[0])
        if isinstance(node, ir.Operation) and node.operator in (Operator.ADD, Operator.SUB):
            left, right = node.operands
            if self._is_fixed(right):
                sign = 1 if node.operator is Operator.ADD else -1
                return self._value(left).moved(self._value(right).usual * sign)
            if self._is_fixed(left) and node.operator is Operator.ADD:
                return self._value(right).moved(self._value(left).usual)
        _give_up(node)

    def _before(self, use: ir.Reference, place: ir.Node) -> _Value:
        """The value that the same iteration has given a scalar before it comes to a place."""
        variable = Variable.of(use)
        for node in place.ancestors(include_self=True):
            if node is self.loop:
                break
            # An inner loop may set it again before it comes round to the place.
            if isinstance(node, ir.Construct) and not isinstance(node, ir.IfBlock):
                if effects_of(node).write_to(variable):
                    break
            earlier = node.siblings[: node.position] if isinstance(node.parent, ir.Schedule) else ()
            for statement in reversed(earlier):
                if effects_of(statement).write_to(variable):
                    return self._after(use, statement)
        _give_up(use)

    def _after(self, use: ir.Reference, statement: ir.Node) -> _Value:
        if isinstance(statement, ir.Assignment) and statement.lhs == use:
            return self._value(statement.rhs)
        if not isinstance(statement, ir.IfBlock):
            _give_up(statement)
        values = []
        for branch in (statement.if_body, statement.else_body):
            nodes = branch.nodes if branch else ()
            setters = [node for node in nodes if effects_of(node).write_to(Variable.of(use))]
            values.append(
                self._after(use, setters[-1]) if setters else self._before(use, statement)
            )
        return self._chosen(statement.condition, *values)

    def _chosen(self, test: ir.DataNode, if_true: _Value, if_false: _Value) -> _Value:
        if not isinstance(test, ir.BinaryOperation) or test.operator not in _HOLDS:
            _give_up(test)
        sign = 1 if self._is_fixed(test.right) else -1
        moving, fixed = (test.left, test.right)[::sign]
        if not self._is_fixed(fixed):
            _give_up(test)
        tested = self._value(moving)
        turn = self._value(fixed).usual - self._offset(tested.usual, test)
        side = self.ends.add(test, turn)
        holds = -side * sign in _HOLDS[test.operator]
        usual, rare = (if_true, if_false) if holds else (if_false, if_true)
        # Where the tested value is itself an exception, the test may go either way in any row.
        if tested.others and self.row.terms.keys() & rare.usual.terms.keys():
            _give_up(test)
        reach = self._reach(rare.usual, side, turn)
        return _Value(usual.usual, (*usual.others, *rare.others, reach))

    def _reach(self, form: Form, side: int, turn: Form) -> tuple[Form, Form]:
        """The values of a form in the rows from `turn` out to the loop's end."""
        end = self.loop.start_expr if side == LOW else self.loop.stop_expr
        return in_trip(form, self.loop, turn), in_trip(form, self.loop, index_form(end))

    def _function(self, call: ir.IntrinsicCall) -> _Value:
        arguments = call.by_name
        if call.intrinsic is Intrinsic.MERGE:
            values = self._value(arguments["tsource"]), self._value(arguments["fsource"])
            return self._chosen(arguments["mask"], *values)
        if call.intrinsic in (Intrinsic.MOD, Intrinsic.MODULO) and self._is_fixed(arguments["p"]):
            return self._remainder(
                call, self._value(arguments["a"]), self._value(arguments["p"]).usual
            )
        moving = [argument for argument in call.arguments if not self._is_fixed(argument)]
        if call.intrinsic not in (Intrinsic.MAX, Intrinsic.MIN) or len(moving) != 1:
            _give_up(call)
        value = self._value(moving[0])
        for limit in (self._value(a).usual for a in call.arguments if a is not moving[0]):
            side = LOW if call.intrinsic is Intrinsic.MAX else HIGH
            self.ends.rows[side].append(limit - self._offset(value.usual, call))
            value = _Value(value.usual, (*value.others, (limit, limit)))
        return value

    def _remainder(self, call: ir.IntrinsicCall, value: _Value, period: Form) -> _Value:
        """The period may have been added, to keep the dividend from going negative."""
        is_raised = (value.usual - self.row).value is None
        usual = value.usual - period if is_raised else value.usual
        offset = self._offset(usual, call)
        if value.others:
            _give_up(call)
        below, above = Form(-1 - offset), period - offset
        self.ends.rows[LOW].append(below)
        self.ends.rows[HIGH].append(above)
        others = [self._reach(usual + period, LOW, below), self._reach(usual - period, HIGH, above)]
        if call.intrinsic is Intrinsic.MOD:
            others.append(self._reach(usual, LOW, below + 1))
        return _Value(usual, tuple(others))


def _give_up(node: ir.Node) -> NoReturn:
    refuse("not-along-axis", node, "this is not at a constant distance from the row being computed")
