"""Fusing the loops of kernels that visit different points."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, ObstacleError, effects_of, invariance_obstacles
from psytrans.analysis.linear import extreme, linear
from psytrans.gocean.nodes import GOLoop, HaloExchange, RangeGuard
from psytrans.psyir import Operator
from psytrans.transformations.loops.fuse import LoopFuseTrans
from psytrans.transformations.loops.legality import is_counter_live, loop_obstacles


@dataclass(eq=False, kw_only=True)
class GOceanLoopFuseTrans(LoopFuseTrans):
    """Merge two loops of an invoke over the union of their ranges. The nest stays perfect.

        do j = 2, n                        do j = 2, max(n, m)
          do i ...; call a(i, j)             do i ...; if (j <= n) call a(i, j)
        do j = 2, m                  ->      do i ...; if (j <= m) call b(i, j)
          do i ...; call b(i, j)

    Halo exchanges between the two move ahead of the first, unless that writes their fields.
    """

    #: Put the guards around inner loops. That is faster, but those can then no longer be fused.
    guard_loops: bool = False

    def check(self, node1: ir.Loop, node2: ir.Loop) -> Iterator[Obstacle]:
        for exchange in _exchanges_between(node1, node2):
            if write := effects_of(node1).write_to(exchange.field):
                reason = f"the halo of '{exchange.field.name}' must be exchanged after {write}"
                yield Obstacle("halo-exchange", exchange, reason, related=(node1,))

    def rewrite(self, node1: ir.Loop, node2: ir.Loop) -> ir.Loop:
        for exchange in _exchanges_between(node1, node2):
            assert node1.parent is not None
            node1.parent.addchild(exchange.detach(), node1.position)
        if node1.next_sibling is node2 and _can_widen(node1, node2):
            self._widen(node1, node2, "start_expr", "min", Operator.GE)
            self._widen(node1, node2, "stop_expr", "max", Operator.LE)
        for obstacle in super().check(node1, node2):
            if not self.overrules(obstacle):
                raise ObstacleError(obstacle)
        return super().rewrite(node1, node2)

    def _widen(self, a: ir.Loop, b: ir.Loop, side: str, kind: str, inside: Operator) -> None:
        """Give two loops the "min" or "max" of their bounds on one side."""
        bounds = {loop: getattr(loop, side) for loop in (a, b)}
        terms = {loop: _terms(bound, kind) for loop, bound in bounds.items()}
        union = extreme(kind, (linear(term, fold=False) for term in terms[a] + terms[b]))
        for loop, bound in bounds.items():
            if linear(bound, fold=False) != union:
                test = ir.BinaryOperation.create(inside, ir.Reference(loop.variable), bound.copy())
                self._guard(loop.loop_body, loop, test, terms[loop])
                setattr(loop, side, union.expression())

    def _guard(
        self, body: ir.Schedule, outer: ir.Loop, test: ir.BinaryOperation, terms: list[ir.DataNode]
    ) -> None:
        """Make the statements of a body depend on a test of an outer loop's counter."""
        for is_open, group in groupby(body.nodes, lambda node: self._is_open(node, outer)):
            statements = list(group)
            if not is_open:
                position = statements[0].position
                guarded = [statement.detach() for statement in statements]
                body.addchild(RangeGuard.create(test.copy(), guarded), position)
                continue
            for statement in statements:
                if isinstance(statement, GOLoop):
                    self._guard(statement.loop_body, outer, test, terms)
                elif isinstance(statement, RangeGuard) and not _implies(statement, test, terms):
                    both = statement.condition.copy(), test.copy()
                    statement.condition = ir.BinaryOperation.create(Operator.AND, *both)

    def _is_open(self, node: ir.Node, outer: ir.Loop) -> bool:
        """Whether a test can go inside a statement, whose own header then runs at more points."""
        if isinstance(node, GOLoop) and not self.guard_loops:
            varies = (invariance_obstacles(bound, [outer]) for bound in node.nodes[:3])
            return not is_counter_live(node) and not any(varies)
        return isinstance(node, RangeGuard) and node.else_body is None


def _exchanges_between(first: ir.Loop, second: ir.Loop) -> list[HaloExchange]:
    """The statements between two loops, if they are all halo exchanges."""
    is_beside = first.parent is second.parent
    between = first.siblings[first.position + 1 : second.position] if is_beside else []
    exchanges = [node for node in between if isinstance(node, HaloExchange)]
    return exchanges if len(exchanges) == len(between) else []


def _can_widen(*loops: ir.Loop) -> bool:
    """A guard works a bound out again at every point, and the counter ends at another value."""
    return all(
        isinstance(loop, GOLoop)
        and ir.is_one(loop.step_expr)
        and not is_counter_live(loop)
        and not any(loop_obstacles(loop))
        and not any(invariance_obstacles(bound, list(loops)) for bound in loop.nodes[:2])
        for loop in loops
    )


def _terms(bound: ir.DataNode, kind: str) -> list[ir.DataNode]:
    is_union = isinstance(bound, ir.IntrinsicCall) and bound.intrinsic.name.lower() == kind
    return list(bound.operands[1:]) if is_union else [bound]


def _implies(guard: RangeGuard, test: ir.BinaryOperation, terms: list[ir.DataNode]) -> bool:
    """Whether an earlier fusion has left a test against one of the terms of this bound."""
    return any(
        (other.operator, other.left) == (test.operator, test.left) and other.right in terms
        for other in guard.condition.walk(ir.BinaryOperation)
    )
