"""Statements that hold other statements, and those that leave them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self, cast

from psytrans.psyir.expressions import DataNode, Range
from psytrans.psyir.fields import attribute, child
from psytrans.psyir.loop_types import loop_type_of, set_rules
from psytrans.psyir.node import Node
from psytrans.psyir.statements import CodeBlock, Schedule, Statement

if TYPE_CHECKING:
    from psytrans.psyir.symbols import Symbol


class Construct(Statement):
    """A statement with a body and an END."""

    is_simple = False
    #: How it read, if several nodes share its statement, since no one of them marks its edits.
    spelling_as_read: str | None = None

    construct_name: str | None = attribute()
    #: The label on the END statement, or on the CONTINUE that ends a labelled DO.
    end_label: int | None = attribute()
    #: Whether it was written as part of its parent's statement: an ELSE IF, or a further index
    #: or the mask of a DO CONCURRENT. It is printed so for as long as it stands there alone.
    continues_parent: bool = attribute(False, compare=False)

    def accepts(self, node: Node) -> bool:
        return isinstance(node, DataNode | Schedule | Construct)

    @property
    def is_do_statement(self) -> bool:
        """Whether it is what an EXIT or CYCLE with no name acts on."""
        is_index = isinstance(self, ConcurrentLoop) and self.continues_parent
        return isinstance(self, Loop | WhileLoop) and not is_index

    @property
    def annotations(self) -> list[str]:
        keyword = self.source.keyword if self.source else ""
        return {"else if": ["was_elseif"], "if": ["was_single_stmt"]}.get(keyword, [])


class Loop(Construct):
    """A counted DO loop. The bounds are evaluated once, before the first trip."""

    variable: Symbol = attribute()
    start_expr: DataNode = child(0)
    stop_expr: DataNode = child(1)
    step_expr: DataNode = child(2)
    loop_body: Schedule = child(3)

    set_loop_type_inference_rules = staticmethod(set_rules)

    @classmethod
    def create(
        cls,
        variable: Symbol,
        start: DataNode,
        stop: DataNode,
        step: DataNode,
        children: Iterable[Node],
    ) -> Self:
        return cls([start, stop, step, Schedule(list(children))], variable=variable)

    @property
    def loop_type(self) -> str | None:
        """The name that the script's rules give to a loop with this counter."""
        return loop_type_of(self.variable.name)

    def loops(self) -> list[Any]:
        return [self, *super().loops()]


class ConcurrentLoop(Loop):
    """One index of a DO CONCURRENT. It leaves any outer variable of that name alone."""


class WhileLoop(Construct):
    """DO WHILE. A DO with no control has the condition `.true.`."""

    condition: DataNode = child(0)
    loop_body: Schedule = child(1)

    @classmethod
    def create(cls, condition: DataNode, loop_body: Iterable[Node]) -> Self:
        return cls([condition, Schedule(list(loop_body))])


class ExitOrCycle(Statement):
    """EXIT or CYCLE. With no construct name it acts on the innermost loop."""

    construct_name: str | None = attribute()

    @property
    def target(self) -> Construct | None:
        """The construct that is left or restarted."""
        name = (self.construct_name or "").lower()
        for node in self.ancestors():
            if isinstance(node, Construct):
                if (node.construct_name or "").lower() == name if name else node.is_do_statement:
                    return node
        return None


class Exit(ExitOrCycle):
    """EXIT."""


class Cycle(ExitOrCycle):
    """CYCLE."""


class Choice(Construct):
    """A condition, what it guards, and perhaps an alternative."""

    condition: DataNode = child(0)
    if_body: Schedule = child(1)
    else_body: Schedule | None = child(2, optional=True)

    @classmethod
    def create(
        cls, condition: DataNode, if_body: Iterable[Node], else_body: Iterable[Node] | None = None
    ) -> Self:
        bodies = [if_body] if else_body is None else [if_body, else_body]
        return cls([condition, *(Schedule(list(body)) for body in bodies)])


class IfBlock(Choice):
    """An IF statement or construct. An ELSE IF is an IfBlock alone in the `else_body`."""

    @property
    def is_exhaustive(self) -> bool:
        return self.else_body is not None


class Where(Choice):
    """A WHERE statement or construct. The mask is evaluated once, on entry."""

    @property
    def annotations(self) -> list[str]:
        return ["was_where"]


class Case(Construct):
    """One CASE: its values and ranges, then its body. CASE DEFAULT has no values."""

    body: Schedule = child(-1)

    @property
    def values(self) -> tuple[DataNode, ...]:
        return cast("tuple[DataNode, ...]", self.nodes[:-1])


class SelectCase(Construct):
    """SELECT CASE. The selector is evaluated once."""

    selector: DataNode = child(0)

    @property
    def cases(self) -> tuple[Case, ...]:
        return cast("tuple[Case, ...]", self.nodes[1:])

    @property
    def is_exhaustive(self) -> bool:
        """Whether it has a CASE DEFAULT."""
        return any(not case.values for case in self.cases)


class IndexRange(DataNode):
    """`i = start:stop:step`, in a FORALL."""

    variable: Any = attribute()
    bounds: Range = child(0)


class Forall(Construct):
    """FORALL: its indices, perhaps a mask, and its body. The indices are private to it."""

    body: Schedule = child(-1)

    @property
    def indices(self) -> list[IndexRange]:
        return [node for node in self.nodes if isinstance(node, IndexRange)]

    @property
    def mask(self) -> DataNode | None:
        last = self.nodes[-2]
        return None if isinstance(last, IndexRange) else cast(DataNode, last)


class OpaqueConstruct(Construct):
    """A construct whose own statements are kept as text, while its bodies are in the tree.

    CRITICAL, an ENUM, a guard of SELECT TYPE and a DO whose control cannot be parsed are such.
    The children alternate: a header, its body, the next header. A body may run any number of times.
    """

    header: CodeBlock = child(0)

    @property
    def is_do_statement(self) -> bool:
        return self.header.kind == "do"


class Branch(Schedule):
    """One branch of an #if group."""

    #: Its #if, #elif or #else line.
    directive: str = attribute("")


class ConditionalGroup(Construct):
    """`#if` to `#endif`, with every branch. Which one is compiled is unknown."""

    @property
    def branches(self) -> tuple[Branch, ...]:
        return cast("tuple[Branch, ...]", self.nodes)

    @property
    def is_exhaustive(self) -> bool:
        """Whether some branch is compiled under every setting."""
        return self.branches[-1].directive.lstrip("# \t").startswith("else")
