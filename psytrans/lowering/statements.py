"""Assignments and control flow, lowered in the same way for the device and for the host."""

from collections.abc import Iterable, Sequence
from functools import reduce

from psytrans import psyir as ir
from psytrans.analysis import Numeric, effects_of
from psytrans.analysis.expression_effects import is_overloaded
from psytrans.analysis.labels import labels_named_by
from psytrans.lowering import code
from psytrans.lowering.algebra import convert, operation, trip_count, walk
from psytrans.lowering.code import Block, Body, Expr, Leave, Set, Statement
from psytrans.lowering.expressions import Expressions
from psytrans.lowering.places import Place, type_of, unsupported
from psytrans.psyir import Operator

RETURN = "return"


def block(name: str, body: Iterable[Statement]) -> Body:
    """Statements that may be left early. If none does so, they need no block."""
    body = tuple(body)
    for at, statement in enumerate(body):
        if any(isinstance(item, Leave) and item.name == name for item in walk(statement)):
            return (*body[:at], Block(name, body[at:]))
    return body


class Statements(Expressions):
    """Lowers statements."""

    def __init__(self) -> None:
        super().__init__()
        #: What a jump may reach from here: a label, RETURN, or ("exit" or "cycle", construct).
        self.targets: dict[object, str] = {}
        self._blocks = 0

    def temporary(self, stem: str, numeric: Numeric) -> code.Scalar:
        raise NotImplementedError

    def subroutine(self, call: ir.Call) -> Body:
        raise NotImplementedError

    def is_vector(self, loop: ir.Loop) -> bool:
        """Whether a loop's trips should share vector instructions."""
        return False

    def leavable(self, keys: Sequence[object], stem: str) -> str:
        """Name a block that the given jumps go to the end of."""
        self._blocks += 1
        name = f"{stem}_{self._blocks}"
        self.targets |= dict.fromkeys(filter(None, keys), name)
        return name

    def body(self, nodes: Iterable[ir.Node]) -> Body:
        """A list of statements. A jump forward to a label leaves a block that ends there."""
        statements = list(nodes)
        labels = [node.label if isinstance(node, ir.Statement) else None for node in statements]
        names = {label: self.leavable([label], "label") for label in labels if label}
        lowered: list[Statement] = []
        for node, label in zip(statements, labels, strict=True):
            if label:
                self.targets.pop(label, None)
                lowered = list(block(names[label], lowered))
            lowered += self.statement(node)
        return tuple(lowered)

    def statement(self, node: ir.Node) -> Body:
        match node:
            case ir.Assignment() if not node.is_pointer and not is_overloaded(node):
                target = self.expression(node.lhs)
                return (Set(target, convert(self.expression(node.rhs), target.type)),)
            case ir.Call():
                return self.subroutine(node)
            case ir.ExitOrCycle():
                return self._leave(node, (type(node).__name__.lower(), node.target))
            case ir.Return():
                return self._leave(node, RETURN)
            case ir.CodeBlock():
                return self._opaque(node)
            case ir.Loop() | ir.WhileLoop() | ir.IfBlock() | ir.SelectCase() | ir.BlockConstruct():
                is_loop = isinstance(node, ir.Loop | ir.WhileLoop)
                name = self.leavable([("exit", node), None if is_loop else node.end_label], "end")
                return block(name, self._construct(node))
        if node.is_directive:
            return self.body(
                s for part in node.nodes if isinstance(part, ir.Schedule) for s in part
            )
        if isinstance(node, ir.ConditionalGroup):
            unsupported(
                node.nodes[0], "which branch is compiled is not known", "choose with -D or -U"
            )
        unsupported(node, "this kind of statement has no OpenCL form")

    def _leave(self, node: ir.Node, key: object) -> Body:
        if key not in self.targets:
            unsupported(node, "this jumps backwards, or out of the code being offloaded")
        return (Leave(self.targets[key]),)

    def _opaque(self, node: ir.CodeBlock) -> Body:
        if node.kind in ("continue", "format", "data", "#"):
            return ()
        labels = labels_named_by(node)
        if node.kind == "go to" and not node.nodes and len(labels) == 1:
            return self._leave(node, *labels)
        what = f"{node.kind.upper()} has no OpenCL form" if node.kind else "this is not understood"
        unsupported(node, what)

    def _construct(self, node: ir.Node) -> Body:
        match node:
            case ir.Loop():
                return self._loop(node)
            case ir.WhileLoop():
                return (code.While(self.expression(node.condition), self.iteration(node)),)
            case ir.IfBlock():
                condition = self.expression(node.condition)
                return (
                    code.If(condition, self.body(node.if_body), self.body(node.else_body or ())),
                )
            case ir.SelectCase():
                return self._select(node)
        return self.body(node.nodes[-1].nodes)

    def iteration(self, loop: ir.Loop | ir.WhileLoop) -> Body:
        """One trip through a loop's body."""
        name = self.leavable([("cycle", loop), loop.end_label], "cycle")
        return block(name, self.body(loop.loop_body))

    def counter(self, loop: ir.Loop) -> Expr:
        numeric = type_of(loop.variable, loop)
        if not numeric.is_integer:
            unsupported(loop, "this loop's counter is not an integer")
        if isinstance(loop, ir.ConcurrentLoop):
            return self.temporary(loop.variable.name, numeric)
        return self.scalar(Place.of(loop.variable), loop)

    def _loop(self, loop: ir.Loop) -> Body:
        counter, setup = self.counter(loop), []
        bounds = [
            convert(self.expression(bound), counter.type)
            for bound in (loop.start_expr, loop.stop_expr, loop.step_expr)
        ]
        for at, node in enumerate(loop.nodes[:3]):
            # The start is used twice, and the step after every trip.
            if not isinstance(bounds[at], code.Constant) and (at == 2 or effects_of(node).writes):
                held = self.temporary("bound", counter.type)
                setup.append(Set(held, bounds[at]))
                bounds[at] = held
        outer = self.shadowed
        if isinstance(loop, ir.ConcurrentLoop):
            self.shadowed = outer | {loop.variable: counter}
        try:
            body = self.iteration(loop)
        finally:
            self.shadowed = outer
        return (
            *setup,
            code.For(
                counter, bounds[0], bounds[2], trip_count(*bounds), body, self.is_vector(loop)
            ),
        )

    def _select(self, node: ir.SelectCase) -> Body:
        value = self.expression(node.selector)
        selector = self.temporary("selector", value.type)
        bodies = [(case, self.body(case.body)) for case in node.cases]
        rest = next((body for case, body in bodies if not case.values), ())
        for case, body in reversed(bodies):
            if tests := [self._matches(selector, choice) for choice in case.values]:
                rest = (
                    code.If(reduce(lambda a, b: operation(Operator.OR, a, b), tests), body, rest),
                )
        return (Set(selector, value), *rest)

    def _matches(self, selector: Expr, choice: ir.DataNode) -> Expr:
        if not isinstance(choice, ir.Range):
            same = Operator.EQV if selector.type.is_logical else Operator.EQ
            return operation(same, selector, self.expression(choice))
        tests = [
            operation(operator, selector, self.expression(bound))
            for operator, bound in ((Operator.GE, choice.start), (Operator.LE, choice.stop))
            if not isinstance(bound, ir.Placeholder)
        ]
        return reduce(lambda a, b: operation(Operator.AND, a, b), tests)
